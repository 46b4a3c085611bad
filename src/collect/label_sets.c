#include "collect/label_sets.h"

/* More than there are keys. */
#define MAX_LABELS 32

const struct label *label_sets_get(const struct label_sets *sets, label_set_id set, size_t *count)
{
	*count = set ? pool_size(&sets->sets, set - 1) / sizeof(struct label) : 0;
	return set ? pool_bytes(&sets->sets, set - 1) : NULL;
}

bool label_sets_add(struct label_sets *sets, label_set_id *set, const char *key, const char *text)
{
	struct label labels[MAX_LABELS];
	size_t count;
	const struct label *known = label_sets_get(sets, *set, &count);
	const char *kept_text = pool_string(&sets->texts, text);

	if (!kept_text || count == MAX_LABELS)
		return false;
	for (size_t i = 0; i < count; i++)
		labels[i] = known[i];
	labels[count++] = (struct label){ key, kept_text, 0 };

	uint32_t number = pool_intern(&sets->sets, labels, count * sizeof(*labels));
	if (number == POOL_FAILED)
		return false;
	*set = number + 1;
	return true;
}

void label_sets_clear(struct label_sets *sets)
{
	pool_clear(&sets->texts);
	pool_clear(&sets->sets);
}
