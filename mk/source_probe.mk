# Checks code objects against source files, for tests/e2e/python/test_python_sources.py.
$(BUILD)/source_probe: $(BUILD)/obj/tests/tools/source_probe.o $(CORE_OBJECTS)
	$(say) LINK $@
	$(Q)$(LINK) -o $@ $^ $(LIBRARIES)

run-quick-tests run-full-tests: $(BUILD)/source_probe

-include $(BUILD)/obj/tests/tools/source_probe.d
