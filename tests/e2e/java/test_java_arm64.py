"""HotSpot on arm64, in emulation."""
import json
import shlex

import pytest

from harness import pprof
from harness.arm64 import root_of
from harness.java import jni_flags, library_sources
from harness.pprof import is_whole, of_kind
from harness.tools import PROGRAMS
from test_java_dump import TIERS, assert_frames_are_the_jvms
from test_java_record import share_named, with_stacks

pytestmark = [pytest.mark.vm_only, pytest.mark.guests("arm64"),
              pytest.mark.parametrize("version", [17, 21, 25])]

IN_ROOT = 'mount --bind "$0/etc" /etc; mount --bind "$0/usr" /usr; exec "$@"'


@pytest.fixture
def run_beside(guest, classes, tmp_path, version):
    """Run shell code once a Java program is ready. Its output is the descriptor 3."""
    root = root_of("arm64-runtimes" if version == 17 else "arm64-13-java")

    def run(arguments, code):
        words = ["unshare", "--mount", "sh", "-c", IN_ROOT, root,
                 f"/usr/lib/jvm/java-{version}-openjdk-arm64/bin/java", "-XX:+UseSerialGC",
                 "-cp", classes, *arguments]
        result = guest.run("unshare", "--mount", "sh", PROGRAMS / "machine/recording.sh",
                           guest.stacktap, "", f"""
            mkfifo /run/said /run/asked; exec 4<>/run/asked
            {shlex.join(map(str, words))} >/run/said <&4 & target=$!
            exec 3</run/said; read -r line <&3; rm /run/said /run/asked
            {code}
            kill $target""", cwd=tmp_path, timeout=1200)
        assert result.returncode == 0, result.stderr
        print(result.stderr)
        return result.stdout
    return run


@pytest.mark.parametrize("tier", ["interpreted", "C2"])
def test_each_thread_has_the_frames_that_the_jvm_reports(run_beside, compiled, tier):
    library = compiled("java/parked.c", *jni_flags(), compiler="aarch64-linux-gnu-gcc")
    *lines, dumped = run_beside(
        (*TIERS[tier], "-XX:CompileThreshold=1000", "-Drounds=2000", "Parked", library),
        'head -n 5 <&3; "$stacktap" dump -f json --frames all $target | tr -d "\\n"').splitlines()
    assert_frames_are_the_jvms(json.loads(dumped)["processes"][0], lines)


def test_javac_at_work(run_beside, tmp_path):
    run_beside(("Compiling", library_sources(tmp_path)), """renice -n 19 -p $target
        start -p $target -r 29 --frames all; run_for $target 6000; stop""")
    profile = with_stacks(pprof.read(tmp_path / "recorded.pb.gz")).having(of_kind("java"))
    profile.assert_share(0.95, lambda sample: is_whole(sample) and sample.has("Compiling.main"))
    assert share_named(profile) > 0.98
