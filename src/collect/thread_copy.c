#include "collect/thread_copy.h"

#include <sys/syscall.h>

#include "bpf/python/gil_head.h"
#include "bpf/runtime_counts.h"
#include "bpf/stack_extent.h"
#include "python/interpreter/gil.h"
#include "runtime/v8/heap.h"

static bool read_target(void *target, void *buffer, __u32 size, __u64 address)
{
	return memory_read(target, address, buffer, size);
}

static size_t copy_bytes(const struct stack_extent *extent)
{
	return stack_extent_bitmap_bytes(extent) + PADDED(extent->size);
}

/* `room` has copy_bytes() bytes. */
static struct stack_segment copy_extent(const struct memory *memory,
					const struct stack_extent *extent, uint8_t *room)
{
	uint8_t *bytes = room + stack_extent_bitmap_bytes(extent);
	struct stack_segment segment = { extent->start, extent->size, bytes, NULL };

	if (!extent->size || memory_read(memory, extent->start, bytes, extent->size))
		return segment;

	memset(room, 0, stack_extent_bitmap_bytes(extent));
	for (size_t page = 0, done = 0; done < extent->size; page++) {
		size_t part =
			MIN(extent->size - done, PAGE_BYTES - (extent->start + done) % PAGE_BYTES);

		if (!memory_read(memory, extent->start + done, bytes + done, part))
			room[page / 8] |= 1 << page % 8;
		done += part;
	}
	segment.absent_pages = stack_absent_pages(room, stack_extent_bitmap_bytes(extent));
	return segment;
}

static bool copy_stack(struct copying_job *job, struct thread_copy *copy, struct memory *memory)
{
	struct sample_record *record = &copy->detail.record;
	struct stack_limits limits = { job->max_stack_bytes, job->foreign_stack_bytes };

	if (copy->detail.system_call < 0)
		copy->detail.system_call = interrupted_call(memory, record);
	read_runtime_counts(memory, job->counters, &record->counts);
	measure_stack(memory, record, &copy->detail.landmarks, &limits);

	size_t size = 0;
	for (size_t i = 0; i < EXTENT_COUNT; i++)
		size += copy_bytes(&record->extents[i]);

	uint8_t *room = copy->stack_bytes = malloc(size + 1);
	if (!room)
		return false;
	for (size_t i = 0; i < EXTENT_COUNT; i++) {
		copy->stack.segments[i] = copy_extent(memory, &record->extents[i], room);
		room += copy_bytes(&record->extents[i]);
	}
	copy->stack.go = &record->go;
	job->budget -= MIN(job->budget, size);
	return true;
}

static bool keep_code(struct copying_job *job, const struct code_copy *code)
{
	const struct py_code *head = &code->head->code;
	size_t size = sizeof(*code->head);

	if (table_find(&job->codes, &head->id, sizeof(head->id)))
		return true;
	for (size_t part = 0; part < PY_PART_COUNT; part++)
		size += PADDED(head->parts[part].size);

	uint8_t *next = table_add(&job->codes, &head->id, sizeof(head->id), size);
	if (!next)
		return false;
	next = mempcpy(next, code->head, sizeof(*code->head));
	for (size_t part = 0; part < PY_PART_COUNT; part++) {
		memcpy(next, code->parts[part], head->parts[part].size);
		next += PADDED(head->parts[part].size);
	}
	job->budget -= MIN(job->budget, size);
	return true;
}

static void note_gil(const struct copying_job *job, struct thread_copy *copy, struct memory *memory)
{
	static const enum user_register arguments[] = SYSTEM_CALL_ARGUMENTS;
	const struct sample_record *record = &copy->detail.record;
	uint64_t futex = record->registers[arguments[0]];
	/* After a stop and a continue, the call goes on under another number. */
	bool is_in_futex = copy->detail.system_call == SYS_futex ||
			   copy->detail.system_call == SYS_restart_syscall;
	struct gil_place place = python_gil_place(&job->runtime);
	struct gil_head gil;

	copy->gil.holds = record->python.holds_gil;
	copy->gil.sleeps = record->sleeps;
	if (copy->gil.holds)
		copy->gil.switches = read_gil_switches(memory, &place, &job->runtime.interpreter,
						       record->python.thread_state);
	copy->gil.waits =
		is_in_futex && !record->python.holds_gil &&
		python_gil_owns_futex(&job->runtime, memory, record->python.thread_state, futex);
	if (copy->gil.waits && job->runtime.has_gil_head && read_gil_head(memory, &gil, futex))
		copy->gil.switches = gil.switch_number;
}

/* Other threads can change what the frames refer to, so this does without the cache. */
static void copy_labels(const struct copying_job *job, struct thread_copy *copy,
			const struct python_walk *walk)
{
	struct python_label_source source = python_label_source_of(walk, copy->detail.record.space);

	copy->detail.record.python.value_count =
		python_read_labels(job->tools->labels, &job->runtime, &job->tools->cache.source,
				   &source, &copy->values);
	copy->may_gain_labels = python_labels_may_follow(job->tools->labels);
}

static bool copy_python(struct copying_job *job, struct thread_copy *copy, struct memory *memory)
{
	struct sample_record *record = &copy->detail.record;
	struct python_thread thread = { record->space, record->thread_pointer, 0 };
	struct python_walk walk;

	python_walker_walk(job->tools->walker, &job->runtime, memory, &thread, &walk);

	size_t size = walk.stack.frame_count * sizeof(*walk.frames);
	bool is_kept = (copy->python_frames = malloc(size + 1)) != NULL;
	for (size_t i = 0; is_kept && i < walk.code_count; i++)
		is_kept = keep_code(job, &walk.codes[i]);
	if (!is_kept) {
		python_walker_retract(job->tools->walker);
		return false;
	}
	memcpy(copy->python_frames, walk.frames, size);
	record->python = walk.stack;
	if (walk.stack.has_task)
		copy->task = *walk.task;
	if (job->tools->labels)
		copy_labels(job, copy, &walk);
	note_gil(job, copy, memory);
	return true;
}

static bool copy_javascript(const struct copying_job *job, struct thread_copy *copy,
			    const struct memory *memory)
{
	AUTO_FREE struct v8_heap *heap = v8_heap_new(&job->v8, memory);

	copy->v8_frames = heap ? v8_heap_walk(heap, &copy->detail.record) : NULL;
	return copy->v8_frames;
}

/* What a thread refers to cannot change while it is off the CPU, so one cache serves them all. */
static void run(struct job *base)
{
	struct copying_job *job = (struct copying_job *)base;
	struct page_cache *cache = &job->tools->cache;
	struct memory cached = page_cache_over(cache, job->memory);

	vector_for_each(copy, &job->threads) {
		if (!job->budget)
			return;
		cache->source = memory_via(&job->memory, (pid_t)copy->detail.record.tid);
		copy->is_copied =
			copy->detail.record.user_state != USER_CAPTURED ||
			(copy_stack(job, copy, &cache->source) &&
			 (!job->has_python || copy_python(job, copy, &cached)) &&
			 (!job->v8.shared_type || copy_javascript(job, copy, &cache->source)));
	}
}

static void discard(struct job *job)
{
	copying_job_free((struct copying_job *)job);
}

struct copying_job *copying_job_new(void)
{
	struct copying_job *job = calloc(1, sizeof(*job));

	if (job)
		job->job = (struct job){ run, discard };
	return job;
}

void copying_job_free(struct copying_job *job)
{
	if (!job)
		return;
	vector_for_each(copy, &job->threads) {
		free(copy->python_frames);
		free(copy->values);
		free(copy->v8_frames);
		free(copy->stack_bytes);
	}
	vector_free(&job->threads);
	table_clear(&job->codes);
	copying_tools_free(job->tools);
	free(job);
}

struct copying_tools *copying_tools_new(const struct capture_options *capture)
{
	struct copying_tools *tools = malloc(sizeof(*tools));

	if (!tools)
		return NULL;
	tools->walker = python_walker_new(capture->max_python_frames);
	tools->labels = capture->label_plan ? python_label_reader_new(capture->label_plan) : NULL;
	if (tools->walker && (tools->labels || !capture->label_plan))
		return tools;
	copying_tools_free(tools);
	return NULL;
}

void copying_tools_free(struct copying_tools *tools)
{
	if (!tools)
		return;
	python_walker_free(tools->walker);
	python_label_reader_free(tools->labels);
	free(tools);
}
