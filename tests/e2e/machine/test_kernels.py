"""The BPF programs pass the verifiers of Debian's kernels, and record there."""
import re

import pytest

from harness import pprof
from harness.expected import C_CHAIN, SANDWICH
from harness.pprof import in_library
from harness.tools import DEBIAN_PYTHON, PROGRAMS, ROOT, STACKTAP

VERIFIER_LIMIT = 1_000_000
# Short programs that take another kind of target, a kernel frame, or a kernel with modules.
NOT_ALWAYS_LOADED = {"on_cgroup_move", "name_address", "on_module_load", "on_module_free"}


@pytest.fixture
def record(guest, tmp_path):
    def run(*arguments):
        console = guest.console()
        result = guest.run(STACKTAP, "record", "-o", "out.pb.gz", *arguments, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        assert "Call Trace" not in guest.console().removeprefix(console)
        return pprof.read(tmp_path / "out.pb.gz")
    return run


def test_mixed_stacks(record):
    profile = record("--", DEBIAN_PYTHON, PROGRAMS / "sandwich.py", 3)
    profile.having(in_library("libz.so")).assert_share(0.99, lambda sample: sample.has(*SANDWICH))


def test_kernel_frames(record, compiled):
    profile = record("--", compiled("spin.c"), 2, "syscalls")
    profile.having("read_zero").assert_share(0.99, lambda sample: sample.has(
        "main", "inner", in_library("libc.so"), "do_syscall_64", "read_zero"), at_least=50)


def test_frame_pointers(record, compiled):
    program = compiled("spin.c", "-O0", "-fno-omit-frame-pointer")
    profile = record("--unwind", "fp", "--", program, 2)
    profile.having("inner").assert_share(
        0.98, lambda sample: sample.has(*C_CHAIN), at_least=50)


def test_serve(guest, compiled, tmp_path):
    """A guest's clock goes on while the host gives it no CPU, so a pull can hold few samples."""
    fetch = """"$0" 600 >/dev/null &
        until /bin/busybox wget -qO pulled.pb.gz "$1" && "$2" convert -f folded pulled.pb.gz |
            awk '/;inner/ { total += $NF } END { exit total < 20 }'; do sleep 0.2; done; kill $!"""
    result = guest.run(STACKTAP, "serve", "--listen", 6061, "--dir", "kept", "-r", 99, "--", "sh",
                       "-c", fetch, compiled("spin.c", "-static"),
                       "http://127.0.0.1:6061/debug/pprof/profile?seconds=2", STACKTAP,
                       cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    for path in (tmp_path / "pulled.pb.gz", min((tmp_path / "kept").iterdir())):
        pprof.read(path).having("inner").assert_share(
            0.98, lambda sample: sample.has(*C_CHAIN), at_least=20)


def assert_verifier_has_room(run):
    """The command looks at its parent, which is stacktap with the programs loaded."""
    show = ("--max-depth", 32768, "--max-stack-bytes", "8M", "-o", "out.pb.gz", "--", "sh", "-c",
            "cat /proc/$PPID/fdinfo/*; /usr/sbin/bpftool prog show; true")
    events = [f"--on={event}"
              for event in ("crash", "signal:USR1", "throw", "stall:1h", "call:libc:getpgid")]
    counts = {}
    for command in (["record", "--mode", "wall"], ["watch", *events]):
        result = run(STACKTAP, *command, *show)
        names = dict(re.findall(r"^(\d+): \w+ +name (\w+)", result.stdout, re.MULTILINE))
        for number, count in re.findall(
                r"prog_id:\t(\d+)\n(?:(?!pos:).*\n)*?verified_insns:\t(\d+)", result.stdout):
            counts[names[number]] = max(int(count), counts.get(names[number], 0))
    print(counts)
    sources = "".join(path.read_text() for path in ROOT.glob("bpf/**/*.[ch]"))
    assert set(re.findall(r'SEC\(".*"\)\nint (\w+)', sources)) - set(counts) <= NOT_ALWAYS_LOADED
    assert max(counts.values()) < VERIFIER_LIMIT / 2


def test_the_verifier_has_room(spawn):
    assert_verifier_has_room(lambda *command: spawn(*command).finish())


def test_older_verifiers_have_room(guest, tmp_path):
    assert_verifier_has_room(lambda *command: guest.run(*command, cwd=tmp_path))
