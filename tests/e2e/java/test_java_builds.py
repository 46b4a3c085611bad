"""JVMs that are stripped, have no counters, or are of a release that stacktap does not know."""
import shutil
import subprocess

import pytest

from harness.java import jdk_home
from harness.pprof import of_kind

pytestmark = pytest.mark.full

MAJOR_VERSION = "_ZN19Abstract_VM_Version17_vm_major_versionE"


@pytest.fixture
def start_changed(target, classes, tmp_path):
    """Run Churn on a JDK whose libjvm is a copy that `change` has been applied to."""
    def start(version, change, *flags):
        folder = tmp_path / "changed"
        folder.mkdir()
        change(shutil.copy(jdk_home(version) / "lib/server/libjvm.so", folder))
        # The JVM finds its home by its own path.
        script = """mount --bind "$0" "$1/lib/server/libjvm.so"
            home=$1; shift; exec "$home/bin/java" "$@" """
        return target("unshare", "--mount", "sh", "-ec", script, folder / "libjvm.so",
                      jdk_home(version), *flags, "-cp", classes, "Churn", 10 ** 9)
    return start


def strip(library):
    subprocess.run(["strip", library], check=True)


def date_later(library):
    found = subprocess.check_output(["gdb", "-nx", "-batch", "-write", "-ex",
                                     f"set {{int}}&{MAJOR_VERSION} = 99", "-ex",
                                     f"output (int){MAJOR_VERSION}", library], text=True)
    assert found == "99"


def rename_field(library):
    with open(library, "r+b") as file:
        file.seek(file.read().index(b"_scopes_pcs_offset\0"))
        file.write(b"_z")


def java_finding(stacktap, pid):
    report = stacktap.run("doctor", pid).stdout
    assert "no CPython" not in report
    [line] = [line for line in report.splitlines() if line.split()[1:2] == ["Java"]]
    return line


@pytest.mark.parametrize("change, cause", [(date_later, "is not one of JDK 8 to 25"),
                                           (rename_field, "_scopes_pcs_offset")])
def test_an_unknown_jvm_gets_native_frames_and_one_warning(stacktap, start_changed, change, cause):
    pid = start_changed(21, change).pid
    profile = stacktap.record_while_running([pid], "-p", pid)
    assert "java" not in profile.kinds() and profile.having("[JIT code]").total()
    assert profile.stderr.count(cause) == profile.stderr.count("HotSpot") == 1
    finding = java_finding(stacktap, pid)
    assert finding.startswith("warn") and cause in finding


@pytest.mark.parametrize("version, verdict", [(17, "warn"), (21, "ok")])
def test_a_stripped_jvm_without_counters(stacktap, start_changed, version, verdict):
    pid = start_changed(version, strip, "-XX:-UsePerfData").pid
    profile = stacktap.record_while_running([pid], "-p", pid, cpu=0.6)
    profile.having(of_kind("java")).assert_share(0.6, lambda sample: sample.has("Churn.main"))
    assert java_finding(stacktap, pid).startswith(verdict)


def test_doctor_names_the_release(stacktap, start_java):
    release = subprocess.run([jdk_home(11) / "bin/java", "-version"], capture_output=True,
                             text=True).stderr.split('"')[1]
    finding = java_finding(stacktap, start_java(11, "Generated").pid)
    assert finding.startswith("ok") and f"HotSpot {release}" in finding and "inlined" in finding
