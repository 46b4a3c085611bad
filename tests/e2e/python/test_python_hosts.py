"""Finding the interpreter, whatever program holds it."""
import os
import shutil
import socket
import struct

import pytest

from harness.architecture import TRIPLET
from harness.builds import DEBIAN_LIBRARY, DEBUG_PYTHON, patched
from harness.tools import DEBIAN_PYTHON, PROGRAMS, conda_prefix

SPIN = ("outer", "middle", "inner", "burn")
HEADERS = "-I/usr/include/python3.11"
ARCHIVE = f"/usr/lib/python3.11/config-3.11-{TRIPLET}/libpython3.11-pic.a"


def assert_spins(profile, share=0.99):
    profile.assert_share(share, lambda sample: sample.has(*SPIN))


def test_a_renamed_interpreter_in_a_misleading_directory(stacktap, target, tmp_path):
    (tmp_path / "python2.7").mkdir()
    process = target(shutil.copy(DEBIAN_PYTHON, tmp_path / "python2.7/perl"), PROGRAMS / "spin.py")
    assert_spins(stacktap.record_while_running([process.pid], "-p", process.pid))


@pytest.mark.full
def test_a_debug_build(stacktap, target):
    process = target(DEBUG_PYTHON, PROGRAMS / "spin.py")
    assert_spins(stacktap.record_while_running([process.pid], "-p", process.pid))


@pytest.mark.full
@pytest.mark.parametrize("has_decoy", [False, True])
def test_a_library_that_is_loaded_late(stacktap, target, compiled, tmp_path, has_decoy):
    decoys = [shutil.copy(DEBIAN_LIBRARY, tmp_path / "libdecoy.so")] if has_decoy else []
    process = target(compiled("python/late_host.c"), PROGRAMS / "spin.py", *decoys, DEBIAN_LIBRARY)
    recording = stacktap.start_recording("-p", process.pid)
    process.finish()
    profile = stacktap.finish_recording(recording)
    assert_spins(profile, share=0.5)
    profile.having("burn").assert_share(0.99, lambda sample: sample.has("Py_BytesMain", *SPIN)
                                        or sample.has("main", *SPIN))


@pytest.mark.full
@pytest.mark.parametrize("flags", [
    pytest.param(("-no-pie", "-fno-pic", "-lpython3.11"), id="copied variables"),
    pytest.param((ARCHIVE, "-lexpat", "-lz", "-lm"), id="no exports"),
])
def test_a_linked_interpreter_and_an_empty_thread_state(stacktap, target, compiled, flags):
    script = f"import sys; sys.path.append({str(PROGRAMS)!r}); import spin"
    process = target(compiled("python/linked_host.c", HEADERS, *flags), script)
    profile = stacktap.record_while_running([process.pid], "-p", process.pid, cpu=0.6)
    assert_spins(profile.labelled(tid=process.pid))
    profile.where(lambda sample: sample.labels["tid"] != process.pid).assert_share(
        0.99, lambda sample: sample.has("busy_in_c") and not sample.names("python")
        and not sample.names("marker"))


@pytest.mark.full
def test_a_restarted_interpreter_lends_no_names(stacktap, compiled):
    prefix = conda_prefix("python-3.14")
    host = compiled("python/restarting_host.c", "-Wno-deprecated-declarations",
                    f"-I{prefix}/include/python3.14", f"{prefix}/lib/libpython3.14.so",
                    f"-Wl,-rpath,{prefix}/lib")
    profile = stacktap.record("--frames", "python", "--", host,
                              env=os.environ | {"PYTHONHOME": str(prefix)})
    jobs = profile.having(lambda frame: frame.name.startswith("witness_"))
    jobs.assert_share(1, lambda sample: [frame.file for frame in sample.frames]
                      == [sample.names()[-1].replace("witness", "job") + ".py"] * 2, at_least=50)
    assert len({sample.names()[-1] for sample in jobs.samples}) > 10


@pytest.mark.full
def test_a_uwsgi_worker(stacktap, spawn, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = spawn("uwsgi", "--plugin", "python3", "--master", "--processes", 2,
                       "--http-socket", f"fd://{listener.fileno()}", "--pythonpath", PROGRAMS,
                       "--wsgi-file", PROGRAMS / "python/application.py",
                       "--logto", tmp_path / "log", pass_fds=[listener.fileno()])
        recording = stacktap.start_recording("-p", server.pid, "--children")
        with socket.create_connection(listener.getsockname(), timeout=120) as client:
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert client.makefile("rb").read().endswith(b"done")
    recording.terminate()
    stacktap.finish_recording(recording).having("burn").assert_share(
        0.99, lambda sample: sample.has("uwsgi_request_wsgi", "application", "view", "burn"))


def test_a_newer_version_is_named_once_and_recorded_natively(stacktap, tmp_path):
    python = patched(DEBIAN_PYTHON, "Py_Version", struct.pack("Q", 0x036300f0), tmp_path)
    spin = f"{python} {PROGRAMS / 'spin.py'} 0.15"
    profile = stacktap.record("--frames", "all", "--", "sh", "-c", f"{spin}; {spin}")
    assert profile.stderr.count("3.99.0") == 1
    assert "python" not in profile.kinds()
    profile.assert_share(0.7, lambda sample: sample.has("_PyEval_EvalFrameDefault"))
