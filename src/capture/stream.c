#include "capture/stream.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "capture/kernel_support.h"
#include "capture/mapping_watch.h"
#include "capture/pieces.h"

#define MAX_DRAIN_NS (100 * NS_PER_MS)

/* A process can map files many times faster than they can be opened. With so many changes waiting,
 * more are pulled only when a sample needs them. The kernel's buffers then overflow, which is noted
 * and made good, where the queue would grow without end. */
#define MAX_WAITING_CHANGES 4096

struct stream {
	struct programs *programs;
	struct change_queue *changes;
	struct stream_sink sink;
	struct mapping_watch *mappings;
	struct ring_buffer *samples;
	struct ring_buffer *lifecycle;
	struct pieces pieces;
	int epoll_fd;
	uint64_t pulled_until;
	uint64_t drain_deadline;
	uint64_t lost_lifecycle_records;
	uint64_t cpu_changes;
};

static int on_lifecycle_record(void *context, void *data, size_t size)
{
	static const enum process_change_type types[] = {
		[LIFECYCLE_FORK] = CHANGE_FORK,
		[LIFECYCLE_EXEC] = CHANGE_EXEC_END,
		[LIFECYCLE_EXIT] = CHANGE_EXIT,
		[LIFECYCLE_CANDIDATE] = CHANGE_CANDIDATE,
		[LIFECYCLE_FORKED_CANDIDATE] = CHANGE_FORKED_CANDIDATE,
	};
	struct stream *stream = context;
	const struct lifecycle_record *record = data;
	struct process_change change = {
		.type = types[record->type],
		.time = record->time,
		.pid = (pid_t)record->pid,
		.space = record->space,
		.parent_space = record->parent_space,
	};

	(void)size;
	change_queue_add(stream->changes, &change);
	return 0;
}

static void pull_changes(struct stream *stream)
{
	uint64_t lost = programs_lost_lifecycle_records(stream->programs);

	stream->pulled_until = monotonic_ns();
	ring_buffer__consume(stream->lifecycle);
	mapping_watch_pull(stream->mappings);
	if (lost != stream->lost_lifecycle_records) {
		stream->lost_lifecycle_records = lost;
		change_queue_add(stream->changes, &(struct process_change){
							  .type = CHANGE_LOST,
							  .time = stream->pulled_until,
						  });
	}
}

static void advance(struct stream *stream, uint64_t time)
{
	if (time > stream->pulled_until)
		pull_changes(stream);
	change_queue_advance(stream->changes, time, stream->sink.on_change, stream->sink.context);
}

static void deliver(struct stream *stream, const void *data, size_t size)
{
	uint32_t type = *(const uint32_t *)data;
	struct code_copy code;
	struct sample sample;

	if (type == RECORD_CODE && code_copy_parse(data, size, &code)) {
		advance(stream, code.head->time);
		stream->sink.on_code(stream->sink.context, &code);
	} else if (type == RECORD_SAMPLE && sample_parse(data, size, &sample)) {
		advance(stream, sample.head->time);
		stream->sink.on_sample(stream->sink.context, &sample);
	}
}

static int on_ring_record(void *context, void *data, size_t size)
{
	struct stream *stream = context;
	enum piece_outcome outcome = *(const uint32_t *)data == RECORD_PIECE
					     ? pieces_add(&stream->pieces, &data, &size)
					     : PIECE_ENDS;

	if (outcome == PIECE_ENDS)
		deliver(stream, data, size);
	else if (outcome == PIECE_LOSES)
		programs_count_lost_sample(stream->programs);
	return monotonic_ns() < stream->drain_deadline ? 0 : -EAGAIN;
}

static bool has_waiting_samples(const struct stream *stream)
{
	struct pollfd ring = { programs_sample_ring_fd(stream->programs), POLLIN, 0 };

	return poll(&ring, 1, 0) > 0;
}

/* Edge-triggered, since a ring counts as readable whenever it holds anything. */
static bool watch_fd(const struct stream *stream, int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	return epoll_ctl(stream->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

/* A new CPU has no buffer, and that of one that was offline stays dead. A failure, as when a CPU
 * goes meanwhile, is tried again at the next drain. */
static void follow_cpus(struct stream *stream)
{
	uint64_t changes = programs_cpu_changes(stream->programs);
	struct mapping_watch *fresh = NULL;

	if (changes == stream->cpu_changes)
		return;
	error_free(mapping_watch_open(stream->changes, programs_clock_offset(stream->programs),
				      &fresh));
	if (!fresh || !watch_fd(stream, mapping_watch_fd(fresh))) {
		mapping_watch_free(fresh);
		return;
	}
	mapping_watch_pull(stream->mappings);
	mapping_watch_free(stream->mappings);
	stream->mappings = fresh;
	stream->cpu_changes = changes;
	change_queue_add(stream->changes,
			 &(struct process_change){ .type = CHANGE_LOST,
						   .time = stream->pulled_until,
						   .maps_lost_until = monotonic_ns() });
}

bool stream_drain(struct stream *stream, const struct stream_sink *sink)
{
	struct epoll_event ready[3];

	stream->sink = *sink;
	/* Clears the edges. */
	epoll_wait(stream->epoll_fd, ready, ARRAY_SIZE(ready), 0);
	follow_cpus(stream);

	uint64_t started = monotonic_ns();
	if (change_queue_count(stream->changes) < MAX_WAITING_CHANGES)
		pull_changes(stream);
	stream->drain_deadline = started + MAX_DRAIN_NS;
	if (ring_buffer__consume(stream->samples) < 0)
		return false;

	/* A record that is still being written hides those behind it, and changes must not
	 * overtake them. */
	if (has_waiting_samples(stream))
		return false;
	advance(stream, started);
	return true;
}

static struct error *connect_sources(struct stream *stream)
{
	int sample_fd = programs_sample_ring_fd(stream->programs);
	int lifecycle_fd = programs_lifecycle_ring_fd(stream->programs);

	stream->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (stream->epoll_fd < 0)
		return kernel_refusal(errno, "creating an epoll descriptor");
	TRY(mapping_watch_open(stream->changes, programs_clock_offset(stream->programs),
			       &stream->mappings));

	stream->samples = ring_buffer__new(sample_fd, on_ring_record, stream, NULL);
	if (stream->samples)
		stream->lifecycle =
			ring_buffer__new(lifecycle_fd, on_lifecycle_record, stream, NULL);
	if (!stream->lifecycle || !watch_fd(stream, sample_fd) || !watch_fd(stream, lifecycle_fd) ||
	    !watch_fd(stream, mapping_watch_fd(stream->mappings)))
		return kernel_refusal(errno, "opening the BPF ring buffers");
	return NULL;
}

struct error *stream_open(struct programs *programs, struct change_queue *changes,
			  struct stream **out)
{
	struct stream *stream = calloc(1, sizeof(*stream));

	if (!stream)
		return error_oom();
	stream->programs = programs;
	stream->changes = changes;

	struct error *error = connect_sources(stream);
	if (error)
		stream_free(stream);
	else
		*out = stream;
	return error;
}

void stream_free(struct stream *stream)
{
	if (!stream)
		return;
	ring_buffer__free(stream->samples);
	ring_buffer__free(stream->lifecycle);
	mapping_watch_free(stream->mappings);
	pieces_clear(&stream->pieces);
	if (stream->epoll_fd >= 0)
		close(stream->epoll_fd);
	free(stream);
}

int stream_fd(const struct stream *stream)
{
	return stream->epoll_fd;
}
