# Shows what the Python stage makes of a file or a line table, for tests/e2e/python/test_python_builds.py.
$(BUILD)/python_probe: $(BUILD)/obj/tests/tools/python_probe.o $(CORE_OBJECTS)
	$(say) LINK $@
	$(Q)$(LINK) -o $@ $^ $(LIBRARIES)

run-quick-tests run-full-tests: $(BUILD)/python_probe

-include $(BUILD)/obj/tests/tools/python_probe.d

.PHONY: arm64-probes
arm64-probes: arm64-unit-programs
	+$(Q)$(MAKE) --no-print-directory ARCH=arm64 BUILD=$(BUILD)/arm64 \
		$(addprefix $(BUILD)/arm64/,python_probe object_probe name_probe)

run-vm-tests: arm64-probes
