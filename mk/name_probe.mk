# Names the addresses of a file, for tests/e2e/native/test_method_tables.py and test_cython.py.
$(BUILD)/name_probe: $(BUILD)/obj/tests/tools/name_probe.o $(CORE_OBJECTS)
	$(say) LINK $@
	$(Q)$(LINK) -o $@ $^ $(LIBRARIES)

run-quick-tests run-full-tests: $(BUILD)/name_probe

-include $(BUILD)/obj/tests/tools/name_probe.d
