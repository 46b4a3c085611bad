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
	+$(call provisioned,test test-all cross static,run-full-tests)

test-vm:
	+$(call provisioned,test test-all cross static test-vm,run-vm-tests)

test-all:
	$(Q)STACKTAP_NO_SKIPS=1 $(MAKE) --no-print-directory test
	$(Q)$(MAKE) --no-print-directory test-full

.PHONY: for-arm64-guests
for-arm64-guests:
	+$(Q)$(MAKE) --no-print-directory ARCH=arm64 BUILD=$(BUILD)/arm64 all

run-quick-tests: all test-unit-plain
	$(Q)$(PYTEST) -m 'not full and not slow'

run-full-tests: all for-arm64-guests static-files
	$(Q)scripts/conda-tools >/dev/null
	$(Q)STACKTAP_NO_SKIPS=1 $(PYTEST) -m '(full or slow) and not vm_only'

run-vm-tests: all for-arm64-guests static-files
	$(Q)STACKTAP_NO_SKIPS=1 $(PYTEST) -m 'guest or vm_only'
