# The page of the html format, and the history page of `serve`, are put together from their sources
# and compiled in.

PAGE := src/format/html
PAGE_SCRIPTS := $(patsubst %,$(PAGE)/%.js,caches elements amounts profile sums store state search tree \
	view graph table functions answer panel controls main)

$(GENERATED)/html_page.inc: scripts/embed-page $(PAGE)/page.html $(PAGE)/page.css $(PAGE_SCRIPTS)
	$(say) EMBED $@
	$(Q)$^ > $@

$(BUILD)/obj/src/format/html/html.o $(BUILD)/sanitized/src/format/html/html.o \
	$(BUILD)/tidy/src/format/html/html.c.ok: $(GENERATED)/html_page.inc

HISTORY_PAGE := src/export/history/page
HISTORY_SCRIPTS := $(patsubst %,$(HISTORY_PAGE)/%.js,times question series plot legend chart loader \
	result form main)

$(GENERATED)/history_page.css: $(PAGE)/page.css $(HISTORY_PAGE)/page.css
	$(say) JOIN $@
	$(Q)cat $^ > $@

$(GENERATED)/history_page.inc: scripts/embed-page $(HISTORY_PAGE)/page.html \
		$(GENERATED)/history_page.css $(patsubst %,$(PAGE)/%.js,elements amounts store) \
		$(HISTORY_SCRIPTS)
	$(say) EMBED $@
	$(Q)$^ > $@

$(patsubst %,$(BUILD)/%/src/export/history/answers.o,obj sanitized tsan) \
	$(BUILD)/tidy/src/export/history/answers.c.ok: $(GENERATED)/history_page.inc

# Debian's eslint finds its modules only through NODE_PATH if node is not Debian's own.
.PHONY: lint-page
lint-page:
	$(Q)NODE_PATH=/usr/share/nodejs:/usr/lib/nodejs eslint --format unix --max-warnings 0 \
		$(PAGE_SCRIPTS) $(HISTORY_SCRIPTS)
	$(Q)tsc --project $(PAGE)
	$(Q)tsc --project $(HISTORY_PAGE)
