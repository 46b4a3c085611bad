"""The events of a JVM have its frames."""
import json
import zipfile

import pytest

from harness.watching import names, start_watch

pytestmark = pytest.mark.full

PARTS = [f"Redefining$Part{digit}.run" for digit in range(10)]
TIERS = {"interpreted": ("-Xint",),
         "compiled": ("-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:-Inline")}


@pytest.mark.parametrize("version, tier", [(17, "interpreted"), (25, "compiled")])
def test_a_redefined_method_lends_its_name_to_no_other(stacktap, start_java, tmp_path, version,
                                                       tier):
    def parts_after(orders):
        print(orders, file=process.stdin, flush=True)
        events = [json.loads(watch.read_line()) for _ in PARTS]
        return [[name for name in names(event) if name in PARTS] for event in events]

    agent = tmp_path / "agent.jar"
    with zipfile.ZipFile(agent, "w") as archive:
        archive.writestr("META-INF/MANIFEST.MF",
                         "Premain-Class: Redefining\nCan-Redefine-Classes: true\n")
    process = start_java(version, "-XX:+UseSerialGC", *TIERS[tier], f"-javaagent:{agent}",
                         "Redefining")
    watch = start_watch(stacktap, process, "--on", "call:libjvm:JVM_Yield", "-f", "json",
                        "--max-rate", 10000)
    for _ in range(4):
        # A method that is found to have replaced another is not trusted for the time before.
        assert all(found in ([], [part]) for part, found in zip(PARTS, parts_after("ry")))
        assert parts_after("y") == [[part] for part in PARTS]
