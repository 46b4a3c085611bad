"""What the tests of native names share."""
import subprocess

from harness.tools import PROGRAMS

SOURCES = PROGRAMS / "naming"


def tool(*command, **options):
    """Run a build tool, and return its output."""
    return subprocess.check_output(command, text=True, **options)


def address_of(file, symbol):
    address, = (line.split()[0] for line in tool("nm", file).splitlines()
                if line.endswith(f" {symbol}"))
    return int(address, 16)


def marked_line(file, mark):
    """Return the number of the line that carries the comment "line: MARK"."""
    number, = (number for number, line in enumerate(file.read_text().splitlines(), 1)
               if f"/* line: {mark} */" in line)
    return number


def profile_of(target, stacktap, program, *arguments, **options):
    """Start a program that is busy until it is killed, and record it for a moment."""
    process = target(program)
    profile = stacktap.record_while_running([process.pid], "-p", process.pid, *arguments, **options)
    process.kill()
    return profile
