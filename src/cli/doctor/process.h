#pragma once

/* The part of `doctor` that examines one process. */

#include "cli/doctor/findings.h"
#include "collect/collector.h"

/* Attaches to a process, and reports on its interpreter and on each file that it runs code from. */
void doctor_examine_process(struct findings *findings, struct collector *collector, pid_t pid);
