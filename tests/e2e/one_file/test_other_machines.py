"""The one file on the oldest kernel and on arm64, in a root that holds nothing else."""
import json
import shutil

import pytest

from harness import pprof
from harness.agent import make_certificate
from harness.dumps import names
from harness.tools import DEBIAN_PYTHON, PROGRAMS

pytestmark = pytest.mark.unsanitized


@pytest.mark.guests("5.10", "arm64", "arm64-16k", ci=())
def test_every_command(guest, tmp_path):
    root = tmp_path / "root"
    for name in "proc", "sys":
        (root / name).mkdir(parents=True)
    shutil.copy(guest.stacktap.parent / "static/stacktap", root)
    make_certificate(root)

    # It loads the BPF programs six times, each of which can take a minute on a busy host.
    result = guest.run(DEBIAN_PYTHON, PROGRAMS / "one_file_tour.py", root, timeout=1200)
    assert result.returncode == 0, result.stderr
    seen = json.loads(result.stdout)

    assert "Recording will work" in seen["doctor"] and ".TH STACKTAP" in seen["generate"]
    [thread] = json.loads(seen["dump"])["processes"][0]["threads"]
    assert names(thread)[:4] == ["<module>", "outer", "middle", "inner"]
    assert "burn" in seen["top"] and ";inner" in seen["convert"]
    assert json.loads(seen["watch"])["signal"] == "SIGABRT"
    for name in "recorded", "pulled":
        pprof.read(root / f"{name}.pb.gz").assert_share(
            0.95, lambda sample: sample.has("outer", "middle", "inner"), at_least=20)
    assert seen["pushed"] == "/push.v1.PusherService/Push"
