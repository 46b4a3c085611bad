# The names of the system calls, from the kernel's headers, as initialisers of an array.

SYSTEM_CALL_NAMES := $(GENERATED)/system_call_names.inc

$(SYSTEM_CALL_NAMES): | $(BUILD)/dependencies.ok
	$(say) NAMES $@
	$(Q)$(CC) -E -dM -include sys/syscall.h -xc /dev/null | \
		sed -n 's/^#define __NR_\([a-z0-9_]*\) .*/[__NR_\1] = "\1",/p' | \
		grep -v -e '"syscalls"' -e '"arch_specific_syscall"' > $@

# Each kind of build has a folder of its own.
$(foreach kind,obj sanitized,$(BUILD)/$(kind)/src/process/system_call.o) \
	$(BUILD)/tidy/src/process/system_call.c.ok: $(SYSTEM_CALL_NAMES)
