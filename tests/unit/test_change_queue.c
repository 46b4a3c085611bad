#include "unit.h"

#include "capture/change_queue.h"

#define LOG_BYTES 16

static void add(struct change_queue *changes, uint64_t time, char letter)
{
	char path[] = { letter, '\0' };

	change_queue_add(changes, &(struct process_change){
					  .type = CHANGE_MAP, .time = time, .mapping.path = path });
}

static void note(void *log, const struct process_change *change)
{
	((char *)log)[strlen(log)] = *change->mapping.path;
}

static void expect_until(struct change_queue *changes, uint64_t time, const char *letters)
{
	char log[LOG_BYTES] = "";

	change_queue_advance(changes, time, note, log);
	assert_string_equal(log, letters);
}

static void events_come_once_by_time_and_then_by_arrival(void **state)
{
	struct change_queue changes = { 0 };

	(void)state;
	expect_until(&changes, 100, "");
	add(&changes, 30, 'd');
	add(&changes, 20, 'b');
	add(&changes, 10, 'a');
	add(&changes, 20, 'c');
	expect_until(&changes, 9, "");
	expect_until(&changes, 20, "abc");
	expect_until(&changes, 20, "");
	expect_until(&changes, UINT64_MAX, "d");
	change_queue_clear(&changes);
}

static void a_late_event_goes_before_those_still_waiting(void **state)
{
	struct change_queue changes = { 0 };

	(void)state;
	add(&changes, 10, 'a');
	add(&changes, 30, 'c');
	add(&changes, 99, 'z'); /* never delivered, so clearing must free its path */
	expect_until(&changes, 20, "a");
	add(&changes, 30, 'd');
	add(&changes, 5, 'b');
	expect_until(&changes, 30, "bcd");
	change_queue_clear(&changes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(events_come_once_by_time_and_then_by_arrival),
		cmocka_unit_test(a_late_event_goes_before_those_still_waiting),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
