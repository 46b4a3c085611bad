# The systemd unit's part of `make install`. The service is installed, but not enabled.

UNIT = $(PREFIX)/lib/systemd/system/stacktap.service
SYSUSERS = $(PREFIX)/lib/sysusers.d/stacktap.conf
DROP_IN = $(DATADIR)/stacktap/debian.conf

.PHONY: install-service
install: install-service

# systemd looks only under these two prefixes. A package creates the user when it is installed.
install-service:
	$(Q)install -D -m 644 packaging/systemd/stacktap.service "$(DESTDIR)$(UNIT)"
	$(Q)install -D -m 644 packaging/systemd/sysusers.conf "$(DESTDIR)$(SYSUSERS)"
	$(Q)install -D -m 644 packaging/systemd/debian.conf "$(DESTDIR)$(DROP_IN)"
	$(Q)if [ -z "$(DESTDIR)" ] && [ "$(filter /usr /usr/local,$(PREFIX))" ] && \
		[ "$$(id -u)" = 0 ] && command -v systemd-sysusers >/dev/null; then \
		systemd-sysusers "$(SYSUSERS)"; fi
