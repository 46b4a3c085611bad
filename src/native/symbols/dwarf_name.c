#include "native/symbols/dwarf_name.h"

#include <dwarf.h>

#include "base/vector.h"

#define MAX_REFERENCES 16
#define MAX_SCOPES 32
#define MAX_STEPS 200000
#define MAX_PART_BYTES 4096

struct qualified_name {
	VECTOR(char) text;
	int scopes_left;
	int steps_left;
};

static const char *string_of(Dwarf_Die *entry, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

/* Only the declaration stands inside its class or namespace. */
static Dwarf_Die declaration_of(Dwarf_Die entry)
{
	Dwarf_Attribute attribute;
	Dwarf_Die target;

	for (int i = 0; i < MAX_REFERENCES; i++) {
		if ((!dwarf_attr(&entry, DW_AT_abstract_origin, &attribute) &&
		     !dwarf_attr(&entry, DW_AT_specification, &attribute)) ||
		    !dwarf_formref_die(&attribute, &target))
			break;
		entry = target;
	}
	return entry;
}

static bool is_scope(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

/* Entries do not know their parents, but lie in order: this descends from the top of the unit. */
static bool find_scope(struct qualified_name *name, Dwarf_Die *entry, Dwarf_Die *scope)
{
	Dwarf_Off target = dwarf_dieoffset(entry);
	Dwarf_Die parent;
	Dwarf_Die child;
	Dwarf_Die next;
	bool found = false;

	if (!dwarf_diecu(entry, &parent, NULL, NULL))
		return false;
	for (; name->steps_left-- > 0 && dwarf_child(&parent, &child) == 0; parent = child) {
		while (dwarf_dieoffset(&child) < target && name->steps_left-- > 0 &&
		       dwarf_siblingof(&child, &next) == 0 && dwarf_dieoffset(&next) <= target)
			child = next;
		if (dwarf_dieoffset(&child) == target)
			return found;
		if (is_scope(dwarf_tag(&child))) {
			*scope = child;
			found = true;
		}
	}
	return false;
}

static bool append(struct qualified_name *name, const char *part)
{
	size_t length = strnlen(part, MAX_PART_BYTES);

	return vector_append(&name->text, part, length);
}

static bool append_qualified(struct qualified_name *name, Dwarf_Die entry)
{
	Dwarf_Die declaration = declaration_of(entry);
	const char *own = string_of(&entry, DW_AT_name);
	Dwarf_Die scope;

	if (!own)
		own = dwarf_tag(&entry) == DW_TAG_namespace ? "(anonymous namespace)"
							    : "{unnamed type}";
	if (name->scopes_left-- > 0 && find_scope(name, &declaration, &scope) &&
	    !(append_qualified(name, scope) && append(name, "::")))
		return false;
	return append(name, own);
}

char *dwarf_function_name(Dwarf_Die *function, bool has_scopes)
{
	struct qualified_name name = { .scopes_left = has_scopes ? MAX_SCOPES : 0,
				       .steps_left = MAX_STEPS };
	const char *linkage = string_of(function, DW_AT_linkage_name);

	if (!linkage)
		linkage = string_of(function, DW_AT_MIPS_linkage_name);
	/* In C a linkage name is an assembler label, such as glibc's __GI___libc_malloc. */
	if (linkage && (starts_with(linkage, "_Z") || starts_with(linkage, "_R")))
		return strndup(linkage, MAX_PART_BYTES * MAX_SCOPES);
	if (string_of(function, DW_AT_name) && append_qualified(&name, *function) &&
	    vector_push(&name.text, '\0'))
		return name.text.items;
	vector_free(&name.text);
	return NULL;
}
