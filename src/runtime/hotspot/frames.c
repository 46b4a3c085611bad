#include "runtime/hotspot/frames.h"

#include "runtime/hotspot/jvm.h"
#include "runtime/hotspot/scopes.h"

#define CALL_STUB_NAME "call_stub"
#define OWN_STUB_NAME "to_interpreter_stub"
#define MAX_STUB_NAMES 1024
#define FIRST_JDK_WITH_VIRTUAL_THREADS 19

/* One frame, while it is accounted for. */
struct question {
	struct jvm *jvm;
	struct runtime_walk *walk;
	const struct unruled_frame *frame;
	struct frame_account *account;
	enum callee callee;
	uint64_t pc;
};

bool hotspot_is_trampoline(const char *function)
{
	static const char *const prefixes[] = { CALL_STUB_NAME, OWN_STUB_NAME, "Interpreter",
						"I2C/C2I adapters", "MethodHandles adapters" };

	return find_prefix(function, prefixes, ARRAY_SIZE(prefixes));
}

static bool describe_method(const void *context, const struct managed_frame *raw,
			    struct frame *frame)
{
	*frame = java_method_frame(context, raw->position);
	if (raw->position == INDEX_UNKNOWN)
		frame->line = 0;
	return true;
}

static bool describe_stub(const void *context, const struct managed_frame *raw, struct frame *frame)
{
	(void)raw;
	*frame = runtime_stub_frame(context, hotspot_is_trampoline(context));
	return true;
}

static void add_call(const struct question *question, struct runtime_call call)
{
	if (!vector_push(question->walk->calls, call))
		question->account->cause = CAUSE_JAVA_UNREADABLE;
}

/* `copy` is NULL for a method that is not known. */
static void add_method(const struct question *question, const struct method_copy *copy,
		       int32_t index)
{
	add_call(question,
		 (struct runtime_call){
			 .frame = { .code_id = copy ? copy->code_id : 0, .position = index },
			 .describe = describe_method,
			 .context = copy ? &copy->method : NULL,
		 });
}

static void add_stub(const struct question *question, const char *name)
{
	struct jvm *jvm = question->jvm;
	size_t size = strlen(name);
	uint64_t *code_id = table_count(&jvm->stub_names) < MAX_STUB_NAMES
				    ? table_ensure(&jvm->stub_names, name, size, sizeof(*code_id))
				    : table_find(&jvm->stub_names, name, size);

	if (!code_id)
		return;
	*code_id = *code_id ?: runtime_host_new_code_id(question->walk->host);
	add_call(question, (struct runtime_call){ .frame.code_id = *code_id,
						  .describe = describe_stub,
						  .context = table_key(code_id),
						  .is_stub = true });
}

static const struct method_copy *method_at(const struct question *question, uint64_t address)
{
	return copies_method_at(&question->jvm->copies, &question->jvm->vm, question->walk,
				address);
}

static const struct code_blob *blob_at(const struct question *question, bool needs_sweep)
{
	const struct blob_copy *copy =
		copies_blob_at(&question->jvm->copies, &question->jvm->vm, question->walk,
			       question->pc - question->frame->is_return, needs_sweep);

	return copy ? &copy->blob : NULL;
}

static void leave(const struct question *question, struct recovery sp, struct recovery pc,
		  struct recovery fp)
{
	question->account->rule = unwind_rule_of(sp, pc, fp);
	question->account->rule.kind = RULE_STATED;
}

static void leave_by_size(const struct question *question, uint32_t bytes)
{
	leave(question, recover_sum(REGISTER_SP, (int32_t)bytes), recover_at(BASE_CFA, -WORD_BYTES),
	      recover_at(BASE_CFA, -2 * WORD_BYTES));
}

static bool leave_by_shape(const struct question *question, const struct frame_shape *shape)
{
	if (!shape || shape->pc.kind == RECOVER_UNDEFINED)
		return false;

	/* An adapter that the interpreter calls has no use for it. */
	bool lacks_sp = shape->sp.kind == RECOVER_UNDEFINED;
	if (lacks_sp)
		question->jvm->callee = CALLEE_WITHOUT_SP;
	leave(question, lacks_sp ? recover_sum(REGISTER_SP, CALL_PUSH_BYTES) : shape->sp, shape->pc,
	      shape->fp);
	return true;
}

static bool leave_as_entered(const struct question *question)
{
	struct interpreter_facts facts = machine_interpreter_facts(question->jvm->vm.version);
	struct tracking at_entry = tracking_at_entry();
	struct frame_shape shape = tracking_shape(&at_entry, &facts);

	return !question->frame->is_return && leave_by_shape(question, &shape);
}

static bool read_slot(const struct question *question, int slot, uint64_t *value)
{
	enum cause cause =
		stack_copy_read(question->frame->stack,
				fp_of(question->frame) - (uint64_t)slot * WORD_BYTES, value);

	question->account->cause = question->account->cause ?: cause;
	return !cause;
}

/* The register is up to date unless the frame has called Java code, or is about to. A native method
 * has no bytecodes. */
static bool find_index(const struct question *question, const struct interpreter_facts *facts,
		       const struct method_identity *method, int32_t *index)
{
	uint64_t bytecode;

	*index = INDEX_UNKNOWN;
	if (!method->code_size)
		return true;
	if ((frame_state_get(question->frame->state, facts->bytecode_register, &bytecode) ||
	     bytecode - method->code >= method->code_size) &&
	    !read_slot(question, facts->bytecode_slot, &bytecode))
		return false;
	*index = (int32_t)(bytecode - method->code);
	return bytecode - method->code < method->code_size;
}

static bool account_for_interpreted(const struct question *question)
{
	struct interpreter_facts facts = machine_interpreter_facts(question->jvm->vm.version);
	uint64_t method, pool_cache;
	int32_t index = INDEX_UNKNOWN;

	if (question->frame->state->lost[REGISTER_FP] ||
	    fp_of(question->frame) < sp_of(question->frame) ||
	    !read_slot(question, METHOD_SLOT, &method) ||
	    !read_slot(question, facts.pool_cache_slot, &pool_cache))
		return false;

	/* The frame is whole whatever has become of its method, so the walk goes on. */
	const struct method_copy *copy = method_at(question, method);
	if (copy && (copy->method.identity.pool_cache != pool_cache ||
		     !find_index(question, &facts, &copy->method.identity, &index)))
		copy = NULL;
	add_method(question, copy, index);
	leave(question, recover_at(REGISTER_FP, -CALLER_SP_SLOT * WORD_BYTES),
	      recover_at(REGISTER_FP, WORD_BYTES), recover_at(REGISTER_FP, 0));
	question->jvm->callee = CALLEE_JAVA;
	return true;
}

static bool account_for_interpreter(const struct question *question, const struct code_blob *blob)
{
	const struct frame_shape *shape =
		swept_shape_at(&blob->swept, (uint32_t)(question->pc - blob->start));

	if (shape && shape->is_interpreted)
		return account_for_interpreted(question);
	add_stub(question, blob->name);
	return question->callee == CALLEE_OTHER && leave_by_shape(question, shape);
}

static void add_chain(const struct question *question, const struct scope_chain *chain)
{
	for (size_t i = 0; i < chain->count; i++)
		add_method(question, method_at(question, chain->calls[i].method),
			   chain->calls[i].index);
	question->jvm->callee = CALLEE_JAVA;
}

static bool undo_deoptimization(struct question *question, const struct code_blob *blob)
{
	uint64_t offset = question->pc - blob->start;

	if (!question->frame->is_return ||
	    (offset != blob->deoptimizers[0] && offset != blob->deoptimizers[1]))
		return true;
	return !stack_copy_read(question->frame->stack, sp_of(question->frame) + blob->original_pc,
				&question->pc) &&
	       question->pc - blob->start <= blob->stubs;
}

/* The thread was interrupted here, or has called a function that cannot look at the stack. */
static bool account_between_points(const struct question *question, const struct code_blob *blob)
{
	uint32_t offset = (uint32_t)(question->pc - blob->start);
	bool is_return = question->frame->is_return;
	struct scope_chain chain;

	if (offset >= blob->stubs + is_return && offset < blob->handler) {
		add_stub(question, OWN_STUB_NAME);
		return leave_as_entered(question);
	}
	if (offset >= blob->stubs + is_return) {
		if (!is_return || question->callee == CALLEE_JAVA)
			return false;
		leave_by_size(question, blob->frame_bytes);
	} else if ((is_return && !swept_is_return(&blob->swept, offset)) ||
		   (question->callee == CALLEE_JAVA && blob->points.count)) {
		return false;
	}
	scopes_between_points(blob, &question->jvm->vm, offset, &chain);
	add_chain(question, &chain);
	return offset >= blob->stubs + is_return ||
	       leave_by_shape(question, swept_shape_at(&blob->swept, offset - is_return));
}

static bool account_for_compiled(struct question *question, const struct code_blob *blob)
{
	struct scope_chain chain;

	if (!undo_deoptimization(question, blob))
		return false;
	if (question->frame->is_return && blob->frame_bytes &&
	    scopes_at_point(blob, &question->jvm->vm, (uint32_t)(question->pc - blob->start),
			    &chain)) {
		add_chain(question, &chain);
		leave_by_size(question, blob->frame_bytes);
		return true;
	}
	blob = blob->is_swept ? blob : blob_at(question, true);
	return blob && blob->kind == BLOB_METHOD && account_between_points(question, blob);
}

/* Its stated size holds only at its first call, where the frame pointer, if it keeps one, agrees.
 */
static bool leave_diversion(const struct question *question, const struct code_blob *blob)
{
	const struct unruled_frame *frame = question->frame;
	bool keeps_frame_pointer = blob->frame_bytes > 2 * WORD_BYTES;

	if (!frame->is_return || !blob->frame_bytes ||
	    (keeps_frame_pointer &&
	     fp_of(frame) != sp_of(frame) + blob->frame_bytes - 2 * WORD_BYTES))
		return false;
	leave_by_size(question, blob->frame_bytes);
	return true;
}

static const char *stub_name(const struct code_blob *blob, uint32_t offset)
{
	vector_for_each(routine, &blob->routines) {
		if (offset >= routine->start && offset < routine->end)
			return routine->name;
	}
	return blob->name;
}

static bool account_for_stub(const struct question *question, const struct code_blob *blob)
{
	bool is_return = question->frame->is_return;
	uint32_t offset = (uint32_t)(question->pc - blob->start);

	/* The JVM thaws a virtual thread's frames a few at a time, each lot below a barrier. */
	if (blob->kind == BLOB_ROUTINES && question->callee == CALLEE_JAVA) {
		if (question->jvm->vm.version >= FIRST_JDK_WITH_VIRTUAL_THREADS)
			question->account->cause = CAUSE_VIRTUAL_THREAD;
		return false;
	}
	add_stub(question, stub_name(blob, offset - is_return));
	if (blob->kind == BLOB_DISPATCH)
		return leave_as_entered(question);
	if (blob->kind == BLOB_DIVERSION)
		return leave_diversion(question, blob);

	bool is_left = (!is_return || swept_is_return(&blob->swept, offset)) &&
		       leave_by_shape(question, swept_shape_at(&blob->swept, offset - is_return));
	/* Routines are plain functions, which the unwinder can follow to their exits. */
	return is_left || blob->kind == BLOB_ROUTINES;
}

static bool answer(struct question *question)
{
	bool is_return = question->frame->is_return;

	if (is_return && question->pc == question->jvm->vm.call_stub_return) {
		add_stub(question, CALL_STUB_NAME);
		question->account->rule = unwind_rule_by_record();
		question->account->rule.kind = RULE_STATED;
		return true;
	}

	const struct code_blob *blob = blob_at(question, !is_return);
	if (blob && blob->kind == BLOB_INTERPRETER)
		return account_for_interpreter(question, blob);
	if (!blob || question->callee == CALLEE_WITHOUT_SP)
		return false;
	return blob->kind == BLOB_METHOD ? account_for_compiled(question, blob)
					 : account_for_stub(question, blob);
}

bool hotspot_account_for(struct runtime_walk *walk, const struct unruled_frame *frame,
			 struct frame_account *account)
{
	struct jvm *jvm = jvm_of(walk->process);
	const struct sample_record *sample = walk->sample->head;
	struct question question = { .jvm = jvm,
				     .walk = walk,
				     .frame = frame,
				     .account = account,
				     .callee = walk->depth && frame->is_return ? jvm->callee
									       : CALLEE_OTHER,
				     .pc = frame->state->values[REGISTER_PC] };
	size_t count_before = walk->calls->count;

	if (!walk->depth)
		copies_begin_sample(&jvm->copies, walk);
	jvm->callee = CALLEE_OTHER;
	if (!frame->place->image && jvm->vm.state == VM_STARTING && jvm->tried_at < sample->time)
		jvm_look(walk->host, walk->process, (pid_t)sample->tid);

	/* Java code returns only to the JVM's own. */
	bool is_own = jvm->vm.state == VM_READABLE && vm_heap_at(&jvm->vm, question.pc);
	if (!is_own && question.callee == CALLEE_OTHER)
		return false;
	if (!is_own || !answer(&question))
		account->cause = account->cause ?: CAUSE_JAVA_UNREADABLE;
	/* An address that failed the checks may be no caller's, and must not be shown as one. */
	if (account->cause && frame->is_return && walk->calls->count == count_before)
		add_method(&question, NULL, INDEX_UNKNOWN);
	return true;
}
