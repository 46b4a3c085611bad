# `make demo` shows a mixed traceback; `make bench` measures. BENCH_FLAGS goes to the benchmarks.

.PHONY: demo bench run-demo run-bench
demo:
	+$(call provisioned,demo,run-demo)

bench:
	+$(call provisioned,bench,run-bench)

# The whole report would push the stack that matters off the screen.
run-demo: all
	$(BUILD)/stacktap record -o $(BUILD)/demo.txt -- $(firstword $(PYTHON)) examples/mixed_stack.py
	$(Q)echo; sed '/^Stack 2:/,$$d' $(BUILD)/demo.txt
	$(Q)echo "That is one stack: Python called C, which called Python, which called the kernel."
	$(Q)echo "The whole report is in $(BUILD)/demo.txt. For a process of your own:"
	$(Q)echo "  sudo $(BUILD)/stacktap record -p PID -d 10 -o -"

run-bench: all
	$(Q)STACKTAP=$(BUILD)/stacktap PYTHONPATH=tests/e2e $(PYTHON) tests/bench/run.py $(BENCH_FLAGS)
