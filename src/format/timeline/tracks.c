#include "format/timeline/tracks.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>

#include "format/json_frames.h"
#include "profile/labels.h"

/* What the spans have left of a sample, and its two stacks. */
struct share {
	struct track *track;
	int64_t unplaced;
	struct track_piece unordered; /* without its first name, this is the ordered stack */
};

struct builder {
	struct tracks *tracks;
	const struct profile *profile;
	struct profile_frames frames;
	VECTOR(uint32_t) frame_names;
	VECTOR(uint32_t) sequence;
	struct table shares; /* by stack and labels */
	uint32_t unordered_name;
	bool is_out_of_memory;
};

struct known_labels {
	int64_t pid, tid;
	const char *process, *thread, *state, *task;
};

/* In ASCII, so that no name can command a terminal. */
PRINTF_LIKE(2) static const char *quote(struct builder *builder, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	json_t *string = json_vsprintf(format, arguments);
	va_end(arguments);

	AUTO_FREE char *text = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
	const char *kept = text ? pool_string(&builder->tracks->texts, text) : NULL;
	json_decref(string);
	builder->is_out_of_memory |= !kept;
	return kept;
}

static uint32_t add_name(struct builder *builder, const struct slice_name *name)
{
	uint32_t number = pool_intern(&builder->tracks->names, name, sizeof(*name));

	builder->is_out_of_memory |= number == POOL_FAILED;
	return number;
}

static uint32_t add_frame(struct builder *builder, const struct frame *frame)
{
	const char *file = !*frame->file && frame->module ? frame->module->path : frame->file;

	return add_name(builder, &(struct slice_name){ quote(builder, "%s", frame->name),
						       *file ? quote(builder, "%s", file) : NULL,
						       frame->start_line, frame->kind });
}

static uint32_t add_marker(struct builder *builder, const char *prefix, const char *text)
{
	return add_name(builder,
			&(struct slice_name){ .name = quote(builder, "[%s%s]", prefix, text),
					      .kind = FRAME_MARKER });
}

static void extend(struct builder *builder, uint32_t name)
{
	builder->is_out_of_memory |= !vector_push(&builder->sequence, name);
}

static struct known_labels read_labels(const struct profile *profile, uint32_t set)
{
	return (struct known_labels){
		.pid = label_number(profile, set, LABEL_PID),
		.tid = label_number(profile, set, LABEL_TID),
		.process = label_process_title(profile, set),
		.thread = label_text(profile, set, LABEL_THREAD),
		.state = label_text(profile, set, LABEL_STATE),
		.task = label_text(profile, set, LABEL_TASK),
	};
}

static bool is_of_tasks(const struct known_labels *labels)
{
	return equals(labels->state, STATE_AWAITING);
}

/* Samples are in order of first appearance, so a thread that is renamed ends up with its last name.
 */
static struct track *add_track(struct builder *builder, const struct known_labels *labels)
{
	const int64_t key[] = { labels->pid, labels->tid };
	struct track *track =
		table_ensure(&builder->tracks->by_thread, key, sizeof(key), sizeof(*track));

	if (!track)
		return NULL;
	track->pid = labels->pid;
	track->tid = labels->tid;
	track->process = quote(builder, "%s", labels->pid ? labels->process : "unknown process");
	track->title = track->thread =
		quote(builder, "%s",
		      labels->tid || is_of_tasks(labels) ? labels->thread : "unknown thread");
	if (is_of_tasks(labels))
		track->title = quote(builder, "%s in %s (pid %" PRId64 ")", labels->thread,
				     labels->process, labels->pid);
	if (labels->tid)
		track->title = quote(builder, "%s (tid %" PRId64 ") in %s (pid %" PRId64 ")",
				     labels->thread, labels->tid, labels->process, labels->pid);
	return track;
}

static void spell_sample(struct builder *builder, const struct profile_sample *sample,
			 const struct known_labels *labels)
{
	size_t depth;
	const uint32_t *locations = profile_stack(builder->profile, sample->stack, &depth);

	builder->sequence.count = 0;
	extend(builder, builder->unordered_name);
	if (*labels->task)
		extend(builder, add_marker(builder, "task ", labels->task));
	if (!depth)
		extend(builder, add_marker(builder, "", "no frames"));
	while (depth--) {
		size_t count;
		size_t first = profile_frames_at(&builder->frames, locations[depth], &count);

		for (size_t i = 0; i < count; i++)
			extend(builder, builder->frame_names.items[first + i]);
	}
	if (*labels->state && !is_of_tasks(labels))
		extend(builder, add_marker(builder, "", labels->state));
}

static bool add_share(struct builder *builder, const struct profile_sample *sample, int64_t value)
{
	const uint32_t key[] = { sample->stack, sample->labels };
	struct known_labels labels = read_labels(builder->profile, sample->labels);
	struct share *share = table_add(&builder->shares, key, sizeof(key), sizeof(*share));
	struct pool *sequences = &builder->tracks->sequences;

	spell_sample(builder, sample, &labels);
	if (!share || builder->is_out_of_memory)
		return false;

	size_t depth = builder->sequence.count;
	uint32_t number = pool_intern(sequences, builder->sequence.items, depth * sizeof(uint32_t));
	if (number == POOL_FAILED)
		return false;
	*share = (struct share){ add_track(builder, &labels),
				 value,
				 { .names = pool_bytes(sequences, number), .depth = depth } };
	return share->track;
}

static bool add_pieces(struct builder *builder)
{
	vector_for_each(placed, &builder->profile->spans) {
		const uint32_t key[] = { placed->stack, placed->labels };
		struct share *share = table_find(&builder->shares, key, sizeof(key));
		struct track_piece piece = { placed->span.start, placed->span.length,
					     share->unordered.names + 1,
					     share->unordered.depth - 1 };

		share->unplaced -= piece.length;
		if (!vector_push(&share->track->pieces, piece))
			return false;
	}
	table_for_each(struct share, share, &builder->shares) {
		share->unordered.start = INT64_MAX;
		share->unordered.length = share->unplaced;
		if (share->unplaced > 0 && !vector_push(&share->track->pieces, share->unordered))
			return false;
	}
	return true;
}

static size_t shared_depth(const struct track_piece *left, const struct track_piece *right)
{
	size_t depth = 0;

	while (depth < MIN(left->depth, right->depth) && left->names[depth] == right->names[depth])
		depth++;
	return depth;
}

static int compare_pieces(const void *left_piece, const void *right_piece)
{
	const struct track_piece *left = left_piece;
	const struct track_piece *right = right_piece;

	if (left->start != right->start)
		return left->start < right->start ? -1 : 1;

	size_t depth = shared_depth(left, right);
	if (depth == left->depth || depth == right->depth)
		return (left->depth > right->depth) - (left->depth < right->depth);
	return left->names[depth] < right->names[depth] ? -1 : 1;
}

static struct error *lay_out(struct track *track)
{
	vector_sort(&track->pieces, compare_pieces);
	vector_for_each(piece, &track->pieces) {
		piece->start =
			piece->start == INT64_MAX ? track->end : MAX(piece->start, track->end);
		if (__builtin_add_overflow(piece->start, piece->length, &track->end))
			return error_new(EOVERFLOW, "put less into one profile",
					 "a thread's total does not fit in 64 bits");
	}
	return NULL;
}

static size_t shown_type(const struct profile *profile)
{
	for (size_t i = 0; profile->spans.count && i < profile->sample_types.count; i++) {
		if (equals(profile_string(profile, profile->sample_types.items[i].unit),
			   "nanoseconds"))
			return i;
	}
	return profile_default_type(profile);
}

static struct error *build(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	struct tracks *tracks = builder->tracks;
	size_t type = shown_type(profile);

	TRY(profile_frames_init(&builder->frames, profile));
	tracks->unit = profile_string(profile, profile->sample_types.items[type].unit);
	tracks->title = quote(builder, "%s/%s%s",
			      profile_string(profile, profile->sample_types.items[type].type),
			      tracks->unit, profile->spans.count ? "" : ", not in time order");
	builder->unordered_name = add_marker(builder, "", "not in time order");
	vector_for_each(frame, &builder->frames.all) {
		if (!vector_push(&builder->frame_names, add_frame(builder, frame)))
			return error_oom();
	}
	table_for_each(struct profile_sample, sample, &profile->samples) {
		if (sample->values[type] < 0)
			return error_new(EINVAL, "write a comparison as html, text or pprof",
					 "a timeline cannot show negative amounts");
		if (sample->values[type] && !add_share(builder, sample, sample->values[type]))
			return error_oom();
	}
	if (builder->is_out_of_memory || !add_pieces(builder))
		return error_oom();
	table_for_each(struct track, track, &tracks->by_thread)
		TRY(lay_out(track));
	return NULL;
}

struct error *tracks_init(struct tracks *tracks, const struct profile *profile)
{
	struct builder builder = { .tracks = tracks, .profile = profile };

	*tracks = (struct tracks){ 0 };

	struct error *error = build(&builder);
	profile_frames_clear(&builder.frames);
	vector_free(&builder.frame_names);
	vector_free(&builder.sequence);
	table_clear(&builder.shares);
	if (error)
		tracks_clear(tracks);
	return error;
}

void tracks_clear(struct tracks *tracks)
{
	table_for_each(struct track, track, &tracks->by_thread)
		vector_free(&track->pieces);
	table_clear(&tracks->by_thread);
	pool_clear(&tracks->names);
	pool_clear(&tracks->texts);
	pool_clear(&tracks->sequences);
}

void track_visit(const struct track *track,
		 void (*visit)(void *context, const struct slice_edge *edge), void *context)
{
	static const struct track_piece nothing;
	const struct track_piece *open = &nothing;

	for (size_t i = 0; i <= track->pieces.count; i++) {
		const struct track_piece *next =
			i < track->pieces.count ? &track->pieces.items[i] : &nothing;
		int64_t end = open->start + open->length;
		size_t kept = next->start == end ? shared_depth(open, next) : 0;

		for (size_t depth = open->depth; depth > kept; depth--)
			visit(context, &(struct slice_edge){ false, open->names[depth - 1], end });
		for (size_t depth = kept; depth < next->depth; depth++)
			visit(context,
			      &(struct slice_edge){ true, next->names[depth], next->start });
		open = next;
	}
}
