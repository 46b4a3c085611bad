#include "unit.h"

#include "capture/change_queue.h"

#define LOG_BYTES 16

static void add(struct timeline *timeline, uint64_t time, char letter)
{
	char path[] = { letter, '\0' };

	timeline_add(timeline, &(struct process_event){
				       .type = EVENT_MAP, .time = time, .mapping.path = path });
}

static void note(void *log, const struct process_event *event)
{
	((char *)log)[strlen(log)] = *event->mapping.path;
}

static void expect_until(struct timeline *timeline, uint64_t time, const char *letters)
{
	char log[LOG_BYTES] = "";

	timeline_advance(timeline, time, note, log);
	assert_string_equal(log, letters);
}

static void events_come_once_by_time_and_then_by_arrival(void **state)
{
	struct timeline timeline = { 0 };

	(void)state;
	expect_until(&timeline, 100, "");
	add(&timeline, 30, 'd');
	add(&timeline, 20, 'b');
	add(&timeline, 10, 'a');
	add(&timeline, 20, 'c');
	expect_until(&timeline, 9, "");
	expect_until(&timeline, 20, "abc");
	expect_until(&timeline, 20, "");
	expect_until(&timeline, UINT64_MAX, "d");
	timeline_clear(&timeline);
}

static void a_late_event_goes_before_those_still_waiting(void **state)
{
	struct timeline timeline = { 0 };

	(void)state;
	add(&timeline, 10, 'a');
	add(&timeline, 30, 'c');
	add(&timeline, 99, 'z'); /* never delivered, so clearing must free its path */
	expect_until(&timeline, 20, "a");
	add(&timeline, 30, 'd');
	add(&timeline, 5, 'b');
	expect_until(&timeline, 30, "bcd");
	timeline_clear(&timeline);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(events_come_once_by_time_and_then_by_arrival),
		cmocka_unit_test(a_late_event_goes_before_those_still_waiting),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
