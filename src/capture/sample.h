#pragma once

/* Parsing the sample records and code records that the BPF programs put in the ring. */

#include "bpf/records.h"
#include "capture/stack_copy.h"

/* The parts of a sample record. It points into the record, so it lasts only as long. */
struct sample {
	const struct sample_record *head;
	const uint64_t *kernel_addresses;
	const uint64_t *user_addresses;
	const struct managed_frame *python_frames;
	struct stack_copy stack;
	const struct py_task *task;       /* only if `python.has_task` */
	const struct event_detail *event; /* NULL unless an event caused it */
	const struct v8_frame *v8_frames;
	const struct py_value *values; /* of labels; `python.value_count` of them */
	const uint32_t *roll;          /* thread ids */
	const uint8_t *notes;          /* of an event */
};

/* The parts of a code record, which likewise point into it. */
struct code_copy {
	const struct code_record *head;
	const uint8_t *parts[PY_PART_COUNT];
};

/* The size of the record that a sample was parsed from; 0 for one that was put together. */
size_t sample_size(const struct sample *sample);

/* Both give false if the record is shorter than its head says. */
bool sample_parse(const void *record, size_t size, struct sample *sample);
bool code_copy_parse(const void *record, size_t size, struct code_copy *code);
