#pragma once

/* What differs between architectures in HotSpot's generated code. Each implements this header in a
 * folder of its own. */

#include "native/arch.h"
#include "process/memory.h"

#define NOT_A_REGISTER UINT8_MAX

/* An interpreted frame, in words below its frame pointer. */
#define CALLER_SP_SLOT 1
#define METHOD_SLOT 3

struct interpreter_facts {
	uint8_t pool_cache_slot;
	uint8_t bytecode_slot; /* as of its latest call; the last of the slots to be filled */
	uint8_t bytecode_register;
	uint8_t caller_sp_register; /* as a method is entered */
};

struct interpreter_facts machine_interpreter_facts(uint32_t version);

/* A part of an instruction, as far as it can matter to a frame. */
struct move {
	enum {
		MOVE_SUM,   /* value = base + offset */
		MOVE_LOAD,  /* value = the word there */
		MOVE_STORE, /* the word there = value */
	} kind;
	uint8_t value; /* these two are registers */
	uint8_t base;
	int32_t offset;
};

struct machine_step {
	enum {
		FLOW_NEXT,
		FLOW_BRANCH,
		FLOW_CALL,
		FLOW_JUMP, /* also a return or a trap, which have no target */
	} flow;
	uint8_t length;
	uint8_t move_count;
	struct move moves[3];
	uint32_t spoiled; /* a bit for each register that is unknown afterwards */
	uint64_t target;  /* 0 unless the instruction states it */
};

static inline void machine_step_add(struct machine_step *step, struct move move)
{
	step->moves[step->move_count++] = move;
}

/* `bytes` are the code from `address` on. After false only the step's length is set. */
bool machine_decode(const uint8_t *bytes, size_t size, uint64_t address, struct machine_step *step);
