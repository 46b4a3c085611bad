/* The --frames filter gives the same on a live stack and on one that has been through a file. */
#include "base/marker.h"
#include "shaped.h"
#include "stack/plumbing.h"

/* Neither path tells what its module is. */
static const struct frame_module runtime = { "/bin/my app", "ef56", .roles = MODULE_RUNTIME };
static const struct frame_module musl = { "/lib/ld-musl.so", "", .roles = MODULE_C_LIBRARY };
static const struct frame_module lookalike = { .path = "/lib/python_helper.so", .build_id = "" };

#define UNNAMED(name, in, at, ...)                                                         \
	FRAME(FRAME_NATIVE, name, "", .module = (in), .address = (at), .is_unnamed = true, \
	      __VA_ARGS__)

static void fill_randomly(frame_list *frames, unsigned seed)
{
	const struct frame choices[] = {
		PYTHON("handle", "app.py", 4),
		NATIVE("_start", &runtime, 0x10),
		NATIVE("PyObject_Call", &runtime, 0x20),
		NATIVE("list_sort", &runtime, 0x30),
		UNNAMED("my app+0x40", &runtime, 0x40),
		UNNAMED("my app+0x50", &runtime, 0x50, .is_in_evaluator = true),
		FRAME(FRAME_NATIVE, "Py_DECREF", "", .module = &runtime, .address = 0x60,
		      .is_in_evaluator = true),
		UNNAMED("ld-musl.so+0x70", &musl, 0x70),
		NATIVE("call_function", &lookalike, 0x80),
		UNNAMED("python_helper.so+0x90", &lookalike, 0x90),
		KERNEL("vfs_read"),
		*marker_frame(seed % MARKER_COUNT),
	};

	frames->count = 0;
	for (size_t depth = 1 + below(&seed, 6); depth; depth--) {
		struct frame frame = PICK(&seed, choices);

		frame.has_plumbing_name = frame.kind == FRAME_NATIVE && plumbing_has_name(&frame);
		assert_true(vector_push(frames, frame));
	}
}

static struct profile *profile_of(const frame_list *frames)
{
	struct profile *profile = new_cpu_profile();

	add_stack(profile, 1, frames->items, frames->count);
	return profile;
}

static void a_file_keeps_all_that_the_filter_goes_by(void **state)
{
	frame_list frames = { 0 };

	(void)state;
	for (unsigned seed = 0; seed < 1000; seed++) {
		enum frame_selection selection = seed / MARKER_COUNT % (FRAMES_NATIVE + 1);
		struct shaping *shaping = shaping_of("");
		size_t size;

		fill_randomly(&frames, seed);

		AUTO_FREE char *file = render(profile_of(&frames),
					      seed % 5 ? FORMAT_JSON : FORMAT_PPROF, false, &size);
		struct profile *stored = parsed_bytes(file, size);
		assert_int_equal(stored->comments.count, 0);
		assert_ok(shaping_set(shaping, "frames", frame_selection_names[selection]));
		assert_ok(profile_reshape(&stored, shaping));
		shaping_free(shaping);

		assert_true(selection_apply(selection, &frames));
		AUTO_FREE char *live = render(profile_of(&frames), FORMAT_FOLDED, false, NULL);
		assert_folded(stored, live);
	}
	vector_free(&frames);
}

static void a_marker_is_shown_with_the_frames_that_it_stands_for(void **state)
{
	const char *stacks = "[truncated: 32-bit] 1\n"
			     "[truncated: exec] 1\n"
			     "[truncated: exit] 1\n"
			     "[truncated: other stack];work 1\n"
			     "[truncated: python depth];f (a.py:1);[gc];work 1\n"
			     "f (a.py:1);[truncated: order unknown];work 1\n";

	(void)state;
	assert_shaped(shaping_of("frames=python"), stacks,
		      "[no python frames] 4\n[truncated: python depth];f (a.py:1);[gc] 1\nf "
		      "(a.py:1) 1\n");
	assert_shaped(shaping_of("frames=native"), stacks,
		      "[truncated: 32-bit] 1\n[truncated: exec] 1\n[truncated: exit] 1\n"
		      "[truncated: order unknown];work 1\n[truncated: other stack];work 1\n"
		      "[truncated: python depth];work 1\n");
	assert_shaped(shaping_of("frames=python skip=1"), "work 1", "[hidden] 1\n");
}

static void a_damaged_note_is_harmless(void **state)
{
	static const char *const notes[] = {
		"",
		"1",
		"1,",
		"1,,, ",
		",5 ab12 /lib/libz.so.1",
		"zz x",
		"ffffffffffffffffffff,fffffffffffffffffffff ab12 /lib/libz.so.1"
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(notes); i++) {
		struct profile *profile = new_cpu_profile();
		char comment[128];

		snprintf(comment, sizeof(comment), "#stacktap module %s", notes[i]);
		assert_ok(profile_add_comment(profile, comment));
		ADD(profile, 1, NATIVE(comment, &libz, 0x3100));

		AUTO_FREE char *file = render(profile, FORMAT_JSON, false, NULL);
		AUTO_FREE char *text = render(parsed(file), FORMAT_FOLDED, false, NULL);
		assert_contains(text, comment);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_keeps_all_that_the_filter_goes_by),
		cmocka_unit_test(a_marker_is_shown_with_the_frames_that_it_stands_for),
		cmocka_unit_test(a_damaged_note_is_harmless),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
