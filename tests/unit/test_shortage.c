/* Without memory there is an error that says so, or less detail, but never a wrong result. The
 * sanitizers see to crashes and leaks. */

#include <errno.h>

#include "base/file.h"
#include "profile/compare.h"
#include "profile/merge.h"
#include "profile/reshape.h"
#include "shortage.h"
#include "stored.h"
#include "workshop.h"

#define OUTPUT_BYTES (1 << 17)
#define NAMED_BYTES 48

/* A job whose output is exact, unless it fails. */
struct job {
	struct error *(*run)(struct job *job, FILE *stream);
	enum format format;
	char *input;
	size_t input_size;
	const char *path;
	struct profile *profile;
	struct profile *other;
	struct shaping *shaping;
	char *expected;
};

static struct error *run_job(struct job *job, char output[OUTPUT_BYTES])
{
	FILE *stream = fmemopen(memset(output, 0, OUTPUT_BYTES), OUTPUT_BYTES, "w");
	struct error *error = job->run(job, stream);

	assert_int_equal(fclose(stream), 0);
	shaping_free(TAKE(job->shaping));
	return error;
}

static void attempt_job(void *context)
{
	static char output[OUTPUT_BYTES];
	struct job *job = context;
	struct error *error = run_job(job, output);

	if (error && (!is_short_of_memory() || error->code != ENOMEM))
		fail_msg("%s", error->cause);
	if (!error && memcmp(output, job->expected, OUTPUT_BYTES) != 0)
		fail_msg("expected:\n%s\nbut got:\n%s", job->expected, output);
	error_free(error);
}

static void assert_exact_or_refused(struct job *job)
{
	static char expected[OUTPUT_BYTES];

	assert_ok(run_job(job, expected));
	job->expected = expected;
	assert_true(try_every_shortage(attempt_job, job) > 0);
}

static struct profile *small_profile(unsigned seed)
{
	struct profile *profile = new_cpu_profile();

	for (size_t i = 0; i < 4; i++) {
		struct frame stack[MAX_RANDOM_DEPTH];

		add_random_sample(profile, &seed, stack, random_stack(&seed, stack));
	}
	return profile;
}

static struct error *write_profile(struct job *job, FILE *stream)
{
	const struct format_options options = { 0 };

	return format_write_profile(job->format, job->profile, &options, stream);
}

static void writing(void **state)
{
	struct job job = { write_profile, .profile = small_profile(1), .other = small_profile(2) };

	(void)state;
	for (job.format = 0; format_name_at(job.format); job.format++)
		assert_exact_or_refused(&job);
	assert_ok(profile_compare(job.profile, job.other));
	for (job.format = 0; job.format <= FORMAT_HTML; job.format++)
		assert_exact_or_refused(&job);
	profile_free(job.profile);
	profile_free(job.other);
}

static struct error *change_profile(struct job *job)
{
	if (!job->other)
		return NULL;
	TRY(profile_merge(job->profile, job->other));
	TRY(profile_compare(job->profile, job->other));
	TRY(shaping_new(&job->shaping));
	TRY(shaping_set(job->shaping, "rules", job->path));
	return profile_reshape(&job->profile, job->shaping);
}

static struct error *convert(struct job *job, FILE *stream)
{
	TRY(input_parse(job->input, job->input_size, "input", &job->profile));

	struct error *error = change_profile(job) ?: write_profile(job, stream);
	profile_free(job->profile);
	return error;
}

static void reading(void **state)
{
	static const enum format formats[] = { FORMAT_PPROF, FORMAT_JSON, FORMAT_FOLDED };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct job job = { convert, .format = FORMAT_JSON };

		job.input = render(small_profile(1), formats[i], false, &job.input_size);
		assert_exact_or_refused(&job);
		free(job.input);
	}
}

static void merging_comparing_and_shaping(void **state)
{
	struct workshop *workshop = *state;
	char path[sizeof(workshop->path) + sizeof("/rules")];
	struct job job = { convert, FORMAT_JSON, .path = path, .other = small_profile(2) };

	snprintf(path, sizeof(path), "%s/rules", workshop->path);
	workshop_run(workshop, "echo 'app.py:9 -> page.html:3 header' >map; printf '%%s\\n' "
			       "'source-map map' 'exclude-file django' 'simplify int=i' "
			       "'where pid!=1' 'where process!~^x' 'group-by process,pid' >rules");
	job.input = render(small_profile(1), FORMAT_PPROF, false, &job.input_size);
	assert_exact_or_refused(&job);
	free(job.input);
	profile_free(job.other);
}

struct naming {
	struct workshop *workshop;
	char *bytes;
	size_t size;
	uint64_t first;
};

static bool is_true_or_unknown(const char *text, const char *truth)
{
	return !text || (truth && equals(text, truth));
}

/* A name may stay mangled, and inlined calls may be left out, but no line may move to another
 * function. */
static void assert_no_wrong_name(const struct native_name *name, const struct native_name *truths,
				 size_t count)
{
	for (const struct native_name *truth = truths; truth < truths + count; truth++) {
		if ((is_true_or_unknown(name->name, truth->name) ||
		     is_true_or_unknown(name->name, truth->system_name)) &&
		    is_true_or_unknown(name->file, truth->file) &&
		    (!name->line || name->line == truth->line))
			return;
	}
	fail_msg("%s is not at %s:%u", name->name, name->file, name->line);
}

static void attempt_naming(void *context)
{
	const struct naming *naming = context;
	struct image *image = NULL;

	error_free(image_from_memory(naming->bytes, naming->size, "/program", &image));

	struct symbols *symbols = image ? symbols_new(image, &naming->workshop->search) : NULL;
	for (size_t i = 0; symbols && i < NAMED_BYTES; i += 8) {
		struct native_name names[MAX_INLINE_DEPTH];
		struct native_name truths[MAX_INLINE_DEPTH];
		size_t count = symbols_lookup(symbols, &naming->workshop->access, naming->first + i,
					      names);
		bool was_short = is_short_of_memory();

		shortage_pause(true);
		size_t true_count = workshop_lookup(naming->workshop, naming->first + i, truths);
		shortage_pause(false);
		assert_true(was_short || count == true_count);
		for (size_t depth = 0; depth < count; depth++)
			assert_no_wrong_name(&names[depth], truths, true_count);
	}
	assert_false(symbols && symbols_damaged(symbols));
	assert_null(strstr(naming->workshop->warnings, "damaged"));
	symbols_free(symbols);
	image_free(image);
}

static void naming_native_code(void **state)
{
	static const char *const builds[] = {
		"cp whole program",
		"objcopy --compress-debug-sections whole program",
		"objcopy --compress-debug-sections=zstd whole program",
		"xz <whole >mini; objcopy -S --add-section .gnu_debugdata=mini whole program",
		"objcopy --strip-all --add-gnu-debuglink=whole whole program",
	};
	struct naming naming = { .workshop = *state };

	workshop_run(naming.workshop, "gcc -O2 -g -o whole $SOURCES/inlined.c");
	naming.first = workshop_address(naming.workshop, "whole", "physical");
	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		workshop_run(naming.workshop, "%s", builds[i]);
		workshop_open(naming.workshop, "/program");
		assert_string_equal(workshop_name(naming.workshop, naming.first), "physical");

		AUTO_CLOSE int fd =
			identity_open(&identity_of_stacktap, naming.workshop->fd, "program");
		naming.bytes = read_all(fd, 1 << 24, &naming.size);
		assert_true(try_every_shortage(attempt_naming, &naming) > 0);
		if (strstr(builds[i], "compress") || strstr(builds[i], "xz"))
			assert_non_null(strstr(naming.workshop->warnings, "out of memory"));
		free(naming.bytes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(writing),
		cmocka_unit_test(reading),
		workshop_test(merging_comparing_and_shaping),
		workshop_test(naming_native_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
