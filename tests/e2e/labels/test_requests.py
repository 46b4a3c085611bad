"""--requests on real frameworks and servers, under many short requests that take turns."""
import gzip
import os

import pytest

from harness.latency import line_of, report_of, rows_under, stop
from harness.sites import MASKED, ROUTES, SITES, send, start_site
from harness.tools import conda_prefix

pytestmark = pytest.mark.full


def record_site(stacktap, spawn, site, *flags, count=600):
    server, labels = start_site(spawn, site), SITES[site][1]
    recording = stacktap.start_recording("-p", server.pid, "--children", "--requests", *flags)
    send(server, list(labels), count)
    return stop(stacktap, recording), labels


def assert_each_has_its_own(profile, labels):
    for chore, label in labels.items():
        samples = profile.having(chore)
        # If the frame with the template cannot be read, an outer one still has the path.
        assert samples.label_values("request") <= {label, MASKED[chore], None}
        samples.assert_share(0.9, lambda sample: sample.labels.get("request") == label, at_least=20)
    assert b"secret" not in gzip.decompress(profile.stored)


@pytest.mark.parametrize("site", SITES)
def test_each_sample_has_its_own_route(stacktap, spawn, site):
    profile, labels = record_site(stacktap, spawn, site)
    assert_each_has_its_own(profile, labels)
    found = {sample.labels.get("request") for sample in profile.samples}
    assert found <= {*labels.values(), *MASKED.values(), None}


@pytest.mark.parametrize("site", ["fastapi", "flask-gevent"])
def test_waiting_threads_tasks_and_greenlets(stacktap, spawn, tmp_path, site):
    profile, labels = record_site(stacktap, spawn, site, "--mode", "wall", "--tasks", count=900)
    assert_each_has_its_own(profile, labels)
    chore = "for_order" if site == "fastapi" else "for_user"
    assert profile.labelled(state="awaiting", request=labels[chore]).having(chore).samples

    rows = rows_under(report_of(stacktap, profile, tmp_path), "Requests")
    assert all(any(label in row for row in rows) for label in labels.values())


def record_program(stacktap, *arguments):
    return stacktap.record("--requests", "--", conda_prefix("web") / "bin/python", "-B", *arguments,
                           env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})


def test_celery(stacktap):
    profile = record_program(stacktap, ROUTES / "celery_jobs.py")
    assert_each_has_its_own(profile, {"for_item": "shop.item", "for_user": "shop.user"})


def test_pytest(stacktap, tmp_path):
    profile = record_program(stacktap, "-m", "pytest", "-p", "no:cacheprovider", "-c", "/dev/null",
                             "--rootdir", ROUTES, "--noconftest", ROUTES / "checks.py")
    item = "checks.py::TestShop::test_item[200]"
    assert_each_has_its_own(profile, {"for_item": item, "for_user": "checks.py::test_user"})

    report = report_of(stacktap, profile, tmp_path)
    assert list(report)[1] == "Requests"
    row, = (row for row in rows_under(report, "Requests") if item in row)
    share = 100 * profile.labelled(request=item).total() / profile.total()
    assert float(row.split("%")[0]) == pytest.approx(share, abs=0.1)
    assert line_of(ROUTES / "chores.py", "range(40000)") in row
