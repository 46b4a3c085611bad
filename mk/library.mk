# libstacktap, static and shared. Both are made from one object, which holds only what the API
# needs, and in which only the API is global.

SONAME := libstacktap.so.0
SHARED_LIBRARY := libstacktap.so.$(VERSION)
API_OBJECTS := $(filter $(BUILD)/obj/src/api/%,$(CORE_OBJECTS))
# libiberty is only ever static, so it goes inside. Curses is the command line's.
LIBRARY_NEEDS = $(filter-out -liberty -lncursesw -ltinfo,$(LIBRARIES))

.PHONY: library
library: $(BUILD)/libstacktap.a $(BUILD)/$(SHARED_LIBRARY)

$(BUILD)/obj/inner.a: $(filter-out $(API_OBJECTS) $(BUILD)/obj/src/export/%,$(CORE_OBJECTS))
	$(Q)rm -f $@ && $(AR) qcsT $@ $^

$(BUILD)/obj/libstacktap.o: $(API_OBJECTS) $(BUILD)/obj/inner.a
	$(Q)$(CC) -r -nostdlib -o $@ $^ -liberty
	$(Q)$(OBJCOPY) --wildcard --keep-global-symbol='stacktap_*' $@

$(BUILD)/libstacktap.a: $(BUILD)/obj/libstacktap.o
	$(say) ARCHIVE $@
	$(Q)rm -f $@ && $(AR) qcs $@ $^

# It is never unloaded: a worker that a target has blocked can outlive its handle.
$(BUILD)/$(SHARED_LIBRARY): $(BUILD)/obj/libstacktap.o src/api/libstacktap.map
	$(say) LINK $@
	$(Q)$(CC) $(CFLAGS) -shared -Wl,-z,relro,-z,now,-z,defs,-z,nodelete,--as-needed $(LDFLAGS) \
		-Wl,-soname,$(SONAME),--version-script=src/api/libstacktap.map,--no-undefined-version \
		-o $@ $< $(LIBRARY_NEEDS)

OBJCOPY ?= objcopy

run-quick-tests run-full-tests: library
