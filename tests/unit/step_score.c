#include "step_score.h"

#include "base/table.h"
#include "unit.h"

#define MAX_REPORTS 20

struct step_score score;

bool score_walk(const uint64_t *pcs, size_t count)
{
	bool is_whole = unwind(MAX_FRAMES) == CAUSE_NONE;
	bool is_right = is_whole ? frames.count == count : frames.count <= count;

	for (size_t i = 0; is_right && i < frames.count; i++)
		is_right = frames.items[i].pc == pcs[i];
	score.steps++;
	score.whole += is_whole;
	score.wrong += !is_right;
	return is_whole && is_right;
}

/* For each address that was executed, whether a walk from there has ever fallen short. */
static struct table has_failed_at;
static size_t failed_addresses;

static void check_traced_step(const uint64_t *pcs, size_t count)
{
	bool *has_failed = table_ensure(&has_failed_at, pcs, sizeof(*pcs), sizeof(*has_failed));
	size_t wrong_before = score.wrong;

	if (score_walk(pcs, count))
		return;

	bool is_new = !*has_failed;
	*has_failed = true;
	failed_addresses += is_new;
	if (score.wrong > wrong_before ? score.wrong <= MAX_REPORTS
				       : is_new && failed_addresses <= MAX_REPORTS)
		print_message("%s at %#lx in %s: %zu of %zu frames\n",
			      score.wrong > wrong_before ? "wrong" : "short",
			      frames.items[0].place.address,
			      image_path(frames.items[0].place.image), frames.count, count);
}

void assert_steps_unwind(char *const command[], const char *title, struct demand demand)
{
	memset(&score, 0, sizeof(score));
	failed_addresses = 0;
	step_through(command, demand.stepping, check_traced_step);

	size_t addresses = table_count(&has_failed_at);
	table_clear(&has_failed_at);
	print_message("%s: whole at %zu of %zu steps, and at %zu of %zu addresses\n", title,
		      score.whole, score.steps, addresses - failed_addresses, addresses);
	assert_int_equal(score.wrong, 0);
	assert_true(addresses >= demand.min_addresses);
	assert_true(score.whole * 1000 >= score.steps * demand.whole_per_mille);
	assert_true((addresses - failed_addresses) * 1000 >= addresses * demand.whole_per_mille);
}
