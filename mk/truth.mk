# `make truth` compares stacks with independent witnesses. TRUTH_FLAGS goes to tests/truth/run.py.

.PHONY: truth truth-short run-truth
truth truth-short:
	+$(call provisioned,test test-all truth-python truth-native,run-truth \
		$(if $(filter truth-short,$@),TRUTH_FLAGS='--short $(TRUTH_FLAGS)'))

run-truth: all
	$(Q)STACKTAP=$(BUILD)/stacktap PYTHONPATH=tests/e2e $(PYTHON) tests/truth/run.py $(TRUTH_FLAGS)
