"""Python's exceptions on older kernels and on arm64."""
import json

import pytest

from harness import arm64
from harness.tools import DEBIAN_PYTHON, PROGRAMS
from harness.watching import as_told, summed_up

# The program goes on once stacktap has said that it is watching.
SCRIPT = """mkfifo /run/go /run/told; exec 3<>/run/go 4<>/run/told; rm /run/go /run/told
    stacktap=$0 python=$1 program=$2 scene=$3; shift 3
    "$python" -B "$program" "$scene" <&3 >/run/oracle & target=$!
    until grep -q ready /run/oracle; do sleep 0.2; done
    { "$stacktap" watch -p $target -f json -o events.json "$@" 2>&4; echo ended >&4; } &
    while read -r line <&4; do
        echo "$line" >&2; case $line in *Ctrl-C*) echo >&3;; ended) break; esac
    done
    echo >&3; wait; tail -n +2 /run/oracle; rm /run/oracle"""

EACH_GUEST = pytest.mark.guests("5.10", "6.1", "arm64", ci=())


@pytest.fixture
def play(guest, tmp_path):
    def run(program, scene, *flags, python=DEBIAN_PYTHON):
        result = guest.run("sh", "-c", SCRIPT, guest.stacktap, python,
                           PROGRAMS / "watch" / program, scene, *flags, cwd=tmp_path)
        print(result.stderr)
        return [[json.loads(line) for line in text.splitlines()]
                for text in ((tmp_path / "events.json").read_text(), result.stdout)]
    return run


@EACH_GUEST
def test_raises(play):
    events, [told] = play("raises.py", "messages", "--on", "raise:BaseException", "--locals",
                          "--frames", "python")
    assert [summed_up(event) for event in events] == told
    assert events[0]["frames"][-1]["locals"][0]["value"] == "<class 'ValueError'>"


@EACH_GUEST
def test_uncaught(play):
    events, told = play("uncaught.py", "hooks", "--on", "uncaught")
    assert len(told) > 5 and [as_told(event) for event in events] == told


@pytest.mark.guests("arm64", ci=())
def test_a_free_threaded_python_on_arm64(play):
    """From 3.12 a thread's state is found by the thread's id, which arm64 has to search for."""
    events, told = play("uncaught.py", "hooks", "--on", "uncaught",
                        python=arm64.conda_interpreter("3.14t"))
    assert len(told) > 5 and [as_told(event) for event in events] == told
