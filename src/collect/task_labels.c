#include "collect/task_labels.h"

#include <ctype.h>

static const char other[] = "[other]";

/* A family is no longer than its names. */
static void spell_family(char *family, const char *name)
{
	while (*name) {
		size_t length = 0;
		bool has_digit = false;

		for (; isalnum((unsigned char)name[length]); length++)
			has_digit |= isdigit((unsigned char)name[length]) != 0;
		length = MAX(length, 1);
		family = has_digit ? mempcpy(family, "*", 1) : mempcpy(family, name, length);
		name += length;
	}
	*family = '\0';
}

const char *task_labels_find(struct task_labels *labels, const char *name)
{
	const void *known = table_find(&labels->names, name, strlen(name));

	if (known)
		return table_key(known);

	AUTO_FREE char *family = malloc(strlen(name) + 1);
	if (!family)
		return NULL;
	spell_family(family, name);

	size_t *members = table_find(&labels->families, family, strlen(family));
	if (!members && table_count(&labels->families) == MAX_TASK_FAMILIES)
		return other;
	members = members ?: table_add(&labels->families, family, strlen(family), sizeof(*members));
	if (!members)
		return NULL;
	if (equals(name, family) || *members == MAX_NAMES_IN_FAMILY ||
	    table_count(&labels->names) == MAX_TASK_NAMES)
		return table_key(members);

	known = table_add(&labels->names, name, strlen(name), 0);
	*members += known != NULL;
	return known ? table_key(known) : NULL;
}

void task_labels_clear(struct task_labels *labels)
{
	table_clear(&labels->names);
	table_clear(&labels->families);
}
