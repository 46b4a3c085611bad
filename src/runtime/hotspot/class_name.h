#pragma once

/* Names of Java classes that are the same in every run, so that profiles merge. */

/* Turns `pkg/Class` into `pkg.Class`, and drops the counters and addresses in the names of
 * generated classes. It works in place. */
void class_name_make_stable(char *name);
