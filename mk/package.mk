# The manual's part of `make install`; `make uninstall`, `make dist`, `make deb` and `make docs`.

DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/stacktap

MAN_PAGE = $(MANDIR)/man1/stacktap.1
BASH_COMPLETION = $(DATADIR)/bash-completion/completions/stacktap
# Debian's zsh looks in site-functions only under /usr/local.
ZSH_COMPLETION = $(DATADIR)/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)/_stacktap
DOCUMENTS := $(wildcard docs/*.md docs/images/*)

.PHONY: install-manual uninstall dist deb docs
install: install-manual

# Nothing is written to the build directory, which under sudo is not root's.
install_generated = text=$$($(BUILD)/stacktap generate $(1)) && \
	printf '%s\n' "$$text" | install -D -m 644 /dev/stdin "$(DESTDIR)$(2)"

install-manual: all
	$(Q)$(call install_generated,man,$(MAN_PAGE))
	$(Q)$(call install_generated,bash,$(BASH_COMPLETION))
	$(Q)$(call install_generated,zsh,$(ZSH_COMPLETION))
	$(Q)for file in $(DOCUMENTS:docs/%=%); do \
		install -D -m 644 docs/$$file "$(DESTDIR)$(DOCDIR)/$$file" || exit; done

uninstall:
	$(Q)rm -f "$(DESTDIR)$(BINDIR)/stacktap" "$(DESTDIR)$(INCLUDEDIR)/stacktap.h" \
		$(foreach file,libstacktap.a libstacktap.so $(SONAME) $(SHARED_LIBRARY) \
			pkgconfig/stacktap.pc,"$(DESTDIR)$(LIBDIR)/$(file)") \
		"$(DESTDIR)$(MAN_PAGE)" "$(DESTDIR)$(BASH_COMPLETION)" "$(DESTDIR)$(ZSH_COMPLETION)" \
		"$(DESTDIR)$(UNIT)" "$(DESTDIR)$(SYSUSERS)" "$(DESTDIR)$(DROP_IN)" \
		$(DOCUMENTS:docs/%="$(DESTDIR)$(DOCDIR)/%")
	$(Q)for folder in "$(DESTDIR)$(DOCDIR)/images" "$(DESTDIR)$(DOCDIR)" \
		"$(DESTDIR)$(DATADIR)/stacktap"; do \
		[ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder"; done

# Where the archive and the package go.
DISTDIR ?= $(BUILD)

dist:
	$(Q)mkdir -p "$(DISTDIR)"
	$(Q)git archive --prefix=stacktap-$(VERSION)/ -o "$(DISTDIR)/stacktap-$(VERSION).tar.gz" HEAD
	$(Q)echo "$(DISTDIR)/stacktap-$(VERSION).tar.gz"

deb: all library
	+$(Q)packaging/debian/make-deb $(VERSION) $(DEBIAN_ARCH) "$(DISTDIR)" \
		$(MAKE) --no-print-directory

docs: all
	$(Q)$(BUILD)/stacktap generate markdown > $(BUILD)/reference.md
	$(Q)cp $(BUILD)/reference.md docs/reference.md
