#include "runtime/v8/store.h"

#include "process/worker.h"
#include "runtime/v8/lines.h"

#define QUOTA_BYTES (16 << 20)
/* When the host is short, a store this small is not the one to blame. */
#define MODEST_BYTES (256 << 10)
/* A look-up that fails can have searched far, and the next is likely to fail too. */
#define MAX_FAILURES 32

struct stored_call {
	uint64_t code_id;
	const char *name;
	const char *file;
	struct v8_location location;
	uint32_t start_line;
};

struct stored_names {
	struct stored_call call; /* at no line */
	char texts[];
};

struct stored_place {
	enum v8_outcome outcome;
	uint32_t count;
	struct stored_call calls[];
};

static bool describe(const void *context, const struct managed_frame *raw, struct frame *frame)
{
	const struct stored_call *call = context;

	(void)raw;
	*frame = frame_named(FRAME_JAVASCRIPT, call->name);
	frame->file = call->file;
	frame->line = call->location.line;
	frame->column = call->location.column;
	frame->start_line = call->start_line;
	return true;
}

/* Without a call, it adds an unknown one. */
static void add_call(struct runtime_walk *walk, const struct stored_call *call)
{
	(void)vector_push(walk->calls,
			  (struct runtime_call){ .frame.code_id = call ? call->code_id : 0,
						 .describe = describe,
						 .context = call });
}

static struct stored_names *find_names(const struct v8_store *store, uint64_t id)
{
	return table_find(&store->names[0], &id, sizeof(id))
		       ?: table_find(&store->names[1], &id, sizeof(id));
}

static void charge(struct runtime_host *host, struct v8_store *store)
{
	host->code_bytes -= store->charged_bytes;
	store->charged_bytes = store->names[0].bytes + store->names[1].bytes + store->places.bytes +
			       store->scripts.bytes + store->strings.index.bytes +
			       store->line_bytes;
	host->code_bytes += store->charged_bytes;
}

void v8_store_add_names(struct runtime_host *host, struct v8_store *store,
			const struct code_copy *code)
{
	const struct py_code *head = &code->head->code;

	if (table_find(&store->names[0], &head->id, sizeof(head->id)))
		return;

	AUTO_FREE char *name = v8_function_name(&head->parts[PY_PART_NAME],
						code->parts[PY_PART_NAME], head->function_kind);
	AUTO_FREE char *file =
		v8_script_name(&head->parts[PY_PART_FILE], code->parts[PY_PART_FILE]);
	struct stored_names *names =
		name && file ? table_add(&store->names[0], &head->id, sizeof(head->id),
					 sizeof(*names) + strlen(name) + strlen(file) + 2)
			     : NULL;
	if (!names)
		return;

	char *second = stpcpy(names->texts, name) + 1;
	names->call = (struct stored_call){ .code_id = runtime_host_new_code_id(host),
					    .name = names->texts,
					    .file = memcpy(second, file, strlen(file) + 1) };
	charge(host, store);
}

/* One job reads a place, and if need be another a script's lines. */
struct reading {
	struct job job;
	struct memory memory;
	struct v8_build build;
	struct v8_place place;
	bool has_names;
	struct v8_answer answer;

	struct v8_script script;
	struct v8_lines lines;
	bool has_lines;
};

static void read_place(struct job *job)
{
	struct reading *reading = (struct reading *)job;

	v8_look_up(&reading->build, &reading->memory, &reading->place, reading->has_names,
		   &reading->answer);
}

static void read_lines(struct job *job)
{
	struct reading *reading = (struct reading *)job;
	AUTO_FREE struct v8_heap *heap = v8_heap_new(&reading->build.layout, &reading->memory);

	reading->has_lines =
		heap && v8_lines_read(heap, &reading->memory, reading->script, &reading->lines);
}

static void free_reading(struct job *job)
{
	struct reading *reading = (struct reading *)job;

	v8_answer_clear(&reading->answer);
	vector_free(&reading->lines.starts);
	free(reading);
}

static struct reading *new_reading(const struct v8_store *store, const struct runtime_walk *walk,
				   void (*run)(struct job *job))
{
	struct reading *reading = calloc(1, sizeof(*reading));

	if (reading) {
		reading->job = (struct job){ run, free_reading };
		/* These reads fail once the thread has ended, when its heap may be another's. */
		reading->memory =
			memory_via(&walk->process->memory, (pid_t)walk->sample->head->tid);
		reading->build = store->build;
	}
	return reading;
}

static bool run(const struct runtime_walk *walk, struct reading *reading)
{
	return processes_run_job(walk->host->processes, walk->process, &reading->job);
}

/* NULL if they cannot be read now. */
static const struct v8_lines *lines_of(struct v8_store *store, const struct runtime_walk *walk,
				       struct v8_script script)
{
	const uint64_t key[] = { walk->sample->head->tid, script.address, script.id };
	struct v8_lines *lines = table_find(&store->scripts, key, sizeof(key));
	struct reading *reading = lines || store->line_bytes > QUOTA_BYTES
					  ? NULL
					  : new_reading(store, walk, read_lines);

	if (!reading)
		return lines;
	reading->script = script;
	if (!run(walk, reading))
		return NULL;
	if (reading->has_lines)
		lines = table_add(&store->scripts, key, sizeof(key), sizeof(*lines));
	if (lines) {
		*lines = reading->lines;
		reading->lines = (struct v8_lines){ 0 };
		store->line_bytes += lines->starts.capacity * vector_item_size(&lines->starts);
	}
	free_reading(&reading->job);
	return lines;
}

/* The names that BPF took are those of the sample's own moment. */
static bool fill_call(struct v8_store *store, const struct runtime_walk *walk,
		      const struct v8_found_call *found, struct stored_names *sent,
		      struct stored_call *call)
{
	const struct v8_lines *lines = lines_of(store, walk, found->function.script);

	*call = (struct stored_call){
		.code_id = runtime_host_new_code_id(walk->host),
		.name = pool_string(&store->strings, sent ? sent->call.name : found->function.name),
		.file = pool_string(&store->strings, sent ? sent->call.file : found->function.file),
	};
	if (!lines)
		return false;
	call->start_line = v8_lines_locate(lines, found->function.start_position).line;
	call->location = v8_lines_locate(lines, found->position);
	/* So the function is the same one where its line is unknown. */
	if (sent && sent->call.start_line != call->start_line) {
		sent->call.start_line = call->start_line;
		sent->call.code_id = runtime_host_new_code_id(walk->host);
	}
	return call->name && call->file;
}

static struct stored_place *keep_answer(struct v8_store *store, const struct runtime_walk *walk,
					const struct v8_place *place,
					const struct v8_answer *answer)
{
	struct stored_call calls[V8_MAX_INLINED_CALLS];
	size_t size = answer->count * sizeof(*calls);

	for (size_t i = 0; i < answer->count; i++) {
		bool is_sampled = answer->is_of_function && i + 1 == answer->count;

		if (!fill_call(store, walk, &answer->calls[i],
			       is_sampled ? find_names(store, place->function_id) : NULL,
			       &calls[i]))
			return NULL;
	}

	/* Without a witness, a place stands for these calls only in this walk. Its entry gets a key
	 * that is never asked for. */
	struct v8_place key = *place;
	if (key.pc && !key.code_digest)
		key.code_digest = runtime_host_new_code_id(walk->host) + 1; /* digests are odd */

	struct stored_place *stored =
		table_add(&store->places, &key, sizeof(key), sizeof(*stored) + size);
	if (stored) {
		stored->outcome = answer->outcome;
		stored->count = (uint32_t)answer->count;
		memcpy(stored->calls, calls, size);
	}
	return stored;
}

static struct stored_place *look_up(struct v8_store *store, const struct runtime_walk *walk,
				    const struct v8_place *place)
{
	struct reading *reading =
		store->failures < MAX_FAILURES ? new_reading(store, walk, read_place) : NULL;
	struct stored_place *stored = NULL;

	if (!reading)
		return NULL;
	reading->place = *place;
	reading->has_names = find_names(store, place->function_id);
	if (!run(walk, reading))
		return NULL;
	if (reading->answer.outcome != V8_CHANGED)
		stored = keep_answer(store, walk, place, &reading->answer);
	store->failures += !stored || stored->outcome != V8_FOUND;
	free_reading(&reading->job);
	charge(walk->host, store);
	return stored;
}

enum v8_outcome v8_store_add_calls(struct v8_store *store, struct runtime_walk *walk,
				   const struct v8_place *place)
{
	const struct stored_place *stored =
		table_find(&store->places, place, sizeof(*place)) ?: look_up(store, walk, place);

	if (!stored)
		return V8_CHANGED;
	for (size_t i = 0; i < stored->count; i++)
		add_call(walk, &stored->calls[i]);
	return stored->outcome;
}

void v8_store_add_function(struct v8_store *store, struct runtime_walk *walk, uint64_t function_id)
{
	const struct stored_names *names = function_id ? find_names(store, function_id) : NULL;

	add_call(walk, names ? &names->call : NULL);
}

static void drop_older_names_and_places(struct v8_store *store)
{
	table_for_each(struct v8_lines, lines, &store->scripts)
		vector_free(&lines->starts);
	table_clear(&store->scripts);
	table_clear(&store->places);
	table_clear(&store->names[1]);
	pool_clear(&store->strings);
	store->line_bytes = 0;
}

void v8_store_renew(struct runtime_host *host, struct process *process)
{
	struct v8_store *store = v8_store_of(process);

	drop_older_names_and_places(store);
	store->names[1] = store->names[0];
	store->names[0] = (struct table){ 0 };
	charge(host, store);
	process_state(process)->settings.v8.salt = ++host->last_salt;
	runtime_host_publish(host, process);
}

void v8_store_limit(struct runtime_host *host, struct process *process)
{
	const struct v8_store *store = v8_store_of(process);
	size_t quota = host->code_bytes > host->max_code_bytes ? MODEST_BYTES : QUOTA_BYTES;

	/* The older names stay for the samples that are under way. */
	if (store->charged_bytes - store->names[1].bytes > quota)
		v8_store_renew(host, process);
}

void v8_store_clear(struct runtime_host *host, struct v8_store *store)
{
	drop_older_names_and_places(store);
	table_clear(&store->names[0]);
	charge(host, store);
}
