#pragma once

/* Protobuf's JSON mapping, as far as its writer and its reader share it. Both go by a message's
 * descriptor, and know the types that pprof uses: 64-bit integers, booleans, strings and
 * messages. */

#include <ctype.h>
#include <protobuf-c/protobuf-c.h>

#include "base/util.h"

#define MAX_JSON_NAME 32

/* A field's name in lowerCamelCase. */
static inline const char *json_field_name(const ProtobufCFieldDescriptor *field,
					  char name[MAX_JSON_NAME])
{
	size_t length = 0;

	for (const char *at = field->name; *at && length < MAX_JSON_NAME - 1; at++)
		name[length++] = (char)(*at == '_' ? toupper(*++at) : *at);
	name[length] = '\0';
	return name;
}

/* The size of one entry of a repeated field. None holds booleans. */
#define JSON_ENTRY_SIZE sizeof(uint64_t)
_Static_assert(sizeof(void *) == JSON_ENTRY_SIZE, "integers and pointers are told apart by type");
