# Unit tests: every tests/unit/test_*.c is one cmocka program. The other files in that folder are
# shared by all of them. `make test-unit` builds them under ASan and UBSan. `make test-unit-plain`
# links them with the executable's own objects, which spares `make test` a second build of src/.

SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
UNIT_SOURCES := $(call for_arch,$(wildcard tests/unit/test_*.c tests/unit/*/test_*.c))
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(call for_arch,$(call files_under,tests/unit,*.c)))
UNIT_PROGRAMS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)
PLAIN_UNIT_PROGRAMS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit-plain/%)
TESTED_SOURCES := $(CORE_SOURCES) $(filter-out src/cli/main.c,$(CLI_SOURCES))
SANITIZED_OBJECTS := $(patsubst %.c,$(BUILD)/sanitized/%.o,$(TESTED_SOURCES) $(UNIT_SUPPORT))
# tests/unit/shortage.c can make these fail.
ALLOCATORS := malloc calloc realloc reallocarray strdup strndup asprintf vasprintf open_memstream
UNIT_LINKING = -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES) -lcmocka \
	$(ALLOCATORS:%=-Wl,--wrap=%)

$(BUILD)/sanitized/%.o: %.c | $(GENERATED_FILES)
	$(say) CC "$< (sanitized)"
	$(Q)$(CC) $(PREPROCESS) $(WARNINGS) $(SANITIZE) -MD -MP -c -o $@ $<

$(BUILD)/sanitized/core.a: $(SANITIZED_OBJECTS)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/core.a
	$(say) LINK $@
	$(Q)$(CC) $(SANITIZE) $(UNIT_LINKING)

# Optimising the tests takes longer than running them. The sanitized build checks the warnings.
$(BUILD)/plain/%.o: %.c | $(GENERATED_FILES)
	$(say) CC $<
	$(Q)$(CC) $(PREPROCESS) -O0 -g1 -MD -MP -c -o $@ $<

$(BUILD)/plain/core.a: $(TESTED_SOURCES:%.c=$(BUILD)/obj/%.o) $(UNIT_SUPPORT:%.c=$(BUILD)/plain/%.o)
	$(Q)rm -f $@ && $(AR) qcsT $@ $^

$(BUILD)/unit-plain/%: $(BUILD)/plain/tests/unit/%.o $(BUILD)/plain/core.a
	$(say) LINK $@
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--strip-debug,--as-needed $(UNIT_LINKING)

.PHONY: test-unit test-unit-plain
test-unit: $(UNIT_PROGRAMS)
test-unit-plain: $(PLAIN_UNIT_PROGRAMS)
test-unit test-unit-plain:
	$(Q)printf '%s\n' $^ | xargs -n 1 -P $(TEST_JOBS) scripts/run-unit-test

-include $(SANITIZED_OBJECTS:.o=.d) $(UNIT_SOURCES:%.c=$(BUILD)/sanitized/%.d)
-include $(patsubst %.c,$(BUILD)/plain/%.d,$(UNIT_SOURCES) $(UNIT_SUPPORT))
