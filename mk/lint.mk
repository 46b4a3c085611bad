# `make lint` checks every source file. clang-tidy is slow, so it runs once for each file, in
# parallel, and again only when that file or a header of it has changed.

SOURCE_FOLDERS := $(wildcard .ci bpf examples include packaging scripts src tests vmlinux)
sources = $(call files_under,$(SOURCE_FOLDERS),$(1))
scripts = $(sort $(shell find $(SOURCE_FOLDERS) -type f -perm -u+x ! -name '*.*' \
	-exec awk 'FNR == 1 && /^.!.*$(1)/ { print FILENAME }' {} +))

PYTHON_FILES = $(call sources,*.py) $(call scripts,python)
# The programs that tests observe do odd things on purpose; the compiler's warnings cover them.
TIDY_STAMPS := $(patsubst %,$(BUILD)/tidy/%.ok,$(filter-out tests/programs/%,$(call sources,*.c)))

.PHONY: lint lint-format lint-tidy lint-python lint-shell format
lint:
	+$(call provisioned,lint cross,--keep-going lint-format lint-python lint-shell lint-page lint-tidy)

format:
	$(Q)clang-format -i $(call sources,*.[ch])

lint-format:
	$(Q)clang-format --dry-run --Werror $(call sources,*.[ch])

lint-python:
	$(Q)$(PYTHON) -m flake8 $(PYTHON_FILES)
	$(Q)MYPYPATH=tests/vm $(PYTHON) -m mypy --strict --scripts-are-modules --no-error-summary \
		--follow-imports=silent --allow-untyped-calls --cache-dir=$(BUILD)/mypy \
		$(filter-out tests/%,$(PYTHON_FILES))

lint-shell:
	$(Q)shellcheck --external-sources $(call sources,*.sh) $(call scripts,sh$$)

lint-tidy: $(TIDY_STAMPS)

# The analyzer spends its whole budget on every function with a few loops, and by default that
# takes seconds for each.
ANALYZER_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=25000

$(BUILD)/tidy/%.ok: TIDY_FLAGS = $(PREPROCESS)
$(call only_for,arm64,$(TIDY_STAMPS)): TIDY_FLAGS = $(PREPROCESS) --target=$(call triplet_of,arm64) \
	-idirafter /usr/include
$(BUILD)/tidy/bpf/%.ok: TIDY_FLAGS = $(BPF_FLAGS) -O2
$(BUILD)/tidy/%.ok: % .clang-tidy $(wildcard */.clang-tidy) | $(GENERATED_FILES)
	$(say) TIDY $<
	$(Q)$(CLANG) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	$(Q)clang-tidy --quiet $< -- $(TIDY_FLAGS) $(ANALYZER_BUDGET) -fno-caret-diagnostics
	$(Q)touch $@

-include $(TIDY_STAMPS:.ok=.d)
