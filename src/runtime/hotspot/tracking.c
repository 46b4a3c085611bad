#include "runtime/hotspot/tracking.h"

#define MAX_OFFSET (1 << 24)

enum origin {
	UNKNOWN,
	RETURN_ADDRESS,
	CALLER_FP,
	CALLER_SP,
	OWN_FP,
	ENTRY_SP,
	FIRST_MADE_ORIGIN,
};

static const struct tracked_value return_address = { RETURN_ADDRESS, 0 };
static const struct tracked_value caller_fp = { CALLER_FP, 0 };
static const struct tracked_value caller_sp = { CALLER_SP, 0 };

static bool is_same(struct tracked_value left, struct tracked_value right)
{
	return left.origin == right.origin && left.offset == right.offset;
}

static struct tracked_value plus(struct tracked_value value, int32_t amount)
{
	int64_t sum = (int64_t)value.offset + amount;

	if (!value.origin || sum > MAX_OFFSET || sum < -MAX_OFFSET)
		return (struct tracked_value){ 0 };
	return (struct tracked_value){ value.origin, (int32_t)sum };
}

static struct tracking entered_with(enum origin sp)
{
	struct tracking tracking = { .registers[REGISTER_FP] = caller_fp,
				     .registers[REGISTER_SP] = { sp, -CALL_PUSH_BYTES } };

	for (size_t i = 0; i < REGISTER_PC; i++) {
		if (i == REGISTER_RETURN)
			tracking.registers[i] = return_address;
	}
	if (CALL_PUSH_BYTES)
		tracking.slots[0] =
			(struct tracked_slot){ tracking.registers[REGISTER_SP], return_address };
	return tracking;
}

struct tracking tracking_at_entry(void)
{
	return entered_with(CALLER_SP);
}

struct tracking tracking_at_interpreted_entry(const struct interpreter_facts *facts)
{
	struct tracking tracking = entered_with(ENTRY_SP);

	tracking.registers[facts->caller_sp_register] = caller_sp;
	return tracking;
}

struct tracking tracking_in_compiled_frame(uint32_t frame_bytes)
{
	if (frame_bytes < 2 * WORD_BYTES)
		return tracking_at_entry();
	return (struct tracking){
		.registers[REGISTER_SP] = plus(caller_sp, -(int32_t)frame_bytes),
		.slots = { { plus(caller_sp, -WORD_BYTES), return_address },
			   { plus(caller_sp, -2 * WORD_BYTES), caller_fp } },
	};
}

struct tracking tracking_in_interpreted_frame(void)
{
	return (struct tracking){
		.registers[REGISTER_FP] = { OWN_FP, 0 },
		.registers[REGISTER_SP] = { ENTRY_SP, 0 },
		.slots = { { { OWN_FP, WORD_BYTES }, return_address },
			   { { OWN_FP, 0 }, caller_fp },
			   { { OWN_FP, -CALLER_SP_SLOT * WORD_BYTES }, caller_sp } },
	};
}

static struct tracked_value load(const struct tracking *tracking, struct tracked_value place)
{
	for (size_t i = 0; place.origin && i < MAX_TRACKED_SLOTS; i++) {
		if (is_same(tracking->slots[i].place, place))
			return tracking->slots[i].value;
	}
	return (struct tracked_value){ 0 };
}

/* A slot that is overwritten keeps its meaning: that is how a stub changes where it returns to. */
static void store(struct tracking *tracking, struct tracked_value place, uint8_t source)
{
	struct tracked_value value = tracking->registers[source];
	bool matters = is_same(value, return_address) || is_same(value, caller_sp) ||
		       (source == REGISTER_FP && value.origin);

	if (!matters || !place.origin || load(tracking, place).origin)
		return;
	for (size_t i = 0; i < MAX_TRACKED_SLOTS; i++) {
		if (!tracking->slots[i].place.origin) {
			tracking->slots[i] = (struct tracked_slot){ place, value };
			return;
		}
	}
}

/* The stack pointer always has an origin, so that what is pushed can be found again. */
static void settle_sp(struct tracking *tracking, uint32_t origin)
{
	struct tracked_value *sp = &tracking->registers[REGISTER_SP];

	if (!sp->origin)
		*sp = (struct tracked_value){ origin, 0 };
	for (size_t i = 0; i < MAX_TRACKED_SLOTS; i++) {
		struct tracked_slot *slot = &tracking->slots[i];

		if (slot->place.origin == sp->origin && slot->place.offset < sp->offset)
			*slot = (struct tracked_slot){ 0 };
	}
}

void tracking_apply(struct tracking *tracking, const struct machine_step *step, uint32_t offset)
{
	for (const struct move *move = step->moves; move < step->moves + step->move_count; move++) {
		struct tracked_value sum = plus(tracking->registers[move->base], move->offset);

		if (move->kind == MOVE_STORE)
			store(tracking, sum, move->value);
		else
			tracking->registers[move->value] =
				move->kind == MOVE_SUM ? sum : load(tracking, sum);
	}
	for (uint32_t left = step->spoiled; left; left &= left - 1)
		tracking->registers[__builtin_ctz(left)] = (struct tracked_value){ 0 };
	settle_sp(tracking, FIRST_MADE_ORIGIN + 2 * offset);
}

static bool leads_to(const struct tracking *tracking, size_t number, struct tracked_value value,
		     enum recovery_kind kind, struct recovery *how)
{
	const struct tracked_value *held = &tracking->registers[number];

	if (held->origin != value.origin)
		return false;
	*how = (struct recovery){ kind, (uint8_t)number, 0, value.offset - held->offset };
	return true;
}

static bool is_in_slot(const struct tracking *tracking, size_t number, struct tracked_value value,
		       struct recovery *how)
{
	for (size_t i = 0; i < MAX_TRACKED_SLOTS; i++) {
		const struct tracked_slot *slot = &tracking->slots[i];

		if (is_same(slot->value, value) &&
		    leads_to(tracking, number, slot->place, RECOVER_AT_SUM, how))
			return true;
	}
	return false;
}

/* Only the two pointers are sure to be known in a frame that has called another, so they go first.
 */
static struct recovery find(const struct tracking *tracking, struct tracked_value value)
{
	struct recovery how = { .kind = RECOVER_UNDEFINED };

	if (is_in_slot(tracking, REGISTER_FP, value, &how) ||
	    is_in_slot(tracking, REGISTER_SP, value, &how) ||
	    leads_to(tracking, REGISTER_FP, value, RECOVER_SUM, &how) ||
	    leads_to(tracking, REGISTER_SP, value, RECOVER_SUM, &how))
		return how;
	for (size_t i = 0; i < REGISTER_PC; i++) {
		if (is_in_slot(tracking, i, value, &how) ||
		    leads_to(tracking, i, value, RECOVER_SUM, &how))
			break;
	}
	return how;
}

static int count_found(const struct tracking *tracking)
{
	return (find(tracking, return_address).kind != RECOVER_UNDEFINED) +
	       (find(tracking, caller_sp).kind != RECOVER_UNDEFINED) +
	       (find(tracking, caller_fp).kind != RECOVER_UNDEFINED);
}

void tracking_join(struct tracking *tracking, const struct tracking *other, uint32_t offset)
{
	/* The code that follows returns in one way, whichever way led to it. */
	int lead = count_found(tracking) - count_found(other);

	if (lead < 0)
		*tracking = *other;
	if (lead)
		return;
	for (size_t i = 0; i < REGISTER_PC; i++) {
		if (!is_same(tracking->registers[i], other->registers[i]))
			tracking->registers[i] = (struct tracked_value){ 0 };
	}
	for (size_t i = 0; i < MAX_TRACKED_SLOTS; i++) {
		struct tracked_slot *slot = &tracking->slots[i];

		if (!is_same(load(other, slot->place), slot->value))
			*slot = (struct tracked_slot){ 0 };
	}
	settle_sp(tracking, FIRST_MADE_ORIGIN + 2 * offset + 1);
}

struct frame_shape tracking_shape(const struct tracking *tracking,
				  const struct interpreter_facts *facts)
{
	struct tracked_value fp = tracking->registers[REGISTER_FP];
	struct tracked_value sp = tracking->registers[REGISTER_SP];
	bool is_short =
		sp.origin == fp.origin && sp.offset > fp.offset - facts->bytecode_slot * WORD_BYTES;

	return (struct frame_shape){
		.sp = find(tracking, caller_sp),
		.pc = find(tracking, return_address),
		.fp = find(tracking, caller_fp),
		.is_interpreted =
			!is_short &&
			is_same(load(tracking, plus(fp, WORD_BYTES)), return_address) &&
			is_same(load(tracking, plus(fp, -CALLER_SP_SLOT * WORD_BYTES)), caller_sp),
	};
}
