"""The BPF programs pass the verifiers of Debian's kernels, and record there."""
import pytest

from harness import pprof
from harness.expected import C_CHAIN, SANDWICH
from harness.pprof import in_library
from harness.tools import DEBIAN_PYTHON, PROGRAMS, STACKTAP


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
