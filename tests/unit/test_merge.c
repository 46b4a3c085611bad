/* Placement, merging and expansion, on stacks that are written as words, outermost first. */
#include "unit.h"

#include <stdio.h>

#include "stack/expansion.h"
#include "stack/merge.h"
#include "stack/selection.h"
#include "workshop.h"

#define MAX_FRAMES 24
#define FRAME_BYTES 100

/* Among the natives `eval` is the evaluator, `collect` the collector and `greenlet` that library's
 * start-up code; `call` is plumbing, `?` is unnamed in the interpreter, and a+b has b inlined into
 * a. `throw` is the thrower, and `foreign` is of another module. A Python frame f@2 begins a run,
 * whose anchor lies in native frame 2, counted from 0. The thrower has linked in ~f, and !f is
 * compiled. */
struct scene {
	const char *natives;
	const char *python;
	const char *expected;
	enum frame_selection selection;
	bool lacks_anchors;
	enum cause native_cause;
	enum cause python_cause;
	bool by_frame_pointers;
	bool collecting;
	bool may_have_host;
};

struct stage {
	struct sites sites;
	struct module module;
	struct module foreign_module;
	const char *code_names[MAX_FRAMES];
	native_frames natives;
	struct frame frames[MAX_FRAMES][2];
	struct managed_frame python_frames[MAX_FRAMES];
	struct sample_record head;
};

static size_t split_innermost_first(char *text, char *words[MAX_FRAMES])
{
	size_t count = 0;

	for (char *space; (space = strrchr(text, ' ')); *space = '\0')
		words[count++] = space + 1;
	if (*text)
		words[count++] = text;
	return count;
}

static void name_site(struct site *site, struct frame frames[2], char *word)
{
	static const struct frame_module runtime = { .roles = MODULE_RUNTIME };
	const char *name = strsep(&word, "+");

	frames[0] = frame_named(FRAME_NATIVE, name);
	frames[1] = frame_named(FRAME_NATIVE, word);
	frames[0].has_plumbing_name = equals(name, "eval") || equals(name, "call");
	frames[0].is_unnamed = equals(name, "?");
	frames[0].module = &runtime;
	site->frames = frames;
	site->frame_count = word ? 2 : 1;
	site->switches_stacks = equals(name, "greenlet");
	if (equals(name, "eval"))
		site->role = CODE_EVALUATOR;
	if (equals(name, "collect"))
		site->role = CODE_COLLECTOR;
	if (equals(name, "throw"))
		site->role = CODE_THROWER;
}

static void set_natives(struct stage *stage, char *text)
{
	char *words[MAX_FRAMES];
	size_t count = split_innermost_first(text, words);

	for (size_t i = 0; i < count; i++) {
		uint64_t address = pool_intern(&stage->sites.contents, words[i], strlen(words[i]));
		site_id id = sites_native(&stage->sites, &stage->module, address);
		struct native_frame frame = {
			.place = { .module = &stage->module, .address = address },
			.stack_low = (i + 1) * FRAME_BYTES,
			.stack_high = (i + 2) * FRAME_BYTES,
		};

		if (equals(words[i], "foreign")) {
			frame.place.module = &stage->foreign_module;
			id = sites_native(&stage->sites, frame.place.module, address);
		}
		name_site(&stage->sites.all.items[id], stage->frames[i], words[i]);
		assert_true(vector_push(&stage->natives, frame));
	}
}

static void set_python(struct stage *stage, char *text)
{
	char *words[MAX_FRAMES];
	size_t count = split_innermost_first(text, words);

	stage->head.python.frame_count = (uint32_t)count;
	for (size_t i = 0; i < count; i++) {
		if (strchr("~!", *words[i]))
			stage->python_frames[i].origin =
				*words[i]++ == '~' ? ORIGIN_THROWER : ORIGIN_COMPILED;
		stage->code_names[i] = strsep(&words[i], "@");
		stage->python_frames[i].code_id = 2 * i + 1;
		if (words[i]) {
			/* One past the last frame stands for an address beyond them all. */
			size_t holder = strtoul(words[i], NULL, 10);

			stage->python_frames[i].anchor =
				holder < stage->natives.count
					? (stage->natives.count - holder) * FRAME_BYTES
					: UINT64_MAX;
		}
	}
}

static bool describe(const void *context, const struct managed_frame *raw, struct frame *frame)
{
	const struct stage *stage = context;

	*frame = frame_named(FRAME_PYTHON, stage->code_names[raw->code_id / 2]);
	return true;
}

static void check_shown(struct stage *stage, const struct merger *merger, const struct scene *scene)
{
	frame_list frames = { 0 };
	char text[256] = "";
	size_t length = 0;

	assert_true(expand_stack(&stage->sites, merger->stack.items, merger->stack.count,
				 selection_layers(scene->selection), &frames));
	assert_true(selection_apply(scene->selection, &frames));
	vector_for_each(frame, &frames)
		length += snprintf(text + length, sizeof(text) - length, " %s", frame->name);
	vector_free(&frames);
	assert_string_equal(text + 1, scene->expected);
	assert_int_equal(merger->causes != 0, strstr(text, "[truncated") != NULL);
}

static void check(struct scene scene)
{
	AUTO_FREE struct stage *stage = calloc(1, sizeof(*stage));
	AUTO_FREE char *natives = strdup(scene.natives);
	AUTO_FREE char *python = strdup(scene.python);
	struct merger merger = { 0 };

	assert_true(sites_init(&stage->sites, NULL, NULL));
	stage->module.serial = 1;
	stage->foreign_module.serial = 2;
	set_natives(stage, natives);
	set_python(stage, python);

	struct layers layers = {
		.sample = &(struct sample){ .head = &stage->head },
		.natives = &stage->natives,
		.native_cause = scene.native_cause,
		.natives_have_extents = !scene.by_frame_pointers,
		.managed = { .frames = stage->python_frames,
			     .count = stage->head.python.frame_count,
			     .cause = scene.python_cause,
			     .is_whole = !scene.python_cause,
			     .may_be_collecting = scene.collecting,
			     .may_have_host = scene.may_have_host,
			     .lacks_anchors = scene.lacks_anchors,
			     .describe = describe,
			     .context = stage },
	};
	assert_true(
		merger_merge(&merger, &stage->sites, &layers, selection_layers(scene.selection)));
	check_shown(stage, &merger, &scene);

	merger_clear(&merger);
	sites_clear(&stage->sites);
	runtimes_release_module(&stage->module);
	runtimes_release_module(&stage->foreign_module);
	vector_free(&stage->natives);
}

#define CHECK(natives_, python_, expected_, ...)       \
	check((struct scene){ .natives = (natives_),   \
			      .python = (python_),     \
			      .expected = (expected_), \
			      __VA_ARGS__ })
#define BY_ADDRESS .lacks_anchors = false
#define BY_ORDER .lacks_anchors = true

static void each_selection_shows_its_own_layers(void **state)
{
	const char *natives = "_start call eval qsort eval deflate";
	const char *python = "main@2 sort compare@4";

	(void)state;
	CHECK(natives, python, "main sort qsort compare deflate", BY_ADDRESS,
	      .selection = FRAMES_MIXED);
	CHECK(natives, python, "_start call eval main sort qsort eval compare deflate", BY_ADDRESS,
	      .selection = FRAMES_ALL);
	CHECK(natives, python, "main sort compare", BY_ADDRESS, .selection = FRAMES_PYTHON);
	CHECK(natives, python, natives, BY_ADDRESS, .selection = FRAMES_NATIVE);
	CHECK("_start work", "", "[no python frames]", BY_ADDRESS, .selection = FRAMES_PYTHON);
}

static void an_address_places_a_run_whatever_the_names(void **state)
{
	(void)state;
	CHECK("a b c d", "f@1 g@2", "a b f c g d", BY_ADDRESS);
	CHECK("eval qsort eval", "f@0", "f qsort", BY_ADDRESS);
}

static void a_native_walk_that_fails_leaves_the_whole_python_stack(void **state)
{
	(void)state;
	CHECK("qsort eval deflate", "main@9 sort compare@1",
	      "main sort [truncated: bad frame] qsort compare deflate", BY_ADDRESS,
	      .native_cause = CAUSE_BAD_FRAME);
	CHECK("", "main@9 f", "main f [truncated: exit]", BY_ADDRESS, .native_cause = CAUSE_EXIT);
}

static void missing_python_frames_are_marked(void **state)
{
	(void)state;
	CHECK("eval qsort eval work", "f@2", "[truncated: python missing] qsort f work",
	      BY_ADDRESS);
	CHECK("outer eval work", "f g", "[truncated: python depth] f g work", BY_ADDRESS,
	      .python_cause = CAUSE_PYTHON_DEPTH);
	CHECK("outer eval work", "", "outer [truncated: python unreadable] work", BY_ADDRESS,
	      .python_cause = CAUSE_PYTHON_UNREADABLE);
}

static void old_interpreters_are_paired_by_counting(void **state)
{
	(void)state;
	CHECK("eval qsort eval work", "f@0 g@0", "f qsort g work", BY_ORDER);
	/* The innermost evaluator has not linked its frame in yet. */
	CHECK("eval qsort eval map eval", "f@0 g@0", "f qsort g map", BY_ORDER);
	CHECK("eval work", "f@0 g@0", "f g [truncated: order unknown] work", BY_ORDER);
}

static void no_order_is_claimed_that_may_be_off_by_one(void **state)
{
	(void)state;
	CHECK("eval qsort eval map eval", "f@0 g@0 h@0", "f g h [truncated: stack bytes]", BY_ORDER,
	      .native_cause = CAUSE_STACK_LIMIT);
	CHECK("eval qsort eval work", "f@0 g@0 h@0", "f g h [truncated: frame pointers] work",
	      BY_ADDRESS, .by_frame_pointers = true, .native_cause = CAUSE_FRAME_POINTERS);
}

static void linked_frames_stand_in_the_thrower(void **state)
{
	const char *natives = "eval step throw call throw send eval work";
	const char *expected = "run step throw throw a b send c work";

	(void)state;
	CHECK(natives, "run@0 ~a ~b c@6", expected, BY_ADDRESS);
	CHECK(natives, "run@0 ~a ~b c@6", expected, BY_ORDER);
	CHECK("eval step throw foreign", "run@0 ~a", "run step throw a foreign", BY_ADDRESS);
	CHECK("main throw send eval", "~a", "main throw a send", BY_ADDRESS);
	/* The generator is in the middle of a yield. */
	CHECK("eval", "run@0 ~a", "run a", BY_ADDRESS);
	CHECK("eval step throw eval work more", "~a c@3",
	      "step throw [truncated: python missing] a c work more", BY_ORDER,
	      .python_cause = CAUSE_PYTHON_MISSING);
}

static void frames_outside_the_evaluator_get_no_place_that_is_unsure(void **state)
{
	(void)state;
	CHECK("eval step work eval", "run@0 ~a c@3", "run a [truncated: order unknown] step work c",
	      BY_ADDRESS);
	CHECK("eval throw foreign throw eval", "run@0 ~a ~b c@4",
	      "run a b [truncated: order unknown] throw foreign throw c", BY_ADDRESS);
	CHECK("throw work", "~a ~b", "a b [truncated: bad frame] throw work", BY_ADDRESS,
	      .native_cause = CAUSE_BAD_FRAME);
	CHECK("main impl eval work", "!f !g h@2", "f g [truncated: order unknown] main impl h work",
	      BY_ORDER);
	CHECK("main impl", "!f !g", "f g", BY_ADDRESS, .selection = FRAMES_PYTHON);
}

static void a_sub_interpreter_is_whole_only_if_no_host_can_be_missing(void **state)
{
	(void)state;
	CHECK("main eval work", "f@1", "f", BY_ADDRESS, .may_have_host = true,
	      .selection = FRAMES_PYTHON);
	CHECK("eval work", "f@0", "[truncated: python missing] f", BY_ADDRESS,
	      .may_have_host = true, .native_cause = CAUSE_STACK_LIMIT, .selection = FRAMES_PYTHON);
	/* One evaluator is either the host's, or has yet to link its frame in. */
	CHECK("eval enter eval", "f@0", "[truncated: python missing] f [truncated: order unknown]",
	      BY_ORDER, .may_have_host = true);
}

static void a_greenlet_ends_at_its_own_root(void **state)
{
	(void)state;
	CHECK("stale eval greenlet eval work", "f@3", "greenlet f work", BY_ADDRESS,
	      .native_cause = CAUSE_BAD_FRAME);
	CHECK("stale eval greenlet eval work", "f@3", "greenlet f work", BY_ORDER);
}

static void only_the_collecting_thread_shows_a_collection(void **state)
{
	(void)state;
	CHECK("eval collect collect visit", "f@0", "f [gc] collect collect visit", BY_ADDRESS,
	      .collecting = true);
	CHECK("eval collect", "f@0", "f collect", BY_ADDRESS);
	CHECK("eval work", "f@0", "f work", BY_ADDRESS, .collecting = true);
}

static void mixed_hides_the_way_to_the_work_but_not_the_work(void **state)
{
	(void)state;
	CHECK("clone3 start_thread ? eval ? eval ?", "f@3 g@5", "f g ?", BY_ADDRESS);
	CHECK("eval+add work", "f@0 g", "f g add work", BY_ADDRESS);
	CHECK("_start call", "", "call", BY_ADDRESS);
	CHECK("_start main clone", "", "main clone", BY_ADDRESS);
}

/* Both of the outer addresses are where one function ends and the next begins. */
static void a_kernel_function_can_be_interrupted_at_its_first_byte(void **state)
{
	static const uint64_t addresses[] = { 0xffffffff81000100, 0xffffffff81000210,
					      0xffffffff81000400, 0xffffffff81000600 };
	static const char *const expected[] = { "handler", "asm_common_interrupt", "interrupted",
						"never_returns" };
	struct workshop *workshop = *state;
	AUTO_FREE struct sites *sites = calloc(1, sizeof(*sites));
	struct sample_record head = { .kernel_count = ARRAY_SIZE(addresses) };
	struct layers layers = {
		.sample = &(struct sample){ .head = &head, .kernel_addresses = addresses },
		.natives = &(native_frames){ 0 },
	};
	struct merger merger = { 0 };
	char path[128];

	workshop_run(workshop, "printf 'ffffffff81000%%s00 T %%s\\n' 0 _stext 1 handler "
			       "2 asm_common_interrupt 3 before 4 interrupted 5 never_returns "
			       "6 after 7 _etext >kallsyms");
	snprintf(path, sizeof(path), "%s/kallsyms", workshop->path);
	assert_true(sites_init(sites, NULL, NULL));
	assert_null(kernel_symbols_load(path, &sites->kernel_symbols));
	sites->has_tried_kernel_symbols = true;

	assert_true(merger_merge(&merger, sites, &layers, LAYER_NATIVE));
	assert_int_equal(merger.stack.count, ARRAY_SIZE(expected));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_string_equal(sites_get_named(sites, merger.stack.items[i])->frames->name,
				    expected[i]);
	merger_clear(&merger);
	sites_clear(sites);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_selection_shows_its_own_layers),
		cmocka_unit_test(an_address_places_a_run_whatever_the_names),
		cmocka_unit_test(a_native_walk_that_fails_leaves_the_whole_python_stack),
		cmocka_unit_test(missing_python_frames_are_marked),
		cmocka_unit_test(old_interpreters_are_paired_by_counting),
		cmocka_unit_test(no_order_is_claimed_that_may_be_off_by_one),
		cmocka_unit_test(linked_frames_stand_in_the_thrower),
		cmocka_unit_test(frames_outside_the_evaluator_get_no_place_that_is_unsure),
		cmocka_unit_test(a_sub_interpreter_is_whole_only_if_no_host_can_be_missing),
		cmocka_unit_test(a_greenlet_ends_at_its_own_root),
		cmocka_unit_test(only_the_collecting_thread_shows_a_collection),
		cmocka_unit_test(mixed_hides_the_way_to_the_work_but_not_the_work),
		workshop_test(a_kernel_function_can_be_interrupted_at_its_first_byte),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
