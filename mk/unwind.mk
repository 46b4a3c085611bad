# x86-64's instruction decoder, for code without unwind tables. Debian ships no pkg-config file for
# it. arm64's instructions have a fixed width, and need none.
ifeq ($(ARCH),x86_64)
LIBRARIES += -lZydis
HEADERS += Zydis/Zydis.h
endif

# tests/e2e/native/test_unwind_arm64.py runs arm64's unit tests of the unwinder, under emulation. The
# others are only built, but for the one whose inputs are made by running a program of its build.
.PHONY: unit-programs arm64-unit-programs
unit-programs: $(filter-out %/test_fuzz_inputs,$(PLAIN_UNIT_PROGRAMS))
arm64-unit-programs: for-arm64-guests
	+$(Q)$(MAKE) --no-print-directory ARCH=arm64 BUILD=$(BUILD)/arm64 unit-programs
run-vm-tests: arm64-unit-programs
