/* Fills a directory as `serve -a --dir` would on a machine with about 7 busy CPUs, up to now.
 *
 * usage: busy_day DIR FILE_COUNT STOCK...
 *
 * Each service runs one of the programs that are recorded in STOCK, and its samples are drawn from
 * that program's. A real program never runs out of new stacks, as a recording does. So some stacks
 * are grafts: the callers of one, and from a place that both pass through, the callees of another.
 */

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "format/format.h"
#include "format/input.h"
#include "profile/labels.h"
#include "profile/merge.h"
#include "profile/transfer.h"

#define INTERVAL_SECONDS 15
#define RATE_HZ 19
#define FILES_IN_A_DAY 5760
#define CORES 7.0
#define SERVICES 40
#define WORKERS 8
#define GRAFT_SHARE 0.25
#define LEAST_SAMPLES_OF_PROGRAM 3000
#define MAX_DEPTH 4096

struct program {
	const char *name;
	VECTOR(uint32_t) stacks; /* one for each sample taken */
};

struct passage {
	uint32_t stack;
	uint32_t position;
};

typedef VECTOR(struct passage) passage_list;

struct stock {
	struct profile *profile;
	struct table by_pid; /* of struct program */
	VECTOR(const struct program *) programs;
	passage_list *passages; /* by location */
};

static void check(const struct error *error)
{
	if (error)
		errx(1, "%s", error->cause);
}

static void need(bool has_memory)
{
	if (!has_memory)
		errx(1, "out of memory");
}

static size_t any_below(size_t count)
{
	return (size_t)lrand48() % count;
}

static void add_to_stock(struct stock *stock, const struct profile_sample *sample)
{
	int64_t pid = label_number(stock->profile, sample->labels, LABEL_PID);
	struct program *program = table_ensure(&stock->by_pid, &pid, sizeof(pid), sizeof(*program));
	size_t depth;
	const uint32_t *locations = profile_stack(stock->profile, sample->stack, &depth);

	need(program);
	program->name = label_text(stock->profile, sample->labels, LABEL_PROCESS);
	for (int64_t i = 0; pid && i < sample->values[0]; i++)
		need(vector_push(&program->stacks, sample->stack));
	for (uint32_t i = 0; i < depth; i++)
		need(vector_push(&stock->passages[locations[i]],
				 (struct passage){ sample->stack, i }));
}

static void read_stock(struct stock *stock, char **paths)
{
	for (struct profile *part; *paths; paths++) {
		check(input_read(*paths, &part));
		check(profile_accumulate(&stock->profile, part));
		profile_free(part);
	}
	stock->passages = calloc(pool_count(&stock->profile->locations) + 1, sizeof(passage_list));
	need(stock->passages);
	table_for_each(struct profile_sample, sample, &stock->profile->samples)
		add_to_stock(stock, sample);
	table_for_each(struct program, program, &stock->by_pid) {
		if (program->stacks.count >= LEAST_SAMPLES_OF_PROGRAM)
			need(vector_push(&stock->programs, program));
	}
	if (!stock->programs.count)
		errx(1, "the stock has too few samples");
}

static uint32_t draw_stack(const struct stock *stock, const struct program *program,
			   struct transfer *transfer)
{
	uint32_t id = program->stacks.items[any_below(program->stacks.count)];
	size_t depth;
	const uint32_t *callers = profile_stack(stock->profile, id, &depth);
	uint32_t graft[MAX_DEPTH];
	size_t count = 0;

	if (drand48() >= GRAFT_SHARE || !depth)
		return transfer_stack(transfer, id);

	size_t joint = any_below((depth + 1) / 2);
	const passage_list *others = &stock->passages[callers[joint]];
	struct passage other = others->items[any_below(others->count)];
	const uint32_t *callees = profile_stack(stock->profile, other.stack, &(size_t){ 0 });
	for (size_t i = 0; i < other.position && count < MAX_DEPTH; i++)
		graft[count++] = transfer_location(transfer, callees[i]);
	for (size_t i = joint; i < depth && count < MAX_DEPTH; i++)
		graft[count++] = transfer_location(transfer, callers[i]);
	return profile_intern_stack(transfer->to, graft, count);
}

/* Few services do most of the work. Each follows the day, and now and then has a burst. */
static double cores_of(size_t service, size_t file)
{
	double share = 1 / (4.28 * (double)(service + 1));
	double daytime = sin(2 * M_PI * (double)file / FILES_IN_A_DAY + (double)service / 9);
	bool bursts = service % 7 == 5 && (file + service * 311) % 2100 < 30;

	return CORES * share * (1 + 0.3 * daytime) * (0.85 + 0.3 * drand48()) + (bursts ? 5 : 0);
}

/* A service's workers live for 15 s, 2 minutes, a quarter of an hour or 2 hours. */
static void add_service(const struct stock *stock, struct transfer *transfer, size_t service,
			size_t file)
{
	const struct program *program = stock->programs.items[service % stock->programs.count];
	const int64_t values[] = { 1, NS_PER_SECOND / RATE_HZ };
	uint32_t workers[WORKERS];
	char unit[64];

	snprintf(unit, sizeof(unit), "%s-%zu.service", program->name, service);
	for (size_t i = 0; i < WORKERS; i++) {
		size_t generation = file >> (3 * (service % 4));
		int64_t pid = (int64_t)((generation * SERVICES + service) * WORKERS + i + 300);
		const struct label labels[] = {
			{ LABEL_PID, .number = pid },
			{ LABEL_TID, .number = pid },
			{ LABEL_PROCESS, .text = program->name },
			{ LABEL_THREAD, .text = program->name },
			{ LABEL_UNIT, .text = unit },
		};

		workers[i] = profile_intern_label_texts(transfer->to, labels, ARRAY_SIZE(labels));
	}
	for (long left = lround(cores_of(service, file) * RATE_HZ * INTERVAL_SECONDS); left; left--)
		check(profile_add_sample(transfer->to, draw_stack(stock, program, transfer),
					 workers[any_below(WORKERS)], values));
}

static void write_file(const struct stock *stock, size_t file, time_t start)
{
	struct profile *profile;
	struct transfer transfer;
	struct tm utc;
	char name[64];

	check(profile_new_sum(stock->profile, &profile));
	profile->time_ns = start * (int64_t)NS_PER_SECOND;
	profile->duration_ns = INTERVAL_SECONDS * NS_PER_SECOND;
	profile->period = NS_PER_SECOND / RATE_HZ;
	check(transfer_init(&transfer, profile, stock->profile));
	for (size_t service = 0; service < SERVICES; service++)
		add_service(stock, &transfer, service, file);
	transfer_clear(&transfer);

	strftime(name, sizeof(name), "stacktap-%Y%m%dT%H%M%S.000Z.pb.gz", gmtime_r(&start, &utc));

	FILE *stream = fopen(name, "we");
	if (!stream)
		err(1, "%s", name);
	check(format_write_profile(FORMAT_PPROF, profile, &(struct format_options){ 0 }, stream));
	if (fclose(stream) != 0)
		err(1, "%s", name);
	profile_free(profile);
}

int main(int count, char **words)
{
	static struct stock stock;

	if (count < 4)
		errx(2, "usage: busy_day DIR FILE_COUNT STOCK...");
	read_stock(&stock, words + 3);
	if (chdir(words[1]) != 0)
		err(1, "%s", words[1]);

	size_t file_count = strtoul(words[2], NULL, 10);
	time_t now = time(NULL);
	for (size_t file = 0; file < file_count; file++)
		write_file(&stock, file, now - (time_t)(file_count - file) * INTERVAL_SECONDS);
	return 0;
}
