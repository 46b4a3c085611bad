"""Programs that people really profile, as Debian ships them."""
import http.client
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.pprof import in_library
from harness.processes import TIMEOUT, cpu_seconds, wait_until
from harness.tools import DEBIAN_PYTHON, PROGRAMS

pytestmark = pytest.mark.full

REAL = PROGRAMS / "real"


def at_line(program, text):
    """Match the Python frame that is on the one line of a program that holds `text`."""
    [line] = [number for number, source in enumerate(program.read_text().splitlines(), 1)
              if text in source]
    return lambda frame: (frame.file, frame.line) == (str(program), line)


def is_whole(sample):
    return not any(name.startswith(("[truncated", "[lost")) for name in sample.names("marker"))


def is_in_generated_code(sample):
    """Such code has neither names nor unwind tables."""
    user = [frame.name for frame in sample.frames if frame.kind != "kernel"]
    return user[-1:] == ["[JIT code]"]


def is_adams_arithmetic(frame):
    return frame.name in [f"at::_ops::{operation}::call" for operation in (
        "addcdiv_", "addcmul_", "sqrt", "mul__Tensor", "div_Tensor")]


def test_a_pytorch_training_step(stacktap, target):
    program = REAL / "training.py"
    # Threads that spin for each other would get little else done on a busy machine.
    process = target(DEBIAN_PYTHON, program, env=os.environ | {"OMP_WAIT_POLICY": "passive"})
    profile = stacktap.record_while_running([process.pid], "-p", process.pid, cpu=2)
    main = profile.labelled(tid=process.pid)

    main.assert_share(0.98, lambda sample: sample.names("python")[:3] == [
        "<module>", "main", "step"], at_least=500)
    # PyTorch's own C++ names tell which line the work must belong to.
    for work, line in [("torch::autograd::Engine::execute", "loss.backward()"),
                       ("at::_ops::conv2d::call", "model(images)"),
                       (is_adams_arithmetic, "optimizer.step()")]:
        main.having(work).assert_share(
            0.98, lambda sample: sample.has(at_line(program, line), work), at_least=10)

    helpers = profile.where(lambda sample: sample.labels.get("tid") != process.pid)
    helpers.where(lambda sample: sample.names("python")).assert_share(
        1, lambda sample: sample.has("step", "[pool thread]"), at_least=20)
    assert helpers.having(in_library("libgomp"), in_library("libtorch_cpu")).total() >= 20
    profile.where(lambda sample: not is_in_generated_code(sample)).assert_share(0.98, is_whole)


@pytest.mark.parametrize("element", ["float32", "float64"])
def test_a_matrix_product_with_the_gil_released(stacktap, target, element):
    program = REAL / "matrices.py"
    process = target(DEBIAN_PYTHON, program, element,
                     env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    profile = stacktap.record_while_running([process.pid], "-p", process.pid, cpu=1)
    in_blas = in_library("libopenblas")

    profile.having(in_blas).assert_share(0.99, lambda sample: (
        sample.labels["thread"] == "multiplier"
        and sample.has("Thread.run", at_line(program, "matrix @ matrix"), in_blas)))
    profile.labelled(tid=process.pid).assert_share(
        0.99, lambda sample: sample.names("python") == ["<module>", "count"])
    # The innermost routine is assembly without unwind tables.
    profile.having(in_blas).assert_share(0.98, lambda sample: is_whole(sample) and sample.has(
        "multiply", in_library("_multiarray_umath"), lambda frame: frame.name.startswith("cblas_")))


def fetch(port, path):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
    connection.request("GET", path)
    with connection.getresponse() as response:
        assert response.status == 200
        return response.read()


def test_gunicorn_with_django_under_load(stacktap, spawn):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        master = spawn(DEBIAN_PYTHON, "-m", "gunicorn", "--preload", "--workers=2", "--timeout=0",
                       f"--bind=fd://{listener.fileno()}", "shop:application", cwd=REAL,
                       pass_fds=[listener.fileno()])
    workers = set()
    with ThreadPoolExecutor(4) as clients:
        def load():
            paths = ["/worker", "/total", "/catalogue"] * 4
            workers.update(map(int, list(clients.map(lambda path: fetch(port, path), paths))[::3]))
            return len(workers) == 2

        wait_until(load, "both workers answer")
        recording = stacktap.start_recording("-p", master.pid, "--children")
        goals = {pid: cpu_seconds(pid) + 0.5 for pid in workers}
        wait_until(lambda: load() and all(cpu_seconds(pid) >= goals[pid] for pid in workers),
                   "both workers have been busy")
    recording.terminate()
    profile = stacktap.finish_recording(recording)

    assert profile.label_values("pid") - {master.pid} == workers
    profile.assert_share(0.98, is_whole, at_least=800)
    request = ("Arbiter.spawn_worker", "SyncWorker.handle_request", "WSGIHandler.__call__")
    profile.having("sqlite3_step").assert_share(0.99, lambda sample: sample.has(
        *request, at_line(REAL / "shop.py", "execute(QUERY)"), "sqlite3_step"), at_least=50)
    profile.having("ForNode.render").assert_share(0.99, lambda sample: sample.has(
        *request, at_line(REAL / "shop.py", "template.render"), "ForNode.render"), at_least=50)
