# User space opens both builds of the capture programs through one skeleton, so the compiler must
# have laid out their variables alike.

variables_of = sed -n '/__rodata {/,/\*bss;/{s/capture_plain/capture/;p}' $(1)

$(BUILD)/bpf/same-variables.ok: $(GENERATED)/capture.skel.h $(GENERATED)/capture_plain.skel.h
	$(Q)$(call variables_of,$<) >$@
	$(Q)$(call variables_of,$(word 2,$^)) | diff $@ -

$(BUILD)/obj/src/capture/programs.o: | $(BUILD)/bpf/same-variables.ok
$(BUILD)/bpf/capture_plain.o: bpf/capture.bpf.c

# The executable has both builds compressed, which saves 730 KB and costs a millisecond.
$(GENERATED)/%.packed.inc: $(GENERATED)/%.skel.h scripts/embed-bytes
	$(say) EMBED $@
	$(Q)scripts/embed-bytes <$(BUILD)/bpf/$*.linked.o >$@

# So their skeletons go without the copy that bpftool puts in.
$(GENERATED)/capture.skel.h $(GENERATED)/capture_plain.skel.h: SKELETON_EDIT = \
	/^\\[x0].*\\$$/d; s/\*sz = [0-9]\+/*sz = 0/

# For tests: the executable with the BPF programs of another compiler. Only the files that hold
# those are compiled again.
OTHER_CLANG := clang-19
OTHER_BUILD := $(BUILD)/$(OTHER_CLANG)
SKELETON_USERS = $(patsubst %.c,obj/%.o,$(shell grep -rlF --include='*.c' '.skel.h"' src))

.PHONY: for-other-clang
for-other-clang: all
	+$(Q)$(MAKE) --no-print-directory BUILD=$(OTHER_BUILD) CLANG=$(OTHER_CLANG) \
		$(SKELETON_USERS:%=$(OTHER_BUILD)/%)
	$(Q)$(LINK) -o $(OTHER_BUILD)/stacktap $(SKELETON_USERS:%=$(OTHER_BUILD)/%) \
		$(filter-out $(SKELETON_USERS:%=$(BUILD)/%),$(CLI_OBJECTS) $(CORE_OBJECTS)) $(LIBRARIES)

run-full-tests run-vm-tests: for-other-clang
