"""Record real programs in turn with `serve -a --dir`, as stock for busy_day.c.

usage: unshare --pid --fork --mount-proc busy_programs.py DIR
"""
import os
import sys
import tempfile
from pathlib import Path

from bench_real_programs import django
from harness.processes import spawner, wait_for_cpu, wait_until
from harness.stacktap import is_sampling
from harness.tools import DEBIAN_PYTHON, ROOT, STACKTAP

sys.path.append(str(ROOT / "tests/truth"))
import native_programs  # noqa: E402

RATE = 2999
SECONDS_EACH = 3
LIBRARY_TOUR = """\
import ast, difflib, inspect, json, pydoc, sys
while True:
    for module in (difflib, inspect, json, pydoc, ast):
        source = inspect.getsource(module)
        again = ast.unparse(ast.parse(source))
        json.dumps(list(difflib.unified_diff(source.split("\\n"), again.split("\\n"))), indent=1)
        pydoc.render_doc(module)
"""


def library_tour(spawn, directory):
    return spawn(DEBIAN_PYTHON, "-c", LIBRARY_TOUR)


PROGRAMS = (native_programs.postgresql, native_programs.redis, native_programs.compiler,
            native_programs.pytorch, native_programs.ripgrep, native_programs.go_pprof,
            library_tour)


def main():
    assert os.getpid() == 1, "-a would see the whole machine"
    with tempfile.TemporaryDirectory() as directory, spawner(directory) as spawn:
        agent = spawn(STACKTAP, "serve", "-a", "-r", RATE, "--dir", Path(sys.argv[1]).resolve())
        wait_until(lambda: is_sampling(agent.pid), "stacktap samples")
        for program in PROGRAMS:
            with spawner(directory) as spawn_part:
                wait_for_cpu(program(spawn_part, Path(directory)).pid, SECONDS_EACH)
        with django(spawn) as worker:
            wait_for_cpu(worker, SECONDS_EACH)
        agent.terminate()
        agent.finish()


if __name__ == "__main__":
    main()
