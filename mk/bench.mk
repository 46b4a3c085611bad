# The floors that `make bench` measures stacktap against, and the maker of its day of files.

$(BUILD)/bpf/floors.o: tests/bench/floors.bpf.c | $(BUILD)/dependencies.ok
	$(say) BPF $<
	$(Q)$(CLANG) $(BPF_FLAGS) -O2 -g -Wall -Werror -c -o $@ $<

$(BUILD)/obj/tests/bench/floors.o $(BUILD)/tidy/tests/bench/floors.c.ok: $(GENERATED)/floors.skel.h
$(BUILD)/tidy/tests/bench/floors.bpf.c.ok: TIDY_FLAGS = $(BPF_FLAGS) -O2

$(BUILD)/floors $(BUILD)/busy_day: $(BUILD)/%: $(BUILD)/obj/tests/bench/%.o $(CORE_OBJECTS)
	$(say) LINK $@
	$(Q)$(LINK) -o $@ $^ $(LIBRARIES)

run-bench: $(BUILD)/floors $(BUILD)/busy_day
