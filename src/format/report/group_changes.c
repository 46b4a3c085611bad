/* The part of a comparison that says whose time changed: by process, container and unit. */

#include <math.h>

#include "format/report/changes.h"
#include "format/style.h"
#include "profile/compare.h"
#include "profile/groups.h"
#include "profile/labels.h"

#define ROWS_SHOWN 10

struct row {
	const char *title;
	weight_t change;
	weight_t before;
	bool is_of_process; /* and not only of samples that have none, such as lost ones */
};

typedef VECTOR(struct row) row_list;

/* Ids differ between runs, so groups are told apart by their titles alone. */
static bool add_up(const struct profile *profile, const struct grouping *grouping,
		   struct pool *titles, row_list *rows)
{
	size_t type = profile_default_type(profile);
	char room[MAX_GROUP_TITLE];

	table_for_each(struct profile_sample, sample, &profile->samples) {
		const char *title = group_title(profile, sample->labels, grouping, room);
		uint32_t number = pool_intern(titles, title, strlen(title));

		if (number == POOL_FAILED ||
		    (number >= rows->count &&
		     !vector_push(rows, (struct row){ .title = pool_bytes(titles, number) })))
			return false;

		struct row *row = &rows->items[number];
		row->change += sample->values[type];
		row->before -= profile_is_base_sample(profile, sample) ? sample->values[type] : 0;
		row->is_of_process |= label_find(profile, sample->labels, LABEL_PROCESS) != NULL;
	}
	return true;
}

static int compare_rows(const void *left_row, const void *right_row, void *report)
{
	const struct row *left = left_row;
	const struct row *right = right_row;
	double difference = fabs(report_change(report, right->change, right->before)) -
			    fabs(report_change(report, left->change, left->before));

	return difference != 0 ? (difference > 0 ? 1 : -1) : strcmp(left->title, right->title);
}

static void print_rows(const struct report *report, const char *heading, const row_list *rows)
{
	size_t shown = rows->count > ROWS_SHOWN + 1 ? ROWS_SHOWN : rows->count;
	struct row rest = { 0 };

	report_print_heading(report, heading);
	report_print_change_titles(report, "Change");
	fputs("  Name\n", report->stream);
	vector_for_each(row, rows) {
		if (row >= rows->items + shown) {
			rest.change += row->change;
			rest.before += row->before;
			continue;
		}
		report_print_change_and_sides(report, row->change, row->before);
		fputs("  ", report->stream);
		text_print(report->stream, row->title);
		fputc('\n', report->stream);
	}
	if (shown == rows->count)
		return;
	report_print_change_and_sides(report, rest.change, rest.before);
	fprintf(report->stream, "  in %zu more\n", rows->count - shown);
}

struct error *report_print_group_changes(const struct report *report, const char *heading,
					 const struct grouping *grouping)
{
	struct pool titles = { 0 };
	row_list rows = { 0 };
	bool is_whole = add_up(report->profile, grouping, &titles, &rows);
	size_t count = 0;

	vector_for_each(row, &rows)
		count += row->is_of_process;
	if (is_whole && (count ?: rows.count) > 1) {
		qsort_r(rows.items, rows.count, sizeof(*rows.items), compare_rows, (void *)report);
		print_rows(report, heading, &rows);
	}
	vector_free(&rows);
	pool_clear(&titles);
	return is_whole ? NULL : error_oom();
}
