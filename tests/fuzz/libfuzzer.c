/* One program serves all targets: FUZZ_TARGET names the one to run. */

#include <err.h>

#include "fuzz.h"

int LLVMFuzzerInitialize(int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const struct fuzz_target *chosen = fuzz_targets;

int LLVMFuzzerInitialize(int *count, char ***words)
{
	const char *name = getenv("FUZZ_TARGET") ?: "";

	(void)count;
	(void)words;
	while (chosen->name && !equals(chosen->name, name))
		chosen++;
	if (!chosen->name)
		errx(2, "set FUZZ_TARGET to one of the names in tests/fuzz/fuzz.c");
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (!chosen->run(bytes, size) && getenv("FUZZ_EXPECT_VALID"))
		errx(1, "the %s target makes no sense of this input", chosen->name);
	return 0;
}
