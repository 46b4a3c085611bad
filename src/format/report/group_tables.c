/* The part of the text that sums a profile of several programs by program, container and unit. */

#include "format/report/changes.h"
#include "format/style.h"
#include "profile/groups.h"
#include "profile/labels.h"

#define GROUPS_SHOWN 10
#define WIDEST_TITLE 48

static const char *const usual_headings[USUAL_GROUPING_COUNT] = {
	[BY_PROCESS] = "Programs",
	[BY_CONTAINER] = "Containers",
	[BY_UNIT] = "Units",
};

/* What is in a group. */
struct members {
	struct breakdown programs;
	size_t process_count; /* 0 in a long sum, which has lost the ids */
	bool has_process;
};

struct sums {
	struct breakdown groups;
	struct table members;  /* by the address of a group's weight */
	struct pool processes; /* that address, and a pid */
};

static bool add_sample(struct sums *sums, const struct profile *profile,
		       const struct profile_sample *sample, const struct grouping *grouping)
{
	double weight = (double)sample->values[profile_default_type(profile)];
	char room[MAX_GROUP_TITLE];

	if (weight == 0)
		return true;

	const char *title = group_title(profile, sample->labels, grouping, room);
	if (!breakdown_add(&sums->groups, title, weight))
		return false;

	const double *group = table_find(&sums->groups.parts, title, strlen(title) + 1);
	const int64_t process[] = { (intptr_t)group,
				    label_number(profile, sample->labels, LABEL_PID) };
	struct members *members =
		table_ensure(&sums->members, process, sizeof(process[0]), sizeof(*members));
	uint32_t known = pool_count(&sums->processes);
	uint32_t number = pool_intern(&sums->processes, process, sizeof(process));
	if (!members || number == POOL_FAILED)
		return false;
	members->process_count += number == known && process[1];
	members->has_process |= process[1] || label_find(profile, sample->labels, LABEL_PROCESS);
	return breakdown_add(
		&members->programs,
		group_title(profile, sample->labels, &usual_groupings[BY_PROCESS], room), weight);
}

static void print_row(const struct report *report, const struct sums *sums, const double *weight,
		      int width, bool names_programs)
{
	const int64_t key = (intptr_t)weight;
	const struct members *members = table_find(&sums->members, &key, sizeof(key));
	bool has_several = members->process_count > 1;
	char amount[MAX_AMOUNT_TEXT];
	char programs[MAX_CALL_TEXT] = "";

	if (names_programs && members->has_process)
		breakdown_spell(&members->programs, programs);
	fprintf(report->stream, "  %5.1f%%  %10s  ", report_share(report, *weight),
		report_amount(report, amount, (weight_t)*weight));
	if (*programs || has_several)
		report_print_cell(report, STYLE_PLAIN, table_key(weight), width, false);
	else
		text_print(report->stream, table_key(weight));
	text_print(report->stream, programs);
	if (has_several)
		fprintf(report->stream, *programs ? " (%zu processes)" : "%zu processes",
			members->process_count);
	fputc('\n', report->stream);
}

static void print_sums(const struct report *report, const struct sums *sums, const char *heading,
		       const struct grouping *grouping)
{
	const struct table *groups = &sums->groups.parts;
	size_t shown = MIN(table_count(groups), GROUPS_SHOWN);
	const double *rows[GROUPS_SHOWN];
	double rest = sums->groups.total;
	int width = 0;

	for (size_t i = 0; i < shown; i++) {
		rows[i] = next_greatest(groups, i ? rows[i - 1] : NULL);
		report_widen(&width, table_key(rows[i]), WIDEST_TITLE);
		rest -= *rows[i];
	}
	report_print_heading(report, heading);
	for (size_t i = 0; i < shown; i++)
		print_row(report, sums, rows[i], width, !grouping_has_key(grouping, LABEL_PROCESS));
	if (shown < table_count(groups))
		fprintf(report->stream, "  %5.1f%%  %10s  in %zu more\n",
			report_share(report, rest), "", table_count(groups) - shown);
}

/* Samples of no process, such as lost ones, do not make a second group. */
static size_t count_groups(const struct sums *sums)
{
	size_t count = 0;

	table_for_each(struct members, members, &sums->members)
		count += members->has_process;
	return count ?: table_count(&sums->members);
}

static struct error *print_table(const struct report *report, const char *heading,
				 const struct grouping *grouping)
{
	struct sums sums = { 0 };
	bool is_whole = true;

	if (report->distinct.is_comparison)
		return report_print_group_changes(report, heading, grouping);
	table_for_each(struct profile_sample, sample, &report->profile->samples)
		is_whole = is_whole && add_sample(&sums, report->profile, sample, grouping);
	if (is_whole && count_groups(&sums) > 1)
		print_sums(report, &sums, heading, grouping);
	table_for_each(struct members, members, &sums.members)
		breakdown_clear(&members->programs);
	breakdown_clear(&sums.groups);
	table_clear(&sums.members);
	pool_clear(&sums.processes);
	return is_whole ? NULL : error_oom();
}

struct error *report_print_groups(const struct report *report)
{
	const struct grouping *chosen = report->options->layout.grouping;

	if (chosen && chosen->count && !usual_grouping_like(chosen))
		TRY(print_table(report, "Groups", chosen));
	for (size_t i = 0; i < USUAL_GROUPING_COUNT; i++)
		TRY(print_table(report, usual_headings[i], &usual_groupings[i]));
	return NULL;
}
