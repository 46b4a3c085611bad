# `make static` links the one file, which needs no library on the machine that runs it.

# Only `make release` sets another: plain bookworm, which is Debian's last point release.
SUITE = bookworm-security
STATIC := $(BUILD)/static$(if $(filter %-security,$(SUITE)),,-$(SUITE))
# The files that ask which build they are in are compiled again; all other objects are reused.
STATIC_VARIANTS := $(shell grep -lF '"base/dynamic_library.h"' \
	$(filter src/%,$(CLI_SOURCES) $(CORE_SOURCES)))
STATIC_OWN := $(patsubst %.c,$(STATIC)/obj/%.o,$(STATIC_VARIANTS) $(wildcard packaging/static/*.c))
STATIC_OBJECTS := $(STATIC_OWN) \
	$(filter-out $(STATIC_VARIANTS:%.c=$(BUILD)/obj/%.o),$(CLI_OBJECTS) $(CORE_OBJECTS))
# Those that the ordinary build links, those that it loads, and what they need in turn.
STATIC_ARCHIVES = $(patsubst -l%,lib%.a,$(sort $(filter -l%,$(LIBRARIES)) \
	-lcurl -ldebuginfod -liconv -lmicrohttpd -lpcre2-8 \
	-lbz2 -lgmp -lgnutls -lhogweed -lidn2 -lnettle -ltasn1 -lunistring))

.PHONY: static static-files ask-the-cache
static:
	+$(call provisioned,static $(if $(SYSROOT),cross),static-files)

static-files: $(STATIC)/stacktap $(STATIC)/third-party.txt

# It lists the cache's folders, and is newer than the executable only if one of them has changed.
$(STATIC)/libraries: ask-the-cache | $(BUILD)/dependencies.ok
	$(Q)mkdir -p $(@D) && scripts/static-libraries $(SUITE) $(DEBIAN_ARCH) $(CC) > $@.new
	$(Q)if cmp -s $@.new $@ && [ -z "$$(find $$(cat $@) -name .ready -newer $@)" ]; \
		then rm $@.new; else mv $@.new $@; fi

$(STATIC)/obj/%.o: %.c | $(GENERATED_FILES)
	$(say) CC "$< (static)"
	$(Q)$(CC) $(PREPROCESS) -DSTACKTAP_STATIC -D_FORTIFY_SOURCE=2 $(WARNINGS) $(HARDENING) \
		$(CFLAGS) $(EMBEDDING) -MD -MP -c -o $@ $<

STATIC_EMBEDDERS := $(patsubst %,$(STATIC)/obj/packaging/static/%.o,characters terminals)
$(STATIC_EMBEDDERS): EMBEDDING = -Wa,-I$$(head -n 1 $(STATIC)/libraries)
$(STATIC_EMBEDDERS): $(STATIC)/libraries

$(STATIC)/stacktap.o: $(STATIC_OBJECTS)
	$(Q)$(CC) -r -nostdlib -Wl,--strip-debug -o $@ $^

# $(call gather_archives,FOLDER,FILES) takes each from the last of the cache's folders that has it.
gather_archives = rm -rf $(1) && mkdir $(1) && for file in $(2); do \
	for folder in $$(cat $(STATIC)/libraries); do \
		[ ! -f $$folder/lib/$$file ] || ln -sf $$folder/lib/$$file $(1); done; \
	[ -f $(1)/$$file ] || { echo "no package of scripts/packages/archives.txt has $$file" >&2; exit 1; }; \
	done

$(STATIC)/stacktap: $(STATIC)/stacktap.o $(STATIC)/libraries packaging/static/link mk/static.mk
	$(say) LINK $@
	$(Q)$(call gather_archives,$(STATIC)/lib,$(STATIC_ARCHIVES))
	$(Q)$(call gather_archives,$(STATIC)/libc,libc.a rcrt1.o crti.o crtn.o)
	$(Q)cd $(STATIC) && $(CURDIR)/packaging/static/link $(CC)

$(STATIC)/third-party.txt: $(STATIC)/stacktap packaging/static/inventory
	$(Q)$(PYTHON) packaging/static/inventory $(STATIC) $(STATIC_OBJECTS:.o=.d)

.PHONY: static-for-arm64-guests
static-for-arm64-guests: for-arm64-guests
	+$(Q)$(MAKE) --no-print-directory ARCH=arm64 BUILD=$(BUILD)/arm64 static-files

run-vm-tests: static-for-arm64-guests

-include $(STATIC_OWN:.o=.d)
