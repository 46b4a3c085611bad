# `make wheel` packs the one file for pip. `make release` gathers all that is handed to others.

RELEASE = $(DISTDIR)/release-$(VERSION)
RELEASED = $(RELEASE)/stacktap-$(VERSION)

.PHONY: wheel release pack-wheel pack-release pack-architectures pack-architecture
wheel:
	+$(call provisioned,static $(if $(SYSROOT),cross),pack-wheel)

release:
	+$(call provisioned,static cross,pack-release)

make_wheel = $(PYTHON) packaging/wheel/make-wheel $(VERSION) $(firstword $(subst -, ,$(TRIPLET))) \
	$(STATIC)

pack-wheel: static-files
	$(Q)$(make_wheel) "$(DISTDIR)"

# The manual in each package is written by HOST_BUILD's executable, which this machine can run.
pack-architecture: static-files
	$(Q)install $(STATIC)/stacktap "$(RELEASED)-linux-$(ARCH)"
	$(Q)install -m 644 $(STATIC)/third-party.txt "$(RELEASED)-third-party-$(ARCH).txt"
	$(Q)$(make_wheel) "$(RELEASE)" >/dev/null
	+$(Q)ONE_FILE=$(STATIC) packaging/debian/make-deb $(VERSION) $(DEBIAN_ARCH) "$(RELEASE)" \
		$(MAKE) --no-print-directory ARCH=$(HOST_ARCH) BUILD=$(HOST_BUILD) >/dev/null
	$(Q)tar --create --gzip --file "$(RELEASED)-relink-$(ARCH).tar.gz" --dereference --sort=name \
		--owner=0 --group=0 --transform 's|^|stacktap-$(VERSION)-relink-$(ARCH)/|' \
		-C $(abspath $(STATIC)) stacktap.o lib libc third-party.txt \
		-C $(CURDIR)/packaging/static link relinking.txt musl -C $(CURDIR)/scripts static-libraries
	$(Q)cd "$(RELEASE)/sources" && while read -r suite name version; do \
		$(CURDIR)/scripts/debian-apt $$suite $(subst x86_64,amd64,$(HOST_ARCH)) source \
			--only-source --download-only "$$name=$$version" </dev/null >/dev/null || { \
		echo "$$name $$version" > ../lacking; \
		echo "the mirror lacks the source of $$name $$version; if Debian has replaced it," \
			"delete the cache's folders static-* and apt-*, to link what it has now" >&2; \
		exit 1; }; done < $(abspath $(STATIC))/sources

pack-architectures:
	$(Q)rm -rf "$(RELEASE)" && mkdir -p "$(RELEASE)/sources"
	+$(Q)$(foreach arch,$(ARCHITECTURES),$(MAKE) --no-print-directory pack-architecture \
		ARCH=$(arch) BUILD=$(BUILD)$(addprefix /,$(filter-out $(HOST_ARCH),$(arch))) \
		HOST_BUILD=$(BUILD) DISTDIR="$(DISTDIR)" &&) true

# Some mirrors have a security update but not its source, without which it cannot be handed on.
# The checksums come last, so a folder that has them is whole.
pack-release: all
	+$(Q)$(MAKE) --no-print-directory pack-architectures || { \
		lacking=$$(cat "$(RELEASE)/lacking" 2>/dev/null) && \
		$(MAKE) --no-print-directory pack-architectures SUITE=bookworm && \
		echo "The libraries of this release lack the security updates since Debian's last point" \
			"release, because the mirror had no source of $$lacking. Make it again with a" \
			"mirror that has." | tee "$(RELEASE)/WARNING.txt" >&2; }
	$(Q)cd "$(RELEASE)" && files=$$(find * -type f | sort) && sha256sum $$files > SHA256SUMS
	$(Q)echo "$(RELEASE)"

ifneq ($(and $(SYSROOT),$(filter release,$(MAKECMDGOALS))),)
$(error a release has every architecture; leave ARCH out)
endif
