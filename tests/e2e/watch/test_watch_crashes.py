"""watch: crashes and signals."""
import json
import os
import shutil
import signal
from collections import Counter

import pytest

from harness.architecture import IS_ARM64, is_in_call
from harness.processes import read_until, wait_until
from harness.sandbox import Sandbox
from harness.tools import DEBIAN_PYTHON, STACKTAP
from harness.watching import RUN, events_of, line_of, names, start_watch, step

PYTHON_CHAIN = ["<module>", "outer", "inner", "<module>"]
LIBRARY_FLAGS = ("-g", "-shared", "-fPIC", "-fno-optimize-sibling-calls")


@pytest.fixture
def faults(compiled):
    return compiled("watch/faults.c", *LIBRARY_FLAGS)


@pytest.fixture
def crash(stacktap, target, faults):
    """Run a statement to its death by a signal, and return the one event."""
    def run(statement, death, *flags, python=DEBIAN_PYTHON):
        process = target(python, RUN, faults, statement)
        watch = start_watch(stacktap, process, "--on", "crash", "-f", "json", *flags)
        process.finish(-death, "\n")
        [event] = events_of(watch.finish())
        assert event["pid"] == process.pid
        return event
    return run


def assert_at_the_store(event):
    assert (event["signal"], event["code"], event["address"]) == ("SIGSEGV", "SEGV_MAPERR", "0x10")
    assert names(event, "python") == PYTHON_CHAIN
    assert names(event)[-2:] == ["write_to", "store"]
    assert event["frames"][-1]["inlined"]
    assert event["frames"][-1]["line"] == line_of("watch/faults.c", "*place = 1")
    assert not names(event, "marker")


def test_a_fault(crash, some_python):
    assert_at_the_store(crash("library.write_to(16)", signal.SIGSEGV, python=some_python))


@pytest.mark.parametrize("statement, death, code, function", [
    # arm64 divides by zero without a fault, and its instructions must be aligned.
    *([("library.illegal()", signal.SIGTRAP, "TRAP_BRKPT", "illegal"),
       ("library.jump_askew()", signal.SIGBUS, "BUS_ADRALN", "jump_askew")] if IS_ARM64 else
      [("library.divide(0)", signal.SIGFPE, "FPE_INTDIV", "divide"),
       ("library.illegal()", signal.SIGILL, "ILL_ILLOPN", "illegal")]),
    ("library.give_up()", signal.SIGABRT, "SI_TKILL", "abort"),
])
def test_other_deaths(crash, statement, death, code, function):
    event = crash(statement, death)
    assert (event["signal"], event["code"]) == (death.name, code)
    assert function in names(event)


@pytest.mark.quick("faulthandler.enable()-11")
@pytest.mark.parametrize("handlers, death", [
    ("faulthandler.enable()", signal.SIGSEGV),
    ("library.handle_by_returning()", signal.SIGSEGV),
    ("library.handle_by_raising()", signal.SIGSEGV),
    ("library.handle_by_aborting()", signal.SIGABRT),
    ("library.handle_by_looking_around()", signal.SIGABRT),
    ("library.handle_by_raising(); faulthandler.enable()", signal.SIGSEGV),
    ("library.survive(); faulthandler.enable()", signal.SIGSEGV),
])
def test_a_handler_that_ends_the_process(crash, handlers, death):
    assert_at_the_store(crash(f"{handlers}; library.write_to(16)", death))


@pytest.mark.slow
def test_a_handled_signal_that_interrupts_a_call_keeps_its_sender(stacktap, target):
    process = target(DEBIAN_PYTHON, "-X", "faulthandler", "-c",
                     "import signal; print('ready', flush=True); signal.pause()")
    watch = start_watch(stacktap, process, "--on", "crash", "-f", "json")
    wait_until(lambda: is_in_call(process.pid, "pause"), "it waits")
    process.send_signal(signal.SIGABRT)
    process.finish(-signal.SIGABRT)
    [event] = events_of(watch.finish())
    assert (event["code"], event["sender"]) == ("SI_USER", os.getpid())


def test_a_survived_fault_is_not_blamed_for_a_later_abort(crash):
    event = crash("library.survive(); library.give_up()", signal.SIGABRT)
    assert event["signal"] == "SIGABRT"
    assert "give_up" in names(event)


@pytest.mark.slow
@pytest.mark.parametrize("handler", ["pass", "faulthandler.enable()"])
def test_a_stack_overflow(crash, handler):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_STACK, (8 << 20, 8 << 20))"
    event = crash(f"{limit}; {handler}; library.overflow()", signal.SIGSEGV)
    assert event["code"] in ("SEGV_MAPERR", "SEGV_ACCERR")
    assert names(event)[:4] == PYTHON_CHAIN
    assert set(names(event)[-100000:]) == {"overflow"}
    assert not names(event, "marker")


def test_only_python_frames(crash):
    event = crash("faulthandler.enable(); library.write_to(16)", signal.SIGSEGV,
                  "--frames", "python")
    assert (event["address"], names(event)) == ("0x10", PYTHON_CHAIN)


def test_text_of_a_child_that_has_gone_before_it_is_seen(stacktap, target, compiled, tmp_path):
    # Only its user and group are known by then, and those cannot enter another's private home.
    run, source = (shutil.copy(path, tmp_path) for path in (RUN, RUN.with_name("faults.c")))
    faults = compiled(source, *LIBRARY_FLAGS)
    process = target(DEBIAN_PYTHON, run, faults, "os.wait() if os.fork() else library.write_to(16)")
    watch = start_watch(stacktap, process, "--children", "--on", "crash")
    watch.send_signal(signal.SIGSTOP)
    process.finish(0, "\n")
    watch.send_signal(signal.SIGCONT)
    lines = watch.finish().stdout.splitlines()
    assert lines[0] == "#1 crash: SIGSEGV (SEGV_MAPERR, address not mapped) at 0x10"
    place = lines.index(f'  File "{run}", line {line_of(RUN, "exec(statement")}, in inner')
    assert lines[place + 1] == "    exec(statement, NAMES)"
    assert lines[-2] == "    *place = 1;"


def test_a_command_keeps_its_status(stacktap, faults):
    result = stacktap.run("watch", "--on", "crash", "--", DEBIAN_PYTHON, RUN, faults,
                          "library.give_up()", input="\n", status=128 + signal.SIGABRT)
    assert "#1 crash: SIGABRT" in result.stdout


def test_a_quiet_program_and_a_bystander(stacktap, target, faults):
    process = target(DEBIAN_PYTHON, RUN, faults, "library.survive()")
    watch = start_watch(stacktap, process, "--on", "crash", "--on", "throw", "--on", "signal:HUP",
                        "--on", "call:give_up", "--on", "stall:1s")
    target(DEBIAN_PYTHON, RUN, faults, "library.give_up()").finish(-signal.SIGABRT, "\n")
    process.finish(0, "\n")
    result = watch.finish()
    assert result.stdout == ""
    assert result.stderr.count(": 0 events\n") == 5


@pytest.mark.full
def test_go_survives_its_faults(stacktap, target, go_build):
    process = target(go_build("watch/survivor.go"))
    watch = start_watch(stacktap, process, "--on", "crash", "--on", "signal:SEGV",
                        "--on", "call:runtime.sigpanic", "-f", "json")
    process.finish(0, "\n")
    seen = Counter((event["event"], *names(event)[-2:]) for event in events_of(watch.finish()))
    assert seen.pop(("signal", "main.fault", "main.store")) == 3
    # Go fakes a call from the faulting instruction, and starts a function again if it is preempted.
    assert seen.pop(("call", "main.store", "runtime.sigpanic")) >= 3
    assert not seen


def test_signals_handled_and_fatal(stacktap, target):
    process = target(DEBIAN_PYTHON, RUN, "", "signal.signal(signal.SIGUSR1, lambda *_: None); "
                     "threading.Thread(target=threading.Event().wait).start()",
                     "signal.raise_signal(signal.SIGUSR1)", "pass")
    watch = start_watch(stacktap, process, "--on", "signal:usr1", "--on", "signal:SIGTERM",
                        "-f", "json")
    step(process)
    step(process)
    os.kill(process.pid, signal.SIGTERM)
    process.finish(-signal.SIGTERM)
    handled, fatal = events_of(watch.finish())
    assert (handled["signal"], handled["sender"]) == ("SIGUSR1", process.pid)
    assert names(handled, "python") == PYTHON_CHAIN
    assert (fatal["signal"], fatal["tid"]) == ("SIGTERM", process.pid)
    assert names(fatal, "python") == ["<module>"]


def test_a_process_that_comes_later_with_all(stacktap, spawn, faults):
    sandbox = Sandbox(spawn, stacktap)
    watch = stacktap.start("watch", "-a", "--on", "crash", "-f", "json", under=sandbox.enter)
    read_until(watch.stderr.fileno(), b"Ctrl-C ends it\n")
    process = sandbox.target(DEBIAN_PYTHON, RUN, faults, "library.write_to(16)")
    process.finish(-signal.SIGSEGV, "\n")
    event = json.loads(watch.read_line())
    assert event["pid"] == process.inner_pid
    assert_at_the_store(event)


def test_every_kind_on_debian_kernels(guest, compiled):
    library = compiled("watch/throws.cc", "-g", "-shared", "-fPIC", compiler="g++")
    console = guest.console()
    script = """mount -t cgroup2 none /sys/fs/cgroup; group=/sys/fs/cgroup/watched.service
        mkdir $group
        "$0" watch -f json --on crash --on throw --on "call:$3:sell" --on stall:1h \\
            --on signal:HUP -- sh -c 'echo $$ >$0/cgroup.procs; exec "$@" </dev/null' $group "$@"
        rmdir $group"""
    result = guest.run("unshare", "--mount", "sh", "-c", script, STACKTAP, DEBIAN_PYTHON, RUN,
                       library, "library.sell(-1)")
    assert "Call Trace" not in guest.console().removeprefix(console)
    events = events_of(result)
    assert [event["event"] for event in events] == ["call", "throw", "crash"], result.stderr
    assert all(names(event, "python") == PYTHON_CHAIN for event in events)
    assert {event["unit"] for event in events} == {"watched.service"}
