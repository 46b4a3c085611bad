# Unit tests: every tests/unit/test_*.c is one cmocka program, built under ASan and UBSan.
# The other files in that folder are shared by all of them.

SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
UNIT_PROGRAMS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)
SANITIZED_OBJECTS := $(patsubst %.c,$(BUILD)/sanitized/%.o,$(CORE_SOURCES) $(UNIT_SUPPORT) \
	$(filter-out src/cli/main.c,$(CLI_SOURCES)))
# tests/unit/shortage.c can make these fail.
ALLOCATORS := malloc calloc realloc reallocarray strdup strndup asprintf vasprintf open_memstream

$(BUILD)/sanitized/%.o: %.c | $(GENERATED_FILES)
	$(say) CC "$< (sanitized)"
	$(Q)$(CC) $(PREPROCESS) $(WARNINGS) $(SANITIZE) -MD -MP -c -o $@ $<

$(BUILD)/sanitized/core.a: $(SANITIZED_OBJECTS)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/core.a
	$(say) LINK $@
	$(Q)$(CC) $(SANITIZE) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES) -lcmocka \
		$(ALLOCATORS:%=-Wl,--wrap=%)

.PHONY: test-unit
test-unit: $(UNIT_PROGRAMS)
	$(Q)printf '%s\n' $(UNIT_PROGRAMS) | xargs -n 1 -P $(TEST_JOBS) scripts/run-unit-test

-include $(SANITIZED_OBJECTS:.o=.d) $(UNIT_SOURCES:%.c=$(BUILD)/sanitized/%.d)
