#include "profile/moves.h"

#include "profile/compare.h"
#include "shape/libraries.h"

/* Each possible move is checked against each anchor. */
#define MOST_ANCHORS 1024

enum {
	IN_BASE = 1,
	IN_NEW = 2,
	IN_BOTH = IN_BASE | IN_NEW,
	AS_SCRIPT = 4
};

struct sided_path {
	const char *path;
	uint8_t sides;
	bool is_own_source;
	bool is_script; /* it has the outermost Python frame of a stack */
};

/* A folder of the base, and the one that it became. */
struct roots {
	const char *paths[2];
	size_t lengths[2];
};

struct search {
	struct table paths;             /* of struct sided_path, by path */
	VECTOR(struct sided_path) lone; /* on only one side, sorted from their ends */
	VECTOR(struct roots) pairs;     /* the files that may have moved */
	VECTOR(struct roots) anchors;   /* what is known of where folders went */
};

static bool note_path(struct search *search, const char *path, uint8_t sides, bool is_source)
{
	struct sided_path *noted = table_ensure(&search->paths, path, strlen(path), sizeof(*noted));

	if (!noted)
		return false;
	noted->path = path;
	noted->sides |= sides & IN_BOTH;
	noted->is_script |= (sides & AS_SCRIPT) != 0;
	noted->is_own_source = is_source && path[0] == '/' && !path_in_packages(path) &&
			       !path_in_standard_library(path);
	return true;
}

static bool note_paths(struct search *search, const struct profile *profile,
		       const struct profile_frames *frames)
{
	AUTO_FREE uint8_t *sides = calloc(pool_count(&profile->locations) + 1, 1);

	if (!sides)
		return false;
	table_for_each(struct profile_sample, sample, &profile->samples) {
		uint8_t side = profile_is_base_sample(profile, sample) ? IN_BASE : IN_NEW;
		size_t depth;
		const uint32_t *locations = profile_stack(profile, sample->stack, &depth);

		for (uint8_t role = AS_SCRIPT; depth--;) {
			size_t count;
			size_t first = profile_frames_at(frames, locations[depth], &count);
			bool is_managed = frame_is_managed(&frames->all.items[first]);

			sides[locations[depth]] |= side | (is_managed ? role : 0);
			role = is_managed ? 0 : role;
		}
	}
	for (uint32_t id = 1; id <= pool_count(&profile->locations); id++) {
		size_t count;
		const struct frame *frame =
			&frames->all.items[profile_frames_at(frames, id, &count)];

		for (; sides[id] && count--; frame++) {
			if (!note_path(search, frame->file, sides[id], frame_is_managed(frame)) ||
			    (frame->module &&
			     !note_path(search, frame->module->path, sides[id], false)))
				return false;
		}
	}
	return true;
}

static size_t common_ending(const char *left, const char *right)
{
	const char *ends[] = { strchr(left, '\0'), strchr(right, '\0') };
	size_t length = 0;

	while (ends[0] > left && ends[1] > right && *--ends[0] == *--ends[1])
		length++;
	return length;
}

static int compare_from_ends(const void *left_path, const void *right_path)
{
	const char *left = ((const struct sided_path *)left_path)->path;
	const char *right = ((const struct sided_path *)right_path)->path;
	size_t shared = common_ending(left, right);
	size_t rests[] = { strlen(left) - shared, strlen(right) - shared };
	/* A path that has ended, or a part of it, sorts before every longer name. */
	int before[] = { rests[0] ? (unsigned char)left[rests[0] - 1] : -2,
			 rests[1] ? (unsigned char)right[rests[1] - 1] : -2 };

	return (before[0] == '/' ? -1 : before[0]) - (before[1] == '/' ? -1 : before[1]);
}

static bool begins_part(const char *path, size_t offset)
{
	return !offset || path[offset - 1] == '/';
}

/* The length of the whole parts with which a lone path and the next one end. */
static size_t shared_with_next(const struct search *search, size_t index)
{
	if (index >= search->lone.count || index + 1 >= search->lone.count)
		return 0;

	const char *left = search->lone.items[index].path;
	const char *right = search->lone.items[index + 1].path;
	size_t length = common_ending(left, right);
	while (length && !(begins_part(left, strlen(left) - length) &&
			   begins_part(right, strlen(right) - length)))
		length--;
	return length;
}

static bool add_anchor(struct search *search, struct roots roots)
{
	vector_for_each(known, &search->anchors) {
		if (known->lengths[0] == roots.lengths[0] &&
		    known->lengths[1] == roots.lengths[1] &&
		    !strncmp(known->paths[0], roots.paths[0], roots.lengths[0]) &&
		    !strncmp(known->paths[1], roots.paths[1], roots.lengths[1]))
			return true;
	}
	return search->anchors.count == MOST_ANCHORS || vector_push(&search->anchors, roots);
}

/* An own file on both sides shows that its folder stayed, and the packages beside that. */
static bool anchor_unmoved(struct search *search, const char *path)
{
	size_t length = (size_t)(base_name(path) - path);
	const char *above = memrchr(path, '/', length - 1);

	if (above && memrchr(path, '/', (size_t)(above - path)))
		length = (size_t)(above - path) + 1;
	return add_anchor(search, (struct roots){ { path, path }, { length, length } });
}

/* Neighbours in this order are a pair if no other path ends as much like either of them. */
static bool find_pairs(struct search *search)
{
	table_for_each(struct sided_path, noted, &search->paths) {
		if (noted->sides != IN_BOTH
			    ? !vector_push(&search->lone, *noted)
			    : noted->is_own_source && !anchor_unmoved(search, noted->path))
			return false;
	}
	vector_sort(&search->lone, compare_from_ends);
	for (size_t i = 0; i + 1 < search->lone.count; i++) {
		const struct sided_path *lone = &search->lone.items[i];
		size_t shared = shared_with_next(search, i);

		if (lone[0].sides == lone[1].sides || shared <= shared_with_next(search, i + 1) ||
		    (i && shared <= shared_with_next(search, i - 1)))
			continue;

		const char *before = lone[lone[0].sides == IN_NEW].path;
		const char *after = lone[lone[0].sides != IN_NEW].path;
		const struct roots roots = { { before, after },
					     { strlen(before) - shared, strlen(after) - shared } };
		if (!vector_push(&search->pairs, roots) ||
		    (lone->is_own_source && !add_anchor(search, roots)))
			return false;
	}
	return true;
}

static bool lies_above(const struct roots *anchor, const struct roots *pair, int side)
{
	return anchor->lengths[side] < pair->lengths[side] &&
	       !strncmp(anchor->paths[side], pair->paths[side], anchor->lengths[side]);
}

/* Inside a tree whose fate is known, shop/views.py has not become blog/views.py. */
static bool is_contradicted(const struct search *search, const struct roots *pair)
{
	vector_for_each(anchor, &search->anchors) {
		if (lies_above(anchor, pair, 0) && lies_above(anchor, pair, 1))
			return true;
	}
	return false;
}

static bool keep_moves(struct moves *moves, const struct search *search)
{
	vector_for_each(pair, &search->pairs) {
		const char *before = pair->paths[0];
		const struct sided_path *noted = table_find(&search->paths, before, strlen(before));
		/* Only the name of a file may be a coincidence, and not that of the script. */
		bool is_doubtful = noted->is_own_source && !noted->is_script &&
				   !strchr(before + pair->lengths[0], '/');

		if (is_doubtful && is_contradicted(search, pair))
			continue;

		const char **after =
			table_ensure(&moves->new_paths, before, strlen(before), sizeof(*after));
		if (!after)
			return false;
		*after = pair->paths[1];
	}
	return true;
}

struct error *moves_find(struct moves *moves, const struct profile *profile,
			 const struct profile_frames *frames)
{
	struct search search = { 0 };
	bool is_whole = note_paths(&search, profile, frames) && find_pairs(&search) &&
			keep_moves(moves, &search);

	table_clear(&search.paths);
	vector_free(&search.lone);
	vector_free(&search.pairs);
	vector_free(&search.anchors);
	return is_whole ? NULL : error_oom();
}

static const char *follow(const struct moves *moves, const char *path)
{
	const char *const *after = table_find(&moves->new_paths, path, strlen(path));

	return after ? *after : path;
}

void moves_apply_to(const struct moves *moves, struct frame *frame)
{
	frame->file = follow(moves, frame->file);
}

void moves_apply(const struct moves *moves, const struct profile *profile,
		 struct profile_frames *frames)
{
	for (uint32_t id = 1; id <= pool_count(&profile->mappings); id++)
		frames->modules[id].path = follow(moves, frames->modules[id].path);
	vector_for_each(frame, &frames->all)
		moves_apply_to(moves, frame);
}

void moves_clear(struct moves *moves)
{
	table_clear(&moves->new_paths);
}
