"""watch: every death that dumps core, and the deaths that give no event."""
import os
import re
import signal

import pytest

from harness.architecture import IS_ARM64
from harness.sandbox import Sandbox
from harness.tools import DEBIAN_PYTHON, STACKTAP
from harness.watching import RUN, events_of, line_of, names, start_watch

PYTHON_CHAIN = ["<module>", "outer", "inner", "<module>"]
KILL_PROCESS, KILL_THREAD, TRAP = 0x80000000, 0, 0x30000
HANDLE = "signal.signal(signal.{}, lambda *_: None)"


@pytest.fixture
def deaths(compiled):
    return compiled("watch/deaths.c", "-g", "-shared", "-fPIC")


@pytest.fixture
def watched(stacktap, target, deaths):
    """Run a statement to the given status, and return the watch's result."""
    def run(statement, status, *rules):
        process = target(DEBIAN_PYTHON, RUN, deaths, statement)
        watch = start_watch(stacktap, process, "-f", "json",
                            *(f"--on={rule}" for rule in rules or ["crash"]))
        process.finish(status, "\n")
        return watch.finish()
    return run


@pytest.mark.quick("library.stop_here()-stop_here-the last")
@pytest.mark.parametrize("statement, function, comment", [
    ("library.stop_here()", "stop_here", "the last"),
    ("library.pass_a_breakpoint()", "pass_a_breakpoint", "passed"),
    ("library.handle_by_raising(5); library.pass_a_breakpoint()", "pass_a_breakpoint", "passed"),
])
def test_a_breakpoint(watched, statement, function, comment):
    [event] = events_of(watched(statement, -signal.SIGTRAP))
    assert event["signal"] == "SIGTRAP"
    assert event["code"] == ("TRAP_BRKPT" if IS_ARM64 else "SI_KERNEL")
    assert names(event, "python") == PYTHON_CHAIN
    assert not names(event, "marker")
    assert names(event)[-1] == function
    assert event["frames"][-1]["line"] == line_of("watch/deaths.c", f"BREAKPOINT(); /* {comment}")


@pytest.mark.quick("process")
@pytest.mark.parametrize("setup", [
    f"library.forbid({KILL_PROCESS})",
    f"library.forbid({KILL_THREAD})",
    f"library.forbid({TRAP})",
    f"{HANDLE.format('SIGSYS')}; library.forbid({KILL_PROCESS})",
    f"library.handle_by_raising(31); library.forbid({TRAP})",
    f"threading.Thread(target=threading.Event().wait).start(); library.forbid({KILL_PROCESS})",
], ids=["process", "only thread", "trap", "despite a handler", "raised again", "two threads"])
def test_a_forbidden_system_call(watched, setup):
    [event] = events_of(watched(f"{setup}; library.ask_for_session()", -signal.SIGSYS))
    assert (event["signal"], event["code"]) == ("SIGSYS", "SYS_SECCOMP")
    assert event["system_call"] == "getsid"
    assert names(event, "python") == PYTHON_CHAIN
    assert names(event)[-2:] == ["ask_for_session", "getsid"]


ONE_THREAD_IS_KILLED = f"""\
def sandboxed(): library.forbid({KILL_THREAD}); library.ask_for_session()
threading.Thread(target=sandboxed, daemon=True).start()
while len(os.listdir('/proc/self/task')) > 1: os.sched_yield()"""


def killed_thread(result):
    assert "crash: 1 event\n" in result.stderr
    [event] = events_of(result)
    assert (event["signal"], event["system_call"]) == ("SIGSYS", "getsid")
    assert event["thread_only"] and event["tid"] != event["pid"]
    return event


def test_a_thread_that_is_killed_alone(watched):
    event = killed_thread(watched(ONE_THREAD_IS_KILLED, 0))
    # The stack is there if the tracepoint comes before the release of the memory.
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 16):
        assert names(event, "python")[-1] == "sandboxed"
        assert names(event)[-2:] == ["ask_for_session", "getsid"]


@pytest.mark.vm_only
def test_such_a_thread_on_debian_kernels(guest, deaths):
    event = killed_thread(guest.run(
        "sh", "-c", 'echo | "$@"', "sh", STACKTAP, "watch", "-f", "json", "--on", "crash", "--on",
        "signal:HUP", "--", DEBIAN_PYTHON, RUN, deaths, ONE_THREAD_IS_KILLED))
    assert names(event) == ["[truncated: exit]"]


@pytest.mark.slow
@pytest.mark.parametrize("before, after", [
    ("signal.signal(10, signal.SIG_IGN)", "pass"),
    ("signal.pthread_sigmask(signal.SIG_BLOCK, [10])", "signal.sigwait([10])"),
], ids=["ignored", "sigwait"])
def test_signals_that_are_not_delivered_are_counted(watched, before, after):
    result = watched(f"{before}\nfor _ in range(3): os.kill(os.getpid(), 10); {after}", 0,
                     "signal:USR1")
    assert "signal:USR1: could not watch 3 of them: sent, but ignored" in result.stderr


@pytest.mark.slow
def test_a_fault_in_a_sandboxs_handler_is_the_handlers(watched):
    [event] = events_of(watched(f"library.handle_by_faulting(31); library.forbid({TRAP}); "
                                "library.ask_for_session()", -signal.SIGSEGV))
    assert (event["signal"], names(event)[-1]) == ("SIGSEGV", "emulate_badly")


@pytest.mark.slow
@pytest.mark.parametrize("limit, work, death, words", [
    ("RLIMIT_CPU, (1, 100)", "while True: pass", signal.SIGXCPU, "limit on CPU time reached)\n"),
    ("RLIMIT_FSIZE, (0, 0)", "os.write(os.open('file', os.O_CREAT | os.O_WRONLY), b'x')",
     signal.SIGXFSZ, "limit on file size reached)\n"),
    ("RLIMIT_CORE, (0, 0)", "os.kill(os.getpid(), signal.SIGQUIT)", signal.SIGQUIT,
     "sent by kill) from process"),
], ids=["CPU time", "file size", "quit"])
def test_limits_and_quit(stacktap, limit, work, death, words):
    statement = ("import resource; signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n"
                 f"resource.setrlimit(resource.{limit})\n{work}")
    result = stacktap.run("watch", "--on", "crash", "--", DEBIAN_PYTHON, RUN, "", statement,
                          input="\n", status=128 + death)
    assert f"#1 crash: {death.name} (" in result.stdout and words in result.stdout
    assert 'File "<string>", line 3, in <module>' in result.stdout
    assert result.stderr == "stacktap: crash: 1 event\n"


def test_what_is_handled_is_no_crash(watched):
    others = ["SIGQUIT", "SIGXCPU", "SIGXFSZ"]
    statement = "; ".join([
        *map(HANDLE.format, ["SIGTRAP", "SIGSYS", *others]), "library.pass_a_breakpoint()",
        f"library.forbid({TRAP})", "library.ask_for_session()",
        *(f"signal.raise_signal(signal.{name})" for name in others)])
    events = events_of(watched(statement, 0, "crash", "signal:TRAP", "signal:SYS"))
    assert [event["on"] for event in events] == ["signal:TRAP", "signal:SYS"]


@pytest.mark.full
def test_what_a_debugger_takes_is_no_crash(stacktap, deaths):
    result = stacktap.run("watch", "--on", "crash", "--", "gdb", "-nx", "-batch", "-ex", "run",
                          "-ex", "continue", "--args", DEBIAN_PYTHON, "-c",
                          f"import ctypes; ctypes.CDLL('{deaths}').pass_a_breakpoint()")
    assert "received signal SIGTRAP" in result.stdout and "exited normally" in result.stdout
    assert "crash: 0 events\n" in result.stderr


@pytest.mark.slow
def test_what_the_first_process_of_a_namespace_survives_is_no_crash(stacktap):
    statement = ("signal.pthread_sigmask(signal.SIG_BLOCK, [3]); signal.raise_signal(3); "
                 "signal.pthread_sigmask(signal.SIG_UNBLOCK, [3])")
    result = stacktap.run("watch", "--on", "crash", "--on", "signal:QUIT", "--", "unshare", "--pid",
                          "--fork", DEBIAN_PYTHON, RUN, "", statement, input="\n")
    assert result.stderr == "stacktap: crash: 0 events\nstacktap: signal:QUIT: 1 event\n"


@pytest.mark.quick("crash-9")
@pytest.mark.parametrize("rule, death", [
    ("crash", signal.SIGKILL), ("crash", signal.SIGTERM), ("throw", signal.SIGSEGV),
    ("signal:USR1", signal.SIGUSR2), ("stall:1s", signal.SIGTRAP)])
def test_a_death_without_an_event_is_told(stacktap, rule, death):
    statement = ("print(os.getpid(), flush=True); "
                 "threading.Thread(target=threading.Event().wait).start(); "
                 f"os.kill(os.getpid(), {death:d}); signal.pause()")
    result = stacktap.run("watch", "--on", rule, "--", DEBIAN_PYTHON, RUN, "", statement,
                          input="\n", status=128 + death)
    pid = result.stdout.split()[1]
    assert f"process {pid} (python3) was ended by {death.name} without an event" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("statement, status, rule, count", [
    ("os._exit(137)", 137, "crash", 0),
    ("os.abort()", -signal.SIGABRT, "crash", 1),
    ("os.kill(os.getpid(), 9)", -signal.SIGKILL, "signal:KILL", 1),
    ("signal.pthread_sigmask(signal.SIG_BLOCK, [15]); "
     "threading.Thread(target=threading.Event().wait).start(); os.kill(os.getpid(), 15); "
     "signal.pthread_sigmask(signal.SIG_UNBLOCK, [15])", -signal.SIGTERM, "signal:TERM", 1),
], ids=["exit", "crash", "kill", "unblocked"])
def test_other_ends_are_not(watched, statement, status, rule, count):
    result = watched(statement, status, rule)
    assert len(events_of(result)) == count
    assert result.stderr == f"stacktap: {rule}: {count} event{'s' * (count != 1)}\n"


@pytest.mark.slow
def test_a_watch_of_nothing_says_so(stacktap, spawn):
    sandbox = Sandbox(spawn, stacktap)
    result = stacktap.run("watch", "--match", "^absent$", "-d", "100ms", "--on", "crash",
                          under=sandbox.enter)
    assert result.stderr.endswith("crash: could not watch: there was no process to observe\n")
