"""`record --tasks` on real servers: FastAPI under uvicorn, and greenlets under gunicorn.

Waits that begin together share their error, which is the time between two looks: hence the rate.
"""
import socket

import pytest

from harness.latency import LATENCY, line_of, report_of, rows_under, seconds, stop
from harness.web import Server

TOLERANCE = 0.1
pytestmark = pytest.mark.full


def check_request(tasks, request):
    """A task whose parent moves whenever it is read has no label, but never a wrong one."""
    assert tasks.label_values("request") - {None} == {request}
    tasks.assert_share(0.95, lambda sample: sample.labels.get("request") == request)


def test_fastapi_with_a_queue_for_its_thread_pool(stacktap, spawn, tmp_path):
    server = Server(spawn, "uvicorn fastapi_app:app --fd {fd} --loop uvloop --log-level error")
    server.get("/pooled?seconds=0")
    before = server.get("/")
    recording = stacktap.start_recording("-p", server.pid, "--mode", "wall", "--tasks",
                                         "--requests", "-r", 500)
    for _ in range(2):
        server.get_at_once(["/awaited?seconds=1.5"] * 2 + ["/pooled?seconds=0.5"] * 3)
    profile = stop(stacktap, recording)
    measured = server.get("/")

    tasks = profile.labelled(state="awaiting")
    assert seconds(tasks.having("awaited")) == pytest.approx(measured["/awaited"], rel=TOLERANCE)
    assert seconds(tasks.having("run_in_threadpool")) == pytest.approx(
        measured["/pooled"] - before["/pooled"], rel=TOLERANCE)
    check_request(tasks.having("awaited"), "GET /awaited")
    check_request(tasks.having("run_in_threadpool"), "GET /pooled")
    assert line_of(LATENCY / "fastapi_app.py", "# the slow call") in "".join(
        rows_under(report_of(stacktap, profile, tmp_path), "Tasks' waits under"))


def test_greenlets_under_gunicorn(stacktap, spawn, tmp_path):
    server = Server(spawn, "gunicorn greenlet_app:app -k gevent -b fd://{fd} --log-level error")
    stuck = [socket.create_connection(server.address) for _ in range(3)]
    for connection in stuck:
        connection.sendall(b"GET /stuck HTTP/1.1\r\nHost: localhost\r\n\r\n")
    server.get("/slow?0")
    flags = ("-p", server.pid, "--children", "--mode", "wall")
    assert "use record --tasks" in stacktap.run("record", *flags, "-d", 0.3, "-o", "-").stdout

    # So few are all read at every look. Among many, the time of one is only an estimate.
    quiet = stacktap.finish_recording(stacktap.start_recording(*flags, "--tasks", "-d", 2))
    program = LATENCY / "greenlet_app.py"
    assert seconds(quiet.having("stuck")) == pytest.approx(3 * quiet.duration_nanos / 1e9,
                                                           rel=TOLERANCE)
    assert line_of(program, "# never released") in rows_under(
        report_of(stacktap, quiet, tmp_path), "Tasks that were never")[0]

    # Greenlets in places that have had none are found late, which the report then says.
    server.get_at_once(["/slow?0.2"] * 40)
    before = server.get("/")
    recording = stacktap.start_recording(*flags, "--tasks", "--requests", "-r", 500)
    # A look reads only some of these, so it takes many to bring the estimate well within bounds.
    for _ in range(16):
        server.get_at_once(["/slow?1"] * 20)
    profile = stop(stacktap, recording)
    measured = {name: total - before[name] for name, total in server.get("/").items()}

    tasks = profile.labelled(state="awaiting")
    lookups = tasks.having("lookup")
    assert seconds(lookups) == pytest.approx(measured["lookup"], rel=TOLERANCE)
    lookups.assert_share(0.95, lambda sample: sample.has("app", "slow", "[task]", "lookup"))
    assert seconds(tasks.having("slow", "[other tasks]")) == pytest.approx(measured["slow"],
                                                                           rel=TOLERANCE)
    check_request(tasks.having("stuck"), "GET /stuck")
    check_request(lookups.having("slow"), "GET /slow")
    assert not tasks.having("Hub.run").samples

    report = report_of(stacktap, profile, tmp_path)
    assert line_of(program, "# the slow call") in rows_under(report, "Tasks' waits under")[0]
