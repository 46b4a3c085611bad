#include "unit.h"

#include "snapshot/waits/cycles.h"
#include "snapshot/waits/second_look.h"

#define PID 100
#define CROWD 7
#define THRONG 200000

static struct thread_snapshot *add_thread(struct snapshot *snapshot, pid_t pid, pid_t tid)
{
	process_snapshots *all = &snapshot->processes;

	if (!all->count || all->items[all->count - 1].pid != pid)
		assert_true(vector_push(all, (struct process_snapshot){ .pid = pid }));

	struct process_snapshot *process = &all->items[all->count - 1];
	struct thread_snapshot thread = { .tid = tid, .state = THREAD_SLEEPING };

	assert_true(vector_push(&process->threads, thread));
	return &process->threads.items[process->threads.count - 1];
}

static struct thread_snapshot *add_waiter(struct snapshot *snapshot, pid_t tid, pid_t owner)
{
	struct thread_snapshot *thread = add_thread(snapshot, PID, tid);

	thread->wait = (struct thread_wait){
		.kind = WAIT_LOCK, .pid = PID, .tid = owner, .is_binding = true
	};
	return thread;
}

/* As in "1 2; 3". */
static void assert_listed(const struct snapshot *snapshot, const char *expected)
{
	char text[256] = "";
	FILE *stream = fmemopen(text, sizeof(text), "w");

	vector_for_each(cycle, &snapshot->deadlocks) {
		fputs(cycle == snapshot->deadlocks.items ? "" : "; ", stream);
		vector_for_each(id, cycle)
			fprintf(stream, id == cycle->items ? "%d" : " %d", id->tid);
	}
	fclose(stream);
	assert_string_equal(text, expected);
}

static void assert_found(struct snapshot *snapshot, const char *expected)
{
	assert_true(cycles_find(snapshot, &snapshot->deadlocks));
	assert_listed(snapshot, expected);
	snapshot_clear(snapshot);
}

static void cycles_are_in_order_and_without_their_queues(void **state)
{
	static const pid_t owners[] = { 2, 4, 2, 3, 5, 1, 99 };
	struct snapshot snapshot = { 0 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(owners); i++)
		add_waiter(&snapshot, (pid_t)i + 1, owners[i]);
	assert_found(&snapshot, "2 4 3; 5");
}

static void one_timeout_opens_a_cycle(void **state)
{
	struct snapshot snapshot = { 0 };

	(void)state;
	add_waiter(&snapshot, 1, 2);
	add_waiter(&snapshot, 2, 1)->wait.is_binding = false;
	assert_found(&snapshot, "");
}

static void the_gil_can_close_a_cycle(void **state)
{
	struct snapshot snapshot = { 0 };

	(void)state;
	add_waiter(&snapshot, 1, 3)->gil = GIL_HELD;
	add_thread(&snapshot, PID, 2)->gil = GIL_WAITING;
	add_thread(&snapshot, PID, 3)->gil = GIL_WAITING;
	assert_found(&snapshot, "1 3");
}

/* At this size, work that grows with the square would not end. */
static void a_long_queue_behind_a_cycle(void **state)
{
	struct snapshot snapshot = { 0 };

	(void)state;
	for (pid_t tid = 1; tid <= THRONG; tid++)
		add_waiter(&snapshot, tid, MIN(tid + 1, THRONG));
	assert_found(&snapshot, "200000");
}

static void many_threads_that_wait_for_their_own_process(void **state)
{
	struct snapshot snapshot = { 0 };

	(void)state;
	for (pid_t tid = 1; tid <= THRONG; tid++) {
		struct thread_wait *wait = &add_waiter(&snapshot, tid, 0)->wait;

		assert_true(vector_push(&wait->peers, (struct wait_peer){ .pid = PID }));
	}
	assert_true(cycles_find(&snapshot, &snapshot.deadlocks));
	assert_int_equal(snapshot.deadlocks.count, 1);
	assert_int_equal(snapshot.deadlocks.items->count, THRONG);
	snapshot_clear(&snapshot);
}

/* Each process has one thread, and waits for any of those in its row. */
static void add_processes(struct snapshot *snapshot, bool awaits[CROWD][CROWD])
{
	for (int i = 0; i < CROWD; i++) {
		struct thread_wait *wait = &add_thread(snapshot, i + 1, i + 1)->wait;

		for (int j = 0; j < CROWD; j++) {
			if (awaits[i][j])
				assert_true(vector_push(&wait->peers,
							(struct wait_peer){ .pid = j + 1 }));
		}
		wait->kind = WAIT_PIPE;
		wait->is_binding = wait->peers.count;
	}
}

static void close_transitively(bool reaches[CROWD][CROWD])
{
	for (int via = 0; via < CROWD; via++) {
		for (int i = 0; i < CROWD * CROWD; i++)
			reaches[i / CROWD][i % CROWD] |=
				reaches[i / CROWD][via] && reaches[via][i % CROWD];
	}
}

/* The members of its deadlock, as bits: those on a way back to it, if no way leads to one that is
 * free. */
static unsigned int expected_group(bool reaches[CROWD][CROWD], int process)
{
	unsigned int group = 0;

	for (int other = 0; other < CROWD; other++) {
		if (reaches[process][other] && !memchr(reaches[other], true, CROWD))
			return 0;
		if (reaches[process][other] && reaches[other][process])
			group |= 1U << other;
	}
	return group;
}

static unsigned int found_group(const struct snapshot *snapshot, int process)
{
	vector_for_each(cycle, &snapshot->deadlocks) {
		unsigned int group = 0;

		vector_for_each(id, cycle)
			group |= 1U << (id->tid - 1);
		assert_int_equal(__builtin_popcount(group), cycle->count);
		if (group & 1U << process)
			return group;
	}
	return 0;
}

static void random_waits_agree_with_the_definition(void **state)
{
	unsigned int seed = 1;
	size_t deadlock_count = 0;

	(void)state;
	for (int round = 0; round < 5000; round++) {
		struct snapshot snapshot = { 0 };
		bool awaits[CROWD][CROWD];

		for (int i = 0; i < CROWD * CROWD; i++)
			awaits[i / CROWD][i % CROWD] = rand_r(&seed) % 5 == 0;
		add_processes(&snapshot, awaits);
		assert_true(cycles_find(&snapshot, &snapshot.deadlocks));
		close_transitively(awaits);
		for (int i = 0; i < CROWD; i++)
			assert_int_equal(found_group(&snapshot, i), expected_group(awaits, i));
		deadlock_count += snapshot.deadlocks.count;
		snapshot_clear(&snapshot);
	}
	assert_true(deadlock_count > 1000);
}

static void a_second_look_keeps_only_those_that_have_not_run(void **state)
{
	struct snapshot looks[2] = { 0 };

	(void)state;
	for (unsigned int later = 0; later < 2; later++) {
		add_waiter(&looks[later], 1, 2)->switches = later;
		add_waiter(&looks[later], 2, 1);
		add_waiter(&looks[later], 3, 4)->gil = GIL_HELD;

		struct thread_snapshot *poller = add_thread(&looks[later], PID, 4);
		poller->gil = GIL_WAITING;
		poller->switches = later;
		add_waiter(&looks[later], 5, later ? 99 : 5);
		assert_true(cycles_find(&looks[later], &looks[later].deadlocks));
	}
	assert_listed(looks, "1 2; 3 4; 5");
	second_look_compare(looks, looks + 1);
	assert_listed(looks, "3 4");
	snapshot_clear(looks);
	snapshot_clear(looks + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cycles_are_in_order_and_without_their_queues),
		cmocka_unit_test(one_timeout_opens_a_cycle),
		cmocka_unit_test(the_gil_can_close_a_cycle),
		cmocka_unit_test(a_long_queue_behind_a_cycle),
		cmocka_unit_test(many_threads_that_wait_for_their_own_process),
		cmocka_unit_test(random_waits_agree_with_the_definition),
		cmocka_unit_test(a_second_look_keeps_only_those_that_have_not_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
