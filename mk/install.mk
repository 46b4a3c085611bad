# `make install` puts everything under $(DESTDIR)$(PREFIX).

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include

.PHONY: install install-program install-library
install: install-program install-library

install-program: all
	$(Q)install -D -m 755 $(BUILD)/stacktap "$(DESTDIR)$(BINDIR)/stacktap"

install-library: library
	$(Q)install -D -m 644 include/stacktap.h "$(DESTDIR)$(INCLUDEDIR)/stacktap.h"
	$(Q)install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/libstacktap.a $(BUILD)/$(SHARED_LIBRARY)
	$(Q)ln -sf $(SHARED_LIBRARY) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	$(Q)ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libstacktap.so"
	$(Q)sed -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|' \
		-e 's|@VERSION@|$(VERSION)|; s|@LIBRARIES@|$(LIBRARY_NEEDS)|' src/api/stacktap.pc.in | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/stacktap.pc"
