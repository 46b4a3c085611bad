# What the build needs is checked before anything is compiled, and installed only by the targets
# that are run with sudo.

TOOLS = $(firstword $(CC)) $(CLANG) $(BPFTOOL) $(PROTOC_C) $(lastword $(PKG_CONFIG))
# Libraries that pkg-config does not know.
HEADERS := uthash.h libiberty/demangle.h

$(BUILD)/dependencies.ok: scripts/packages/build.txt
	$(Q)missing=; \
	for tool in $(TOOLS); do command -v $$tool >/dev/null || missing="$$missing $${tool##*/}"; done; \
	! command -v $(lastword $(PKG_CONFIG)) >/dev/null || for package in $(PACKAGES); do \
		$(PKG_CONFIG) --exists $$package || missing="$$missing $$package"; done; \
	! command -v $(firstword $(CC)) >/dev/null || for header in $(HEADERS); do \
		$(CC) $(CPPFLAGS) -E -include $$header -xc /dev/null >/dev/null 2>&1 || \
		missing="$$missing $$header"; done; \
	[ -z "$$missing" ] || { echo "cannot build without:$$missing;" \
		"on Debian, run 'sudo scripts/debian-packages build$(if $(SYSROOT), cross)'" >&2; exit 1; }
	$(Q)mkdir -p $(@D) && touch $@

$(PROTO_SOURCES) $(SKELETONS:$(GENERATED)/%.skel.h=$(BUILD)/bpf/%.o) $(CORE_OBJECTS): \
	| $(BUILD)/dependencies.ok

# +$(call provisioned,LISTS,GOALS) installs the packages of LISTS, then makes GOALS. That takes a
# second make, since pkg-config was asked when this one started. Under sudo the build directory is
# handed back afterwards, so that a later plain `make` can write to it.
define provisioned
$(Q)scripts/debian-packages build $(1) || exit; \
trap '[ -z "$$SUDO_UID" ] || chown -fhR --from=0 "$$SUDO_UID:$$SUDO_GID" $(BUILD)' EXIT; \
trap 'exit 1' HUP INT TERM; \
$(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) $(2)
endef
