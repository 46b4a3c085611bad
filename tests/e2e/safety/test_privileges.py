"""The capabilities that each command needs and keeps, as docs/security.md lists them."""
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from guest import Guest
from harness.processes import read_until, wait_until
from harness.stacktap import is_sampling
from harness.tools import DEBIAN_PYTHON, PROGRAMS, STACKTAP

LOADING = {"bpf", "perfmon"}
OTHERS = {"sys_ptrace", "dac_read_search"}
OBSERVING = LOADING | OTHERS | {"checkpoint_restore", "syslog", "ipc_lock"}
FILES = {"dac_override", "dac_read_search", "chown", "fowner"}
# Debian's kernels keep perf events for this one.
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
ADMIN = {"sys_admin"} if PARANOID else set()
SOURCES = {"setuid", "setgid"}
USER, OTHER_USER = 61001, 61002

mainline_only = pytest.mark.skipif(PARANOID, reason="kernel.perf_event_paranoid is above 2")


def as_user(capabilities, user=USER):
    names = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    return ("setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups",
            f"--inh-caps={names}", f"--ambient-caps={names}")


def decode(mask):
    names = subprocess.check_output(["/usr/sbin/capsh", f"--decode={mask}"], text=True)
    return set(re.findall(r"cap_(\w+)", names))


@pytest.fixture
def public():
    """A directory that any user can read, unlike tmp_path."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        for file in (STACKTAP, PROGRAMS / "spin.py", PROGRAMS / "common.py"):
            shutil.copy(file, name)
        yield Path(name)


@pytest.fixture
def spinner(target, public):
    return lambda user: target("prlimit", "--core=0", *as_user((), user), DEBIAN_PYTHON,
                               public / "spin.py", cwd="/").pid


@pytest.fixture
def run(spawn, public):
    def start(under, *arguments):
        return spawn(*under, public / STACKTAP.name, *arguments, cwd="/")
    return start


@pytest.mark.quick("own-dump", "another's-record -o - -d 1 -p")
@pytest.mark.parametrize("command", [
    ("dump",), ("record", "-o", "-", "-d", "1", "-p"), ("top", "-d", "1", "-p"),
    ("record", "--mode", "wall", "-o", "-", "-d", "1", "-p")], ids=" ".join)
@pytest.mark.parametrize("owner, least", [(USER, LOADING), (OTHER_USER, LOADING | {"sys_ptrace"})],
                         ids=["own", "another's"])
def test_the_least_set_is_enough(run, spinner, command, owner, least):
    assert "inner" in run(as_user(least | ADMIN), *command, spinner(owner)).finish().stdout


def test_watch_sees_a_crash_with_the_least_set(run, spinner):
    pid = spinner(OTHER_USER)
    watch = run(as_user(LOADING | {"sys_ptrace"} | ADMIN), "watch", "--on", "crash", "--on",
                "stall:1", "-p", pid)
    read_until(watch.stderr.fileno(), b"Ctrl-C ends it\n")
    os.kill(pid, signal.SIGABRT)
    assert re.search("crash: SIGABRT.*inner", watch.finish().stdout, re.S)


def test_a_probe_takes_sys_admin(run):
    watch = ("watch", "--on", "call:__libc_start_main", "--", "true")
    assert "#1 call" in run(as_user(LOADING | {"sys_admin"}), *watch).finish().stdout
    assert "CAP_SYS_ADMIN" in run(as_user(OBSERVING), *watch).finish(125).stderr
    assert "CAP_SYS_ADMIN" in run(as_user(OBSERVING), "doctor").finish(int(PARANOID)).stdout


@mainline_only
@pytest.mark.parametrize("missing", sorted(LOADING | {"sys_ptrace"}))
def test_one_less_is_named(run, spinner, missing):
    process = run(as_user(OBSERVING - {missing}), "dump", spinner(OTHER_USER))
    # Without CAP_SYS_PTRACE older kernels refuse, and newer ones give part of each stack.
    result = process.finish(1 if missing in LOADING else process.wait())
    assert re.findall(r"CAP_\w+", result.stderr) == [f"CAP_{missing.upper()}"]


def test_a_private_program_takes_dac_read_search(run, target, compiled, public):
    program = shutil.copy(compiled("spin.c"), public)
    os.chmod(program, 0o700)
    pid = target(program).pid
    assert "middle" in run(as_user(OBSERVING | ADMIN), "dump", pid).finish().stdout
    fewer = run(as_user(OBSERVING - {"dac_read_search"} | ADMIN), "dump", pid).finish()
    assert "middle" not in fewer.stdout and "CAP_DAC_READ_SEARCH" in fewer.stderr


def test_source_lines_of_another_user_take_two_more(run, spinner):
    pid = spinner(OTHER_USER)
    line = "middle(seconds)"
    assert line not in run(as_user(OBSERVING | ADMIN), "dump", pid).finish().stdout
    more = as_user(OBSERVING | ADMIN | SOURCES)
    assert line in run(more, "dump", pid).finish().stdout


@pytest.mark.slow
@pytest.mark.parametrize("command", [("dump",), ("record", "-o", "-", "-d", "1", "-p")],
                         ids=" ".join)
def test_so_does_a_debug_file_beside_its_program(run, target, compiled, public, command):
    program = shutil.copy(compiled("spin.c"), public)
    subprocess.run(["objcopy", "--only-keep-debug", program, f"{program}.debug"], check=True)
    subprocess.run(["strip", program], check=True)
    pid = target(*as_user((), OTHER_USER), program, cwd="/").pid
    assert "middle" not in run(as_user(OBSERVING | ADMIN), *command, pid).finish().stdout
    assert "middle" in run((), *command, pid).finish().stdout


@mainline_only
def test_a_deleted_program_takes_checkpoint_restore(run, target, compiled, public):
    program = shutil.copy(compiled("spin.c"), public)
    pid = target(program).pid
    os.unlink(program)
    fewer = as_user(OBSERVING - {"checkpoint_restore"})
    assert "middle" in run(as_user(OBSERVING), "dump", pid).finish().stdout
    assert "middle" not in run(fewer, "dump", pid).finish().stdout
    assert re.search("cannot be opened.*\n.*CAP_CHECKPOINT_RESTORE",
                     run(fewer, "doctor", pid).finish().stdout)


def test_capabilities_on_the_file(run, spinner, public):
    names = ",".join(f"cap_{name}" for name in OBSERVING | ADMIN)
    subprocess.run(["/usr/sbin/setcap", f"{names}=ep", public / STACKTAP.name], check=True)
    assert "inner" in run(as_user(()), "dump", spinner(OTHER_USER)).finish().stdout
    command = run(as_user(()), "record", "-o", "-", "--", "grep", "CapPrm", "/proc/self/status")
    assert re.match(r"CapPrm:\s0+\n", command.finish().stdout)


def test_root_can_lack_any_that_the_kernel_does_not_ask_for(stacktap, target):
    # As in a container. Without CAP_SYS_PTRACE, dropping another would hide the target.
    under = ("setpriv", "--bounding-set=-sys_ptrace,-ipc_lock" + ("" if ADMIN else ",-sys_admin"))
    pid = target(*under, DEBIAN_PYTHON, PROGRAMS / "spin.py").pid
    assert "inner" in stacktap.run("dump", pid, under=under).stdout


@pytest.mark.slow
def test_sys_admin_stands_in_for_its_parts(run, spinner):
    under = as_user({"sys_admin"} | OTHERS)
    assert "inner" in run(under, "record", "-o", "-", "-d", "1", "-p",
                          spinner(OTHER_USER)).finish().stdout


@pytest.mark.slow
def test_no_locked_memory(run, spinner):
    """The kernel grants each user a few runs' buffers whatever the limit."""
    user = 61003
    arguments = ("record", "-o", "-", "-p", spinner(user))
    under = ("prlimit", "--memlock=0", *as_user(LOADING | ADMIN, user))
    for started in range(64):
        process = run(under, *arguments)
        wait_until(lambda: process.poll() is not None or is_sampling(process.pid), "it samples")
        if process.poll() is not None:
            break
    assert started > 0
    assert re.search("mapping events.*ulimit -l.*CAP_IPC_LOCK", process.finish(1).stderr)
    cured = (*under[:2], *as_user(LOADING | ADMIN | {"ipc_lock"}, user))
    run(cured, *arguments, "-d", "0.1").finish()


@pytest.mark.quick("record", "serve")
@pytest.mark.parametrize("arguments, kept", [
    (("record", "-o", "-", "-p"), OBSERVING | FILES),
    (("top", "-p"), OBSERVING | FILES),
    (("serve", "--listen", "0", "-p"), OBSERVING | FILES | {"net_bind_service"}),
    (("record", "-o", "-", "--", "sleep"), OBSERVING | FILES | {"kill"}),
    (("watch", "--on", "crash", "--on", "stall:1", "-p"), OBSERVING | FILES),
    (("watch", "--on", "call:getppid", "-p"), OBSERVING | FILES | {"sys_admin"}),
    (("watch", "--on", "throw", "-p"), OBSERVING | FILES | {"sys_admin"}),
], ids=["record", "top", "serve", "command", "crash", "call", "throw"])
def test_every_thread_drops_the_rest(stacktap, spinner, arguments, kept):
    process = stacktap.start(*arguments, spinner(USER))
    if arguments[0] == "watch":
        read_until(process.stderr.fileno(), b"Ctrl-C ends it\n")
    else:
        wait_until(lambda: is_sampling(process.pid), "it samples")
    for path in Path(f"/proc/{process.pid}/task").glob("*/status"):
        status = dict(re.findall(r"(\w+):\s(.*)", path.read_text()))
        for name in ("CapEff", "CapPrm", "CapBnd"):
            assert decode(status[name]) == kept | ADMIN | SOURCES
        assert status["NoNewPrivs"] == "1"


@pytest.mark.parametrize("under", [(), as_user(OBSERVING | ADMIN)], ids=["root", "ambient"])
def test_a_command_inherits_what_it_would_have(run, spawn, under):
    command = ("grep", "-E", "^(Cap|NoNewPrivs)", "/proc/self/status")
    alone = spawn(*under, *command, cwd="/").finish().stdout
    assert run(under, "record", "-o", "-", "--", *command).finish().stdout.startswith(alone)


@pytest.mark.unsanitized
def test_the_executable_is_hardened():
    elf = subprocess.check_output(["readelf", "-W", "--segments", "--dynamic", "--dyn-syms",
                                   STACKTAP], text=True)
    assert re.search(r"FLAGS_1.*\bNOW\b.*\bPIE\b", elf) and "GNU_RELRO" in elf
    assert re.search(r"GNU_STACK.* RW  ", elf) and " RWE " not in elf
    assert "__stack_chk_fail" in elf and "__snprintf_chk" in elf
    assert not re.search("TEXTREL|RPATH|RUNPATH", elf)


@pytest.mark.full
@pytest.mark.guest
def test_a_kernel_that_hides_more_and_more(compiled, tmp_path):
    """Lockdown cannot be lifted, so this has a guest to itself."""
    record = (STACKTAP, "record", "-o", "-", "--", compiled("spin.c", "-static"), "0.5")
    paranoid, hiding = "/proc/sys/kernel/perf_event_paranoid", "/proc/sys/kernel/kptr_restrict"
    no_admin = ("setpriv", "--bounding-set=-sys_admin")

    with Guest("6.1", tmp_path.parent) as guest:
        def put(path, value):
            assert guest.run("sh", "-c", f"echo {value} >{path}").returncode == 0

        def lock(mode):
            guest.run("mount", "-t", "securityfs", "none", "/sys/kernel/security")
            put("/sys/kernel/security/lockdown", mode)

        put(paranoid, 3)
        assert "perf_event_paranoid" in guest.run(*no_admin, *record).stderr
        assert "middle" in guest.run(*record).stdout

        put(paranoid, 2)
        call = (STACKTAP, "watch", "--on", "call:middle", "--", *record[-2:])
        assert "CAP_SYS_ADMIN" in guest.run(*no_admin, *call).stderr

        put(hiding, 2)
        lock("integrity")
        hidden = guest.run(*no_admin, STACKTAP, "record", "-o", "-", "--", "/bin/busybox", "dd",
                           "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=30")
        assert hidden.returncode == 0 and "busybox" in hidden.stdout, hidden.stderr
        assert hidden.stderr.count("kptr_restrict") == 1 and "do_syscall_64" not in hidden.stdout
        doctor = guest.run(STACKTAP, "doctor")
        assert doctor.returncode == 0 and re.search("warn +kernel symbols", doctor.stdout)
        assert guest.run("cat", hiding).stdout == "2\n"

        lock("confidentiality")
        assert re.search("FAIL +lockdown", guest.run(STACKTAP, "doctor").stdout)
        assert guest.run("umount", "/sys/kernel/security").returncode == 0
        refused = guest.run(*record)
        assert refused.returncode == 125 and "lockdown=integrity" in refused.stderr
