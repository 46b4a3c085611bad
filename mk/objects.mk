# A program through which the end-to-end tests read the objects of real interpreters, under the
# sanitizers.

$(BUILD)/object_probe: $(BUILD)/sanitized/tests/tools/object_probe.o $(BUILD)/sanitized/core.a
	$(say) LINK $@
	$(Q)$(CC) $(SANITIZE) -o $@ $^ $(LIBRARIES)

run-quick-tests run-full-tests: $(BUILD)/object_probe

-include $(BUILD)/sanitized/tests/tools/object_probe.d
