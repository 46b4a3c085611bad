"""Source lines from zip archives."""
import struct
import subprocess
import warnings
import zipapp
import zipfile

import pytest

from harness.tools import DEBIAN_PYTHON

JOB = """\
# coding: latin-1
import os
def wait():
    os.write(1, b"ready\\n") and os.read(0, 1)  # café
def main():
    wait()
""".encode("latin-1")
LINES = ["    wait()\n", "and os.read(0, 1)  # café\n"]
COSTLY = "too large or too slow to read"


@pytest.fixture
def dumped(stacktap, target):
    def run(*command):
        return stacktap.run("dump", "--frames", "python", target(*command).pid)
    return run


def assert_shown(result):
    assert all(line in result.stdout for line in LINES), result.stdout
    assert result.stderr == ""


def pack(path, members, method=zipfile.ZIP_DEFLATED):
    with warnings.catch_warnings(), zipfile.ZipFile(path, "w", method) as archive:
        warnings.simplefilter("ignore")
        for name, contents in members:
            archive.writestr(name, contents)
    return path


def importing(path, python=DEBIAN_PYTHON):
    return python, "-c", f"import sys; sys.path.insert(0, '{path}'); import shop.job as j; j.main()"


PACKAGE = [("shop/__init__.py", ""), ("shop/job.py", JOB)]


@pytest.mark.quick("debian")
def test_a_zipapp(dumped, python, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__main__.py").write_bytes(JOB.replace(b"latin-1", b"utf-8").replace(
        b"\xe9", "é".encode()) + b"main()\n")
    zipapp.create_archive(tmp_path / "app", tmp_path / "app.pyz", "/bin/python", compressed=True)
    assert_shown(dumped(python, "app.pyz"))


@pytest.mark.slow
@pytest.mark.parametrize("name, members, method", [
    ("shop-1-py3.egg", PACKAGE, zipfile.ZIP_STORED),
    ("shop-1-py3-none-any.whl", PACKAGE, zipfile.ZIP_DEFLATED),
    ("app.pex/.deps/shop", [(f".deps/shop/{name}", text) for name, text in PACKAGE], 8),
    ("twice.zip", [("shop/job.py", JOB.replace(b"caf", b"old")), *PACKAGE], 8),
    ("many.zip", [*((f"data/{number}", "") for number in range(65533)), *PACKAGE], 0),
], ids=["egg", "wheel", "folder inside", "a name twice", "65,535 members"])
def test_an_archive_on_the_path(dumped, tmp_path, name, members, method):
    pack(tmp_path / name.split("/")[0], members, method)
    assert_shown(dumped(*importing(tmp_path / name)))


@pytest.mark.slow
def test_an_archive_that_was_appended_to_a_script(dumped, tmp_path):
    path = pack(tmp_path / "app", PACKAGE)
    path.write_bytes(b"#!/usr/bin/env python3\n" + path.read_bytes())
    assert_shown(dumped(*importing(path)))


@pytest.mark.slow
def test_compiled_code_whose_paths_start_from_the_archive(dumped, tmp_path):
    """pex builds such files."""
    (tmp_path / "job").write_bytes(JOB)
    subprocess.run([DEBIAN_PYTHON, "-c", "import py_compile as c; c.compile('job', 'code', "
                    "'shop/job.py', invalidation_mode=c.PycInvalidationMode.UNCHECKED_HASH)"],
                   cwd=tmp_path, check=True)
    pack(tmp_path / "app.pex", [*PACKAGE, ("shop/job.pyc", (tmp_path / "code").read_bytes()),
                                ("__main__.py", "import shop.job; shop.job.main()")])
    result = dumped(DEBIAN_PYTHON, "-X", "utf8", "app.pex")
    assert 'File "shop/job.py"' in result.stdout
    assert_shown(result)


def claiming(path):
    """Return a command whose code names a member, without Python having to read it."""
    return DEBIAN_PYTHON, "-c", f"exec(compile({JOB!r}, '{path}/job.py', 'exec')); main()"


def with_member_field(path, offset, value):
    """Change a 32-bit field of the only member, in its header and in the directory."""
    data = bytearray(path.read_bytes())
    for place in (offset, data.rindex(b"PK\1\2") + offset + 2):
        struct.pack_into("<I", data, place, value)
    path.write_bytes(data)


def make_bomb(path):
    pack(path, [("job.py", JOB + b"\n" * (64 << 20))])


def make_lying_bomb(path):
    make_bomb(path)
    with_member_field(path, 22, len(JOB))


def make_corrupt(path):
    pack(path, [("job.py", JOB)], zipfile.ZIP_STORED)
    path.write_bytes(path.read_bytes().replace(b"# caf", b"# bad"))


def make_cut(path):
    path.write_bytes(pack(path, [("job.py", JOB)]).read_bytes()[:-30])


def make_endless_directory(path):
    """Its entries lie far apart in a sparse file, so each costs a read."""
    count, name = 9000, b"job.py"
    entry = struct.pack("<4s24xHHH12x", b"PK\1\2", len(name), 0, 20000) + name
    with open(path, "wb") as archive:
        for number in range(count):
            archive.seek(number * (len(entry) + 20000))
            archive.write(entry)
        archive.write(struct.pack("<4s4xHHII2x", b"PK\5\6", count, count, archive.tell(), 0))


@pytest.mark.slow
@pytest.mark.parametrize("make, warning", [
    (make_bomb, COSTLY), (make_endless_directory, COSTLY), (make_lying_bomb, ""),
    (make_corrupt, ""), (make_cut, ""), (lambda path: path.write_bytes(JOB), "")],
    ids=["bomb", "endless directory", "bomb that lies", "corrupt", "cut", "no archive"])
def test_a_bad_archive_gives_no_lines(dumped, tmp_path, make, warning):
    make(tmp_path / "bad.zip")
    result = dumped(*claiming(tmp_path / "bad.zip"))
    assert result.stdout.endswith(", line 4, in wait\n") and "\n    wait()" not in result.stdout
    assert warning in result.stderr
