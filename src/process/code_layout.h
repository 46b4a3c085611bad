#pragma once

/* Where a mapping's code lies in its file, in the two cases where the mapping does not say: an ELF
 * image inside another file, and code that was copied to anonymous memory. These read the file, so
 * they belong in a job. */

#include "capture/change_queue.h"
#include "process/memory.h"

struct image_place {
	uint64_t start;    /* of the ELF header; 0 also if there is none */
	uint64_t code_end; /* mappings that begin between the two are of this image */
};

/* Finds the image that has code at `file_offset`, as in an uncompressed archive. */
struct image_place code_layout_find_image(int fd, uint64_t file_offset, bool may_be_inside);

/* Whether a mapping with an origin holds the code that the file has for those addresses. Then this
 * sets its `file_offset`. */
bool code_layout_is_copy(int fd, const struct memory *memory, struct mapping_change *mapping);
