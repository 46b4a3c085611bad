"""The ways to install. Nothing here touches this machine's own files or package database."""
import re
import subprocess
import tarfile

import pytest

from harness import pprof
from harness.making import Workshop
from harness.tools import DEBIAN_PYTHON, PROGRAMS, ROOT, STACKTAP

needs_git = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git checkout")
RECORD = ("record", "-r", "999", "-o", "out.pb.gz", "--",
          DEBIAN_PYTHON, PROGRAMS / "spin.py", "0.2")
# What is written to these ends with the shell.
OVERLAYS = """
    mkdir layers; mount -t tmpfs layers layers
    for top in usr var etc; do
        mkdir layers/$top layers/$top.work
        mount -t overlay -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work x /$top
    done
    sed -i /^_stacktap:/d /etc/passwd /etc/group /etc/shadow /etc/gshadow"""


@pytest.fixture
def run(spawn, tmp_path):
    return Workshop(spawn, tmp_path).run


@pytest.fixture
def make(spawn, tmp_path):
    return Workshop(spawn, tmp_path).make


def files_in(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if not path.is_dir()}


def assert_recorded(directory):
    assert pprof.read(directory / "out.pb.gz").having("outer", "middle", "inner").total() > 100


@pytest.mark.slow
def test_uninstall_removes_what_install_put_and_no_more(make, tmp_path):
    stage = tmp_path / "a stage"
    where = (f"DESTDIR={stage}", "PREFIX=/opt/x")
    make("install", *where)
    assert files_in(stage / "opt/x") >= {
        "bin/stacktap", "include/stacktap.h", "lib/libstacktap.so", "share/man/man1/stacktap.1",
        "share/bash-completion/completions/stacktap", "share/zsh/site-functions/_stacktap",
        "share/doc/stacktap/reference.md", "lib/systemd/system/stacktap.service",
        "lib/sysusers.d/stacktap.conf", "share/stacktap/debian.conf"}
    (stage / "opt/x/bin/other").touch()
    make("uninstall", *where)
    assert files_in(stage) == {"opt/x/bin/other"}


@pytest.mark.full
def test_install_creates_the_unit_s_user_only_where_systemd_looks(run):
    shown = run("unshare", "--mount", "sh", "-ec", OVERLAYS + """
        for where in PREFIX=$PWD/prefix DESTDIR=$PWD/stage ""; do
            make -s -C "$0" install-service $where >/dev/null 2>&1
            grep -c ^_stacktap: /etc/passwd || true
        done""", ROOT)
    assert shown.split() == ["0", "0", "1"]


@pytest.mark.full
def test_the_debian_package(make, run, tmp_path):
    package = make("deb", f"DISTDIR={tmp_path}").splitlines()[-1]
    relations = run("dpkg-deb", "--field", package, "Depends", "Recommends")

    needs = re.search("Depends: (.*)", relations)[1].split(", ")
    assert {"libcurl3-gnutls", "libmicrohttpd12"} <= {need.split()[0] for need in needs}

    linked = re.findall(r"NEEDED.*\[(lib.*)\]", run("readelf", "--dynamic", STACKTAP))
    source = "".join(path.read_text() for path in ROOT.glob("src/**/*.c"))
    loaded = re.findall(r'"(lib[\w-]+\.so\.\d+)"', source)
    assert linked and loaded
    for library in linked + loaded:
        owner = subprocess.run(["dpkg", "--search", f"*/x86_64-linux-gnu/{library}"],
                               capture_output=True, text=True).stdout.partition(":")[0]
        assert owner.removesuffix("t64") in re.split(r"(?:t64)?[ ,\n]+", relations), library

    # dpkg checks the dependencies, and runs the scripts and triggers.
    shown = run("unshare", "--mount", "sh", "-ec", OVERLAYS + """
        mount -t tmpfs run /run
        rm -f /var/lib/man-db/auto-update
        dpkg --path-include='/usr/share/*' --install "$0"
        /usr/bin/stacktap "$@"
        id _stacktap
        ldconfig -p | grep libstacktap
        zcat /usr/share/man/man1/stacktap.1.gz
        zsh -fc 'ls $^fpath/_stacktap(N)'
        dpkg --purge stacktap
        test ! -e /usr/bin/stacktap""", package, *RECORD)
    assert ".TH STACKTAP" in shown and "vendor-completions/_stacktap" in shown
    assert_recorded(tmp_path)


@pytest.mark.slow
@needs_git
def test_the_source_archive_has_what_is_committed(make, run, tmp_path):
    version = run(STACKTAP, "--version").split()[1]
    make("dist", f"DISTDIR={tmp_path}")
    with tarfile.open(tmp_path / f"stacktap-{version}.tar.gz") as archive:
        names = {member.name for member in archive if not member.isdir()}
    committed = run("git", "-C", ROOT, "ls-tree", "-r", "--name-only", "HEAD").splitlines()
    assert names == {f"stacktap-{version}/{name}" for name in committed}


@needs_git
@pytest.mark.vm_only
def test_from_a_clone(run, tmp_path):
    run("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), "clone")
    run("make", "-C", "clone", "-j2", "CFLAGS=-O0", "install", f"PREFIX={tmp_path}/prefix")
    run("rm", "-rf", "clone")
    run(tmp_path / "prefix/bin/stacktap", *RECORD)
    assert_recorded(tmp_path)
