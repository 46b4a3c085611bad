# The tests once more, on executables that are built under the sanitizers.

THREAD_SANITIZE := -O1 -g1 -fsanitize=thread
THREAD_OBJECTS := $(patsubst %.c,$(BUILD)/tsan/%.o,$(CORE_SOURCES) $(CLI_SOURCES))

# Linked statically, both runtimes write their reports to one file.
$(BUILD)/stacktap-asan: $(BUILD)/sanitized/src/cli/main.o $(BUILD)/sanitized/core.a
	$(say) LINK $@
	$(Q)$(CC) $(SANITIZE) -static-libasan -static-libubsan -o $@ $^ $(LIBRARIES)

$(BUILD)/tsan/%.o: %.c | $(GENERATED_FILES) $(GENERATED)/html_page.inc \
		$(GENERATED)/system_call_names.inc
	$(say) CC "$< (for TSan)"
	$(Q)$(CC) $(PREPROCESS) $(THREAD_SANITIZE) -MD -MP -c -o $@ $<

$(BUILD)/stacktap-tsan: $(THREAD_OBJECTS)
	$(say) LINK $@
	$(Q)$(CC) $(THREAD_SANITIZE) -o $@ $^ $(LIBRARIES)

e2e = $(foreach name,$(1),$(call files_under,tests/e2e,test_$(name).py))

# The rest test other programs than the executable.
ASAN_TESTS := $(filter-out $(call e2e,harness install library make python_builds python_objects),\
	$(call e2e,*))
TSAN_TESTS := $(call e2e,dump_* wall tasks serve_pull serve_push serve_batches serve_history \
	watch_calls symbols_over_time)

# What CI has time for: each command once, with all of its threads.
BRIEF_TESTS := $(addprefix tests/e2e/,\
	dump/test_dump_output.py::test_locals \
	dump/test_dump_output.py::test_tasks \
	dump/test_dump_output.py::test_all_processes_of_a_namespace \
	safety/test_hostile.py::test_a_library_truncated_while_mapped \
	serve/test_serve_pull.py::test_cpu_and_wall_time_are_served_in_any_mode \
	serve/test_serve_push.py::test_every_destination_gets_every_sample \
	watch/test_watch_calls.py::test_types_and_messages)

BRIEF_ASAN_TESTS := $(BRIEF_TESTS) $(call e2e,python_objects) \
	tests/e2e/safety/test_hostile.py::test_forged_python_frames

# $(call sanitized_pytest,asan,TESTS)
sanitized_pytest = STACKTAP=$(abspath $(BUILD))/stacktap-$(1) $(PYTHON) -m pytest $(2) \
	--numprocesses=$(TEST_JOBS) -m 'not full and not unsanitized' $(PYTEST_FLAGS)

.PHONY: test-asan test-tsan test-sanitized run-asan-tests run-tsan-tests run-sanitized-tests
test-asan test-tsan test-sanitized: test-%:
	+$(call provisioned,test,run-$*-tests)

run-asan-tests: $(BUILD)/stacktap-asan
	$(Q)$(call sanitized_pytest,asan,$(ASAN_TESTS))

run-tsan-tests: $(BUILD)/stacktap-tsan
	$(Q)$(call sanitized_pytest,tsan,$(TSAN_TESTS))

run-sanitized-tests: $(BUILD)/stacktap-asan $(BUILD)/stacktap-tsan test-unit
	$(Q)$(call sanitized_pytest,asan,$(BRIEF_ASAN_TESTS))
	$(Q)$(call sanitized_pytest,tsan,$(BRIEF_TESTS))

-include $(THREAD_OBJECTS:.o=.d) $(BUILD)/sanitized/src/cli/main.d
