#include "stack/merge.h"

/* The kernel's depth, a gap in each of the user layers, the end, unread code and a host. */
#define MAX_MARKERS 6

struct merging {
	struct merger *merger;
	struct sites *sites;
	const struct layers *layers;
	const struct managed_stack *managed;
	layer_set wanted;
	struct placement placement;
	size_t next_native;
	size_t next_call;
	size_t next_managed;
	bool lacks_code;
};

static void add(const struct merging *merging, site_id site)
{
	site_list *stack = &merging->merger->stack;

	stack->items[stack->count++] = site;
}

static void add_marker(const struct merging *merging, enum cause cause)
{
	if (!cause || !(marker_layers(cause) & merging->wanted))
		return;
	add(merging, cause);
	merging->merger->causes |= 1U << cause;
}

static const char *kernel_name(const struct merging *merging, uint64_t address)
{
	return sites_get(merging->sites, sites_kernel(merging->sites, address))->frames->name;
}

/* The last call is the interrupted function's own only if it went there, and from elsewhere. */
static void add_unsaved_caller(const struct merging *merging)
{
	const struct sample *sample = merging->layers->sample;
	struct kernel_call call = sample->head->last_kernel_call;
	uint64_t pc = sample->kernel_addresses[0];
	uint64_t link = pc + call.return_address;

	if (!call.return_address || call.target > 0 ||
	    (sample->head->kernel_count > 1 && sample->kernel_addresses[1] == link))
		return;

	const char *function = kernel_name(merging, pc);
	if (!equals(function, marker_frame(MARKER_UNKNOWN)->name) &&
	    equals(function, kernel_name(merging, pc + call.target)) &&
	    !equals(function, kernel_name(merging, link - 1)))
		add(merging, sites_kernel(merging->sites, link - 1));
}

static void add_kernel(const struct merging *merging)
{
	const struct sample *sample = merging->layers->sample;
	size_t count = sample->head->kernel_count;
	bool was_interrupted = true;

	/* A return address may lie past the end of its function. That of an interrupted function
	 * may be its very first. */
	for (size_t i = 0; i < count; i++) {
		site_id site = sites_kernel(merging->sites,
					    sample->kernel_addresses[i] - !was_interrupted);

		add(merging, site);
		if (i == 0)
			add_unsaved_caller(merging);
		was_interrupted = starts_with(sites_get(merging->sites, site)->frames->name,
					      KERNEL_INTERRUPT_ENTRY_PREFIX);
	}
	if (count == MAX_WALKED_FRAMES)
		add_marker(merging, CAUSE_KERNEL_DEPTH);
}

static bool is_collector(const struct merging *merging, size_t index)
{
	return index < merging->placement.native_count &&
	       sites_get(merging->sites, merging->placement.native_sites[index])->role ==
		       CODE_COLLECTOR;
}

/* A frame of a runtime's code is shown as the calls that it executes. */
static void add_native(struct merging *merging, size_t index)
{
	size_t end = merging->next_call + merging->placement.natives[index].call_count;
	bool is_shown = false;

	for (; merging->next_call < end; merging->next_call++) {
		const struct runtime_call *call =
			&merging->layers->calls->items[merging->next_call];

		if (merging->wanted & (call->is_stub ? LAYER_NATIVE : LAYER_MANAGED)) {
			add(merging, sites_managed(merging->sites, call->describe, call->context,
						   &call->frame));
			is_shown = true;
		}
	}
	if (!is_shown && (merging->wanted & LAYER_NATIVE))
		add(merging, merging->placement.native_sites[index]);
}

static void add_natives_until(struct merging *merging, size_t end)
{
	bool looks_for_collector =
		merging->managed->may_be_collecting && (merging->wanted & LAYER_MANAGED);

	for (; merging->next_native < end; merging->next_native++) {
		size_t index = merging->next_native;

		add_native(merging, index);
		if (looks_for_collector && is_collector(merging, index) &&
		    !is_collector(merging, index + 1))
			add(merging, MARKER_GC);
	}
}

static void add_managed_until(struct merging *merging, size_t end)
{
	const struct managed_stack *managed = merging->managed;

	for (; merging->next_managed < end; merging->next_managed++) {
		const struct managed_frame *frame = &managed->frames[merging->next_managed];

		add(merging,
		    sites_managed(merging->sites, managed->describe, managed->context, frame));
		merging->lacks_code |= !frame->code_id;
	}
}

static void add_remaining_natives(struct merging *merging)
{
	add_natives_until(merging, merging->placement.native_count);
	add_marker(merging, merging->placement.native_cause);
}

/* The whole managed stack stays. The marker stands where the native frames would have been. */
static void add_unplaced_runs(struct merging *merging)
{
	const struct placement *placement = &merging->placement;
	enum cause gap = placement->native_cause;

	if (!gap)
		gap = placement->has_extents ? CAUSE_PYTHON_ORDER : CAUSE_FRAME_POINTERS;
	add_natives_until(merging,
			  placement_next_evaluator(placement, placement_first_free(placement)));
	add_marker(merging, gap);
	add_managed_until(merging, merging->managed->count);
	add_marker(merging, merging->managed->cause);
}

/* Adds the frames up to `end`, which no call of the evaluator runs. Their place is before the
 * native frame `limit`. False if it is unknown, as that of a compiled function's frame is. */
static bool add_linked_frames(struct merging *merging, size_t end, size_t limit)
{
	size_t holder;

	if (merging->next_managed == end)
		return true;
	for (size_t i = merging->next_managed; i < end; i++) {
		if (merging->managed->frames[i].origin != ORIGIN_THROWER)
			return false;
	}
	if (!placement_find_thrower(&merging->placement, limit, &holder))
		return false;
	add_natives_until(merging, holder);
	add_managed_until(merging, end);
	return true;
}

/* False if managed frames are left that have no known place. */
static bool add_placed_frames(struct merging *merging)
{
	struct placement *placement = &merging->placement;
	size_t solved_count = placement->placed_count;

	for (placement->placed_count = 0; placement->placed_count < solved_count;
	     placement->placed_count++) {
		const struct managed_run *run = &placement->runs[placement->placed_count];

		if (!add_linked_frames(merging, run->start, run->holder))
			return false;
		add_natives_until(merging, run->holder);
		add_managed_until(merging, run->end);
	}
	if (solved_count < placement->run_count)
		return false;

	/* The innermost native frame may be an evaluator that has no frame yet. */
	size_t limit = placement_next_evaluator(placement, placement_first_free(placement) + 1);
	if (limit == placement->native_count && placement->native_cause)
		return merging->next_managed == merging->managed->count;
	return add_linked_frames(merging, merging->managed->count, limit);
}

/* An evaluator further out than every managed frame runs frames that were not found. */
static void add_outer_natives(struct merging *merging)
{
	const struct placement *placement = &merging->placement;
	size_t evaluator = placement_next_evaluator(
		placement, MAX(placement_first_free(placement), merging->next_native));
	enum cause cause = merging->managed->cause;

	/* A chain of frames that breaks off does so at the caller of its last. */
	if (cause == CAUSE_PYTHON_MISSING)
		evaluator = merging->next_native;
	/* A thread's first call of the evaluator may have no frame to show yet. */
	if (!cause && !placement->run_count && merging->managed->knows_thread)
		evaluator = placement_next_evaluator(placement, evaluator + 1);
	if (cause || evaluator < placement->native_count) {
		add_natives_until(merging, evaluator);
		add_marker(merging, cause ?: CAUSE_PYTHON_MISSING);
	}
	add_remaining_natives(merging);
}

static void add_user_layers(struct merging *merging)
{
	const struct managed_stack *managed = merging->managed;

	placement_solve(&merging->placement);

	bool is_placed = add_placed_frames(merging);
	if (!is_placed)
		add_unplaced_runs(merging);
	else if (managed->cause == CAUSE_PYTHON_DEPTH)
		add_marker(merging, CAUSE_PYTHON_DEPTH);
	else
		add_outer_natives(merging);

	/* BPF cannot wait for a page that is swapped out, or that the kernel is moving. */
	if (merging->lacks_code && managed->cause != CAUSE_PYTHON_UNREADABLE)
		add_marker(merging, CAUSE_PYTHON_UNREADABLE);
	/* Only native frames that go on to the thread's start could show that there is no host. */
	if (managed->may_have_host && !managed->cause &&
	    (!is_placed || merging->placement.native_cause) &&
	    !(merging->merger->causes & 1U << CAUSE_PYTHON_MISSING))
		add_marker(merging, CAUSE_PYTHON_MISSING);
}

static void split_into_runs(struct merger *merger, const struct managed_stack *managed)
{
	uint32_t count = managed->count;

	merger->runs.count = 0;
	for (uint32_t i = 0, start = 0; i < count; i++) {
		uint64_t anchor = managed->frames[i].anchor;

		if (managed->frames[i].origin != ORIGIN_EVALUATOR) {
			start = i + 1;
		} else if (anchor || i + 1 == count) {
			merger->runs.items[merger->runs.count++] = (struct managed_run){
				.start = start, .end = i + 1, .anchor = anchor
			};
			start = i + 1;
		}
	}
}

static bool prepare(struct merger *merger, struct sites *sites, const struct layers *layers,
		    layer_set wanted)
{
	const struct sample_record *head = layers->sample->head;
	size_t native_count = layers->natives->count;
	/* Each native frame may bring a [gc] with it, and the kernel's leaf its caller. */
	size_t most = head->kernel_count + 1 + 2 * native_count + layers->managed.count +
		      (layers->calls ? layers->calls->count : 0) + MAX_MARKERS;

	if (!vector_reserve(&merger->stack, most) ||
	    !vector_reserve(&merger->native_sites, native_count) ||
	    !vector_reserve(&merger->runs, layers->managed.count))
		return false;
	merger->stack.count = 0;
	merger->causes = 0;
	for (size_t i = 0; i < native_count; i++) {
		const struct native_frame *frame = &layers->natives->items[i];

		/* A site for each address of compiled code would fill the tables, and never be
		 * shown. */
		merger->native_sites.items[i] =
			frame->call_count && (wanted & LAYER_MANAGED)
				? MARKER_UNKNOWN_NATIVE
				: sites_native(sites, frame->place.module, frame->place.address);
	}
	split_into_runs(merger, &layers->managed);
	return true;
}

bool merger_merge(struct merger *merger, struct sites *sites, const struct layers *layers,
		  layer_set wanted)
{
	if (!prepare(merger, sites, layers, wanted))
		return false;

	struct merging merging = {
		.merger = merger,
		.sites = sites,
		.layers = layers,
		.managed = &layers->managed,
		.wanted = wanted,
		.placement = {
			.sites = sites,
			.natives = layers->natives->items,
			.native_sites = merger->native_sites.items,
			.native_count = layers->natives->count,
			.native_cause = layers->native_cause,
			.has_extents = layers->natives_have_extents,
			.has_anchors = !layers->managed.lacks_anchors,
			.managed_is_whole = layers->managed.is_whole,
			.may_have_host = layers->managed.may_have_host,
			.runs = merger->runs.items,
			.run_count = merger->runs.count,
		},
	};

	if (wanted & LAYER_NATIVE)
		add_kernel(&merging);
	if (wanted & LAYER_MANAGED)
		add_user_layers(&merging);
	else
		add_remaining_natives(&merging);
	if (!merger->stack.count)
		add(&merging, MARKER_UNKNOWN_NATIVE);
	return true;
}

void merger_clear(struct merger *merger)
{
	vector_free(&merger->stack);
	vector_free(&merger->native_sites);
	vector_free(&merger->runs);
}
