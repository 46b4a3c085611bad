"""Python frames and lines, against faulthandler on the same signal"""
import itertools
import random
import shutil
from pathlib import Path

from fault_handler import WITNESSED, Hearing
from harness.tools import conda_prefix, interpreter

VERSIONS = {"3.8": "3.8", "3.11": "debian", "3.13": "3.13", "3.15": "3.15"}
SUITE = Path("/usr/lib/python3.11/test")
DEBIAN_PACKAGES = Path("/usr/lib/python3/dist-packages")

# These compute. They use no network, and leave the signal and its descriptor alone.
MODULES = [f"test_{name}" for name in """
    argparse ast asyncgen asyncio.test_locks asyncio.test_queues asyncio.test_taskgroups
    asyncio.test_timeouts asyncio.test_waitfor class code collections configparser contextlib
    contextlib_async copy coroutines csv dataclasses deque descr dict difflib enum except_star
    exception_group finalization fractions frame fstring functools gc generators genexps grammar
    heapq ipaddress iter ordered_dict patma pickle pprint re scope set statistics super
    sys_setprofile sys_settrace tokenize traceback types typing weakref weakset with yield_from
""".split()]

# How many stacks each program gives on each version, in a whole run and in a short one.
SUITE_STACKS = {"3.8": (6000, 150), "3.11": (16000, 400), "3.13": (12000, 200),
                "3.15": (12000, 200)}
OTHER_STACKS = (4500, 150)
MOST_RUNS = 100


def hear_suite(hearing, directory, settings, version):
    wanted = SUITE_STACKS[version][settings.short]
    choose = random.Random(f"{settings.seed} {version}")
    for _ in range(MOST_RUNS):
        if hearing.tally.compared < wanted:
            modules = choose.sample(MODULES, len(MODULES))
            hearing.run((WITNESSED / "suite.py", SUITE, *modules), wanted)


def hear_cancelling(hearing, directory, settings, version):
    hearing.run_endless((WITNESSED / "cancelling.py", settings.seed), OTHER_STACKS[settings.short])


def django_path(directory, version):
    """Return a folder with Debian's Django, and what it needs to run on every version."""
    folder = directory / f"django-{version}"
    folder.mkdir()
    for name in "django", "asgiref", "sqlparse":
        (folder / name).symlink_to(DEBIAN_PACKAGES / name)
    # 3.13 dropped cgi, and Debian's pytz is written for 3.9.
    (folder / "cgi.py").symlink_to(conda_prefix("python-3.8") / "lib/python3.8/cgi.py")
    pytz = shutil.copytree(DEBIAN_PACKAGES / "pytz", folder / "pytz") / "__init__.py"
    pytz.write_text("from __future__ import annotations\n" + pytz.read_text())
    if version == "3.8":
        (folder / "zoneinfo.py").write_text(
            "TZPATH = ['/usr/share/zoneinfo']\ndef available_timezones(): return {'UTC'}\n")
    return str(folder)


def hear_django(hearing, directory, settings, version):
    hearing.run_endless((WITNESSED / "shop.py", settings.seed), OTHER_STACKS[settings.short],
                        PYTHONPATH=django_path(directory, version))


PROGRAMS = {"CPython's tests": hear_suite, "asyncio under cancellation": hear_cancelling,
            "Django": hear_django}


def compare(spawn, directory, settings):
    for (program, hear), version in itertools.product(PROGRAMS.items(), VERSIONS):
        if settings.wants(name := f"{program}, {version}"):
            hearing = Hearing(spawn, directory, name, interpreter(VERSIONS[version]))
            hear(hearing, directory, settings, version)
            yield hearing.finish()
