# The page of the html format is put together from its sources, and compiled in.

PAGE := src/format/html
PAGE_SCRIPTS := $(patsubst %,$(PAGE)/%.js,caches elements amounts profile sums state search tree \
	view graph table functions answer panel controls main)

$(GENERATED)/html_page.inc: scripts/embed-page $(PAGE)/page.html $(PAGE)/page.css $(PAGE_SCRIPTS)
	$(say) EMBED $@
	$(Q)$^ > $@

$(BUILD)/obj/src/format/html/html.o $(BUILD)/sanitized/src/format/html/html.o \
	$(BUILD)/tidy/src/format/html/html.c.ok: $(GENERATED)/html_page.inc

# Debian's eslint finds its modules only through NODE_PATH if node is not Debian's own.
.PHONY: lint-page
lint-page:
	$(Q)NODE_PATH=/usr/share/nodejs:/usr/lib/nodejs eslint --format unix --max-warnings 0 $(PAGE_SCRIPTS)
	$(Q)tsc --project $(PAGE)
