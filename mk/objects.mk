# A program through which the end-to-end tests read the objects of real interpreters. The quick
# suite has the plain one, and the others the one that is built under the sanitizers.

$(BUILD)/object_probe: $(BUILD)/plain/tests/tools/object_probe.o $(BUILD)/plain/core.a
	$(say) LINK $@
	$(Q)$(LINK) -o $@ $^ $(LIBRARIES)

$(BUILD)/object_probe-asan: $(BUILD)/sanitized/tests/tools/object_probe.o $(BUILD)/sanitized/core.a
	$(say) LINK $@
	$(Q)$(CC) $(SANITIZE) -o $@ $^ $(LIBRARIES)

run-quick-tests: $(BUILD)/object_probe
run-full-tests run-sanitized-tests: $(BUILD)/object_probe-asan

-include $(foreach kind,plain sanitized,$(BUILD)/$(kind)/tests/tools/object_probe.d)
