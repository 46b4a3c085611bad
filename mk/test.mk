# The test targets; docs/testing.md describes them. PYTEST_FLAGS is passed on to pytest.

# Debian's packages only, and no __pycache__ folders that root owns.
PYTHON := /usr/bin/python3 -B -s
# One more than the CPUs, since a test also waits for the kernel and for its processes.
TEST_JOBS ?= $(shell cpus=$$(nproc); echo $$((cpus < 8 ? cpus + 1 : 8)))
PYTEST = STACKTAP=$(abspath $(BUILD))/stacktap $(PYTHON) -m pytest tests/e2e \
	--numprocesses=$(TEST_JOBS) --dist=loadgroup --durations=10 $(PYTEST_FLAGS)

.PHONY: test test-all test-full test-vm run-quick-tests run-full-tests run-vm-tests
test:
	+$(call provisioned,test,run-quick-tests)

test-full:
	+$(call provisioned,test test-all,run-full-tests)

test-vm:
	+$(call provisioned,test test-all,run-vm-tests)

test-all:
	$(Q)STACKTAP_NO_SKIPS=1 $(MAKE) --no-print-directory test
	$(Q)$(MAKE) --no-print-directory test-full

run-quick-tests: all test-unit-plain
	$(Q)$(PYTEST) -m 'not full and not slow'

run-full-tests: all
	$(Q)scripts/conda-tools >/dev/null
	$(Q)STACKTAP_NO_SKIPS=1 $(PYTEST) -m 'full or slow'

run-vm-tests: all
	$(Q)STACKTAP_NO_SKIPS=1 $(PYTEST) -m guest
