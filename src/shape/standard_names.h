#pragma once

/* Respells the standard library's types in a demangled name as a programmer writes them: without
 * inline namespaces, ABI tags and default template arguments, and by their usual aliases. The name
 * never grows. */
void standard_names_shorten(char *name);
