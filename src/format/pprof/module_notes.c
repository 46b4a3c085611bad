#include "format/pprof/module_notes.h"

#include <inttypes.h>
#include <stdio.h>

#include "stack/plumbing.h"

#define PREFIX "#stacktap module "

/* A build id and a path. NULL without memory. */
static char *key_of(const struct profile *profile, const struct profile_mapping *mapping)
{
	char *key;

	return asprintf(&key, "%s %s", profile_string(profile, mapping->build_id),
			profile_string(profile, mapping->file)) < 0
		       ? NULL
		       : key;
}

/* NULL without memory. */
static char *write_note(const struct profile *profile, uint32_t id)
{
	const struct profile_mapping *mapping = profile_mapping(profile, id);
	AUTO_FREE char *key = key_of(profile, mapping);
	AUTO_FREE char *note = NULL;
	size_t size;
	FILE *stream = key ? open_memstream(&note, &size) : NULL;

	if (!stream)
		return NULL;
	fprintf(stream, PREFIX "%" PRIx32, mapping->roles);
	for (uint32_t i = 1; i <= pool_count(&profile->locations); i++) {
		const struct profile_location *location = profile_location(profile, i);

		if (location->mapping == id && location->is_in_evaluator)
			fprintf(stream, ",%" PRIx64, location->address);
	}
	fprintf(stream, " %s", key);
	return fclose(stream) == 0 ? TAKE(note) : NULL;
}

bool module_notes_write(const struct profile *profile, note_list *notes)
{
	AUTO_FREE bool *has_evaluator = calloc(pool_count(&profile->mappings) + 1, sizeof(bool));

	if (!has_evaluator)
		return false;
	for (uint32_t id = 1; id <= pool_count(&profile->locations); id++) {
		const struct profile_location *location = profile_location(profile, id);

		has_evaluator[location->mapping] |= location->is_in_evaluator != 0;
	}
	for (uint32_t id = 1; id <= pool_count(&profile->mappings); id++) {
		const struct profile_mapping *mapping = profile_mapping(profile, id);

		if (!has_evaluator[id] && mapping->roles == plumbing_roles_by_path(profile_string(
								    profile, mapping->file)))
			continue;

		char *note = write_note(profile, id);
		if (!note || !vector_push(notes, note)) {
			free(note);
			return false;
		}
	}
	return true;
}

void module_notes_free(note_list *notes)
{
	vector_for_each(note, notes)
		free(*note);
	vector_free(notes);
}

bool module_notes_is_note(const char *comment)
{
	return starts_with(comment, PREFIX);
}

bool module_notes_add(struct module_notes *notes, const char *note)
{
	const char *numbers = note + strlen(PREFIX);
	const char *key = numbers + strspn(numbers, "0123456789abcdef,");
	char *next;

	if (*key++ != ' ')
		return true;

	struct module_note *module =
		table_ensure(&notes->modules, key, strlen(key), sizeof(*module));
	if (!module)
		return false;
	module->roles = (uint8_t)strtoul(numbers, &next, 16);
	while (next < key && *next == ',') {
		uint64_t address = strtoull(next + 1, &next, 16);

		if (!table_ensure(&module->evaluator_addresses, &address, sizeof(address), 0))
			return false;
	}
	return true;
}

bool module_notes_find(const struct module_notes *notes, const struct profile *profile,
		       const struct profile_mapping *mapping, const struct module_note **note)
{
	AUTO_FREE char *key = key_of(profile, mapping);

	*note = key ? table_find(&notes->modules, key, strlen(key)) : NULL;
	return key != NULL;
}

void module_notes_clear(struct module_notes *notes)
{
	table_for_each(struct module_note, module, &notes->modules)
		table_clear(&module->evaluator_addresses);
	table_clear(&notes->modules);
}
