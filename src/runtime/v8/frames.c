#include "runtime/v8/frames.h"

#include "native/unwind/guess.h"
#include "runtime/v8/positions.h"
#include "runtime/v8/store.h"

/* From the frame pointer. A frame that runs no function has its type in the place of a context. */
#define CONTEXT_SLOT (-8)
#define FUNCTION_SLOT (-16)
#define MAX_FRAME_MARKER 128

struct visit {
	struct v8_store *store;
	struct runtime_walk *walk;
	const struct unruled_frame *frame;
	bool is_built_in;
};

static bool is_in_builtins(const struct v8_store *store, const struct unruled_frame *frame)
{
	const struct code_place *place = frame->place;
	const struct v8_build *build = &store->build;

	if (build->builtins_size)
		return place->address - build->builtins_start < build->builtins_size;

	const struct unwind_rule *rule =
		place->cfi ? cfi_rule_at(place->cfi, place->address + frame->is_return,
					 frame->is_return)
			   : NULL;
	return rule && (rule->kind == RULE_MISSING || rule->kind == RULE_INFERRED);
}

/* False for a slot that the frame has not got yet, or has given up. */
static bool read_slot(const struct unruled_frame *frame, int32_t offset, uint64_t *word)
{
	uint64_t slot = fp_of(frame) + (uint64_t)(int64_t)offset;

	return slot >= sp_of(frame) && !stack_copy_read(frame->stack, slot, word);
}

static const struct v8_frame *entry_at(const struct sample *sample, uint64_t fp)
{
	if (sample->head->v8.frame_count < V8_FIRST_FRAME)
		return NULL;

	struct {
		const struct v8_frame *items;
		size_t count;
	} frames = { sample->v8_frames + V8_FIRST_FRAME,
		     sample->head->v8.frame_count - V8_FIRST_FRAME };
	size_t inner = vector_count_while(entry, &frames, (int32_t)((uint32_t)fp - entry->fp) > 0);

	return inner < frames.count && frames.items[inner].fp == (uint32_t)fp ? &frames.items[inner]
									      : NULL;
}

static struct v8_place compiled_place(const struct visit *visit, const struct v8_frame *entry)
{
	const struct v8_frame *entries = visit->walk->sample->v8_frames;
	const struct v8_frame *witnesses[] = { entry, &entries[V8_ENTRY_CALLEE],
					       &entries[V8_ENTRY_RETURN] };
	struct v8_place place = { .function_id = entry->function_id,
				  .shared = entry->shared,
				  .thread = visit->walk->sample->head->tid,
				  .is_return = visit->frame->is_return,
				  .pc = visit->frame->state->values[REGISTER_PC] };

	for (size_t i = 0; i < ARRAY_SIZE(witnesses) && !place.code_digest; i++)
		place.code_digest =
			witnesses[i]->pc == (uint32_t)place.pc ? witnesses[i]->code_digest : 0;
	return place;
}

static void add_unknown(const struct visit *visit)
{
	v8_store_add_function(visit->store, visit->walk, 0);
}

/* The interpreter keeps the offset in a register, and stores it in the frame only before a call.
 * Its handlers have no frames, so the register is at hand while the frame pointer is. */
static int64_t live_bytecode_offset(const struct visit *visit, uint64_t bytecode, int64_t stored)
{
	const struct v8_code_layout *layout = &visit->store->build.code;
	const __u64 *registers = visit->walk->sample->head->registers;
	uint64_t live = registers[layout->bytecode_offset_register];

	return visit->walk->depth <= 1 && !visit->walk->calls->count &&
			       registers[layout->bytecode_register] == bytecode &&
			       live - (uint64_t)(layout->bytecode_start - 1) < INT32_MAX / 2
		       ? (int64_t)live
		       : stored;
}

static void add_at_bytecode(const struct visit *visit, const struct v8_frame *entry, int64_t offset)
{
	struct v8_place place = { .function_id = entry->function_id,
				  .shared = entry->shared,
				  .thread = visit->walk->sample->head->tid,
				  .bytecode_offset = (int32_t)offset };

	if (v8_store_add_calls(visit->store, visit->walk, &place) != V8_FOUND)
		v8_store_add_function(visit->store, visit->walk, entry->function_id);
}

/* False unless the frame has the slots of an interpreted one. */
static bool read_bytecode_offset(const struct visit *visit, int64_t *offset)
{
	const struct v8_code_layout *layout = &visit->store->build.code;
	uint64_t bytecode, stored;

	if (!read_slot(visit->frame, layout->frame_bytecode_offset, &stored) || (uint32_t)stored ||
	    !read_slot(visit->frame, layout->frame_bytecode, &bytecode) || !v8_is_object(bytecode))
		return false;
	/* V8 counts from the tagged address of the array. */
	*offset = live_bytecode_offset(visit, bytecode, v8_small_integer(stored)) -
		  (layout->bytecode_start - 1);
	return *offset >= V8_FUNCTION_ENTRY;
}

/* Built-in code in a function's frame is the interpreter, unless it is making or leaving a frame.
 */
static void add_interpreted(const struct visit *visit, const struct v8_frame *entry)
{
	int64_t offset;

	if (read_bytecode_offset(visit, &offset)) {
		add_at_bytecode(visit, entry, offset);
		return;
	}
	/* The deoptimiser works in an optimised frame, which may have inlined calls. */
	if (visit->frame->is_return)
		add_unknown(visit);
	v8_store_add_function(visit->store, visit->walk, entry->function_id);
}

/* False if the code is not known to be that function's. */
static bool add_generated(const struct visit *visit, const struct v8_frame *entry)
{
	struct v8_place place = compiled_place(visit, entry);
	enum v8_outcome outcome = v8_store_add_calls(visit->store, visit->walk, &place);
	int64_t offset;

	/* V8 can also run a copy of the interpreter. */
	if (outcome != V8_OTHER_CODE || !read_bytecode_offset(visit, &offset))
		return outcome == V8_FOUND;
	add_at_bytecode(visit, entry, offset);
	return true;
}

static void add_compiled(const struct visit *visit, const struct v8_frame *entry)
{
	if (add_generated(visit, entry))
		return;
	/* This stands for any calls that were inlined there. */
	add_unknown(visit);
	v8_store_add_function(visit->store, visit->walk, entry->function_id);
}

static enum v8_outcome add_without_frame(const struct visit *visit, enum v8_framing framing)
{
	struct v8_place place =
		compiled_place(visit, &visit->walk->sample->v8_frames[V8_ENTRY_CALLEE]);

	place.framing = framing;
	return v8_store_add_calls(visit->store, visit->walk, &place);
}

/* The first entries are of the thread's registers, and not of those that a signal interrupted. */
static bool has_callee_entry(const struct visit *visit)
{
	return !visit->walk->depth && visit->walk->sample->head->v8.frame_count;
}

/* Code at its very start or end. */
static void add_frameless(const struct visit *visit)
{
	if (!visit->is_built_in && has_callee_entry(visit) &&
	    add_without_frame(visit, V8_WITHOUT_FRAME) == V8_CHANGED)
		add_unknown(visit);
}

static void add_callee(const struct visit *visit)
{
	const struct v8_frame *entry = &visit->walk->sample->v8_frames[V8_ENTRY_CALLEE];

	add_at_bytecode(visit, entry, V8_FUNCTION_ENTRY);
}

/* For code that owns the frame at the frame pointer. */
static enum cause add_framed(const struct visit *visit)
{
	const struct sample *sample = visit->walk->sample;
	uint64_t context, function;
	int64_t offset;

	if (!read_slot(visit->frame, CONTEXT_SLOT, &context) ||
	    (v8_is_object(context) && !read_slot(visit->frame, FUNCTION_SLOT, &function))) {
		add_frameless(visit);
		return CAUSE_NONE;
	}
	if (!v8_is_object(context))
		return CAUSE_NONE;

	const struct v8_frame *entry = entry_at(sample, fp_of(visit->frame));
	if (!entry && sample->head->v8.is_cut)
		return CAUSE_JAVASCRIPT_UNREADABLE;
	/* Some built-in functions have a context but no closure. */
	if (!entry && (!visit->is_built_in || read_bytecode_offset(visit, &offset)))
		add_unknown(visit);
	else if (entry && entry->function_id && visit->is_built_in)
		add_interpreted(visit, entry);
	else if (entry && entry->function_id)
		add_compiled(visit, entry);
	return CAUSE_NONE;
}

/* Other compilers in the process make frames of their own. */
static bool has_frame_of_v8(const struct unruled_frame *frame)
{
	uint64_t context;

	return !frame->state->lost[REGISTER_FP] && read_slot(frame, CONTEXT_SLOT, &context) &&
	       (v8_is_object(context) ||
		(context && context < MAX_FRAME_MARKER && context % 2 == 0));
}

static struct unwind_rule rule_by_frame_pointer(void)
{
	struct unwind_rule rule = unwind_rule_by_record();

	rule.kind = RULE_STATED;
	return rule;
}

static struct unwind_rule rule_without_frame(void)
{
	return unwind_rule_of(recover_sum(REGISTER_SP, WORD_BYTES),
			      recover_at(BASE_CFA, -WORD_BYTES), recover_sum(REGISTER_FP, 0));
}

/* An interpreted frame holds no return addresses, so one on top of it is that of its callee. */
static bool is_called_by_interpreter(const struct visit *visit)
{
	const struct v8_frame *entry = entry_at(visit->walk->sample, fp_of(visit->frame));
	int64_t offset;

	return entry && entry->function_id && read_bytecode_offset(visit, &offset) &&
	       unruled_frame_may_hold_return(visit->frame, sp_of(visit->frame));
}

static bool uses_frame_pointer(const struct unruled_frame *frame)
{
	const struct live_rule *live = unruled_frame_live_rule(frame);
	uint64_t value;

	return (!live->may_precede_frame &&
		unruled_frame_evaluate(frame, live->frame_pointer, &value) &&
		value == fp_of(frame)) ||
	       (live->by_entry.kind == RULE_INFERRED &&
		unruled_frame_evaluate(frame, live->by_entry.cfa, &value) &&
		value == fp_of(frame) + 2 * WORD_BYTES);
}

/* Its code calls no other generated code, so generated code in its frame is that code. */
static bool is_in_regular_expression(const struct visit *visit)
{
	uint64_t marker;

	return read_slot(visit->frame, CONTEXT_SLOT, &marker) &&
	       marker == (uint64_t)visit->store->build.code.regexp_marker;
}

/* Where the instructions ahead leave it open whether the code has a frame, what V8 says of the code
 * can settle it. */
static bool settle_frame(const struct visit *visit, struct unwind_rule *rule)
{
	const struct unruled_frame *frame = visit->frame;
	const struct v8_frame *entry = entry_at(visit->walk->sample, fp_of(frame));
	int64_t offset;

	/* A baseline frame holds no return addresses, not even old ones. */
	if (!visit->is_built_in && has_callee_entry(visit) &&
	    unruled_frame_may_hold_return(frame, sp_of(frame)) &&
	    add_without_frame(visit, V8_BEFORE_BASELINE_FRAME) == V8_FOUND) {
		*rule = rule_without_frame();
		return true;
	}
	if (!has_frame_of_v8(frame))
		return false;
	*rule = rule_by_frame_pointer();
	/* Built-in code works in a frame that is not its own only if that is a function's. */
	if (!entry || !entry->function_id)
		return visit->is_built_in ? uses_frame_pointer(frame) && !add_framed(visit)
					  : is_in_regular_expression(visit);
	if (!visit->is_built_in)
		return add_generated(visit, entry);
	/* Built-in code without a frame makes no calls, so nothing lies between the two. */
	if (!read_bytecode_offset(visit, &offset))
		return false;
	add_at_bytecode(visit, entry, offset);
	return true;
}

/* Code that was interrupted may be without a frame, which only its instructions tell. */
static void account_for_interrupted(const struct visit *visit, struct frame_account *account)
{
	const struct unruled_frame *frame = visit->frame;
	bool is_loose;
	uint64_t cfa;

	if (visit->is_built_in && has_callee_entry(visit) &&
	    v8_prologue_rule(&visit->store->build.prologue, frame->place->address, &account->rule))
		add_callee(visit);
	else if (visit->is_built_in && is_called_by_interpreter(visit))
		account->rule = rule_without_frame();
	else if (!unwind_find_rule(frame, &account->rule, &is_loose) ||
		 !unruled_frame_evaluate(frame, account->rule.cfa, &cfa))
		account->cause =
			settle_frame(visit, &account->rule) ? CAUSE_NONE : CAUSE_NO_UNWIND_INFO;
	else if (cfa > fp_of(frame) && fp_of(frame) >= sp_of(frame))
		account->cause = add_framed(visit);
	else
		add_frameless(visit);
}

bool v8_account_for(struct runtime_walk *walk, const struct unruled_frame *frame,
		    struct frame_account *account)
{
	const struct module *module = frame->place->module;
	struct visit visit = { v8_store_of(walk->process), walk, frame, false };

	if (!visit.store)
		return false;
	if (!walk->depth) {
		v8_store_limit(walk->host, walk->process);
		visit.store->failures = 0;
	}
	if (!module)
		return false;
	visit.is_built_in =
		module->serial == visit.store->module && is_in_builtins(visit.store, frame);
	if (!visit.is_built_in && !module->is_generated)
		return false;
	if (!frame->is_return) {
		account_for_interrupted(&visit, account);
		return true;
	}
	if (!has_frame_of_v8(frame)) {
		/* The deoptimiser takes a frame off the stack before it puts others there. */
		account->cause = visit.is_built_in ? CAUSE_NO_UNWIND_INFO : CAUSE_NONE;
		return visit.is_built_in;
	}
	account->rule = rule_by_frame_pointer();
	account->cause = add_framed(&visit);
	return true;
}
