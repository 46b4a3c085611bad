#pragma once

/* What the name of a Java method tells of where it comes from. A frame does not say which archive
 * its class was loaded from, so the package is all there is to go by. */

#include <stdbool.h>
#include <stddef.h>

/* Each takes a name such as java.util.HashMap.put. */

bool java_is_of_jdk(const char *method);

/* Whether it is of a widely used library, or of another language's standard library. */
bool java_is_of_known_library(const char *method);

/* Whether a class that was made at run time only passes the call on, as a lambda's or a proxy's. */
bool java_is_forwarder(const char *method);

/* Whether it is in this package, in one below that, or in this class. */
bool java_is_within(const char *method, const char *scope);

/* How much of the name stands for its library, as java.util and org.apache.maven do. */
size_t java_library_length(const char *method);
