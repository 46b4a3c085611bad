"""A profile's report shows the text that ran, or none."""
import os
import re
import signal
import tempfile
import time

import pytest

from harness.processes import wait_for_cpu, wait_until
from harness.tools import DEBIAN_PYTHON, interpreter
from harness.versions import versions

HOT = "while time.process_time() < end: sum(range(3000))"
JOB = f'''\
import sys, time
def work(seconds):
    """A docstring,
at the margin."""
    end = time.process_time() + seconds
    {HOT}
if __name__ == "__main__":
    print("ready", flush=True)
    work(float(sys.argv[1]))
'''
# This edit moves no line and no column.
EDITED = JOB.replace("3000", "4000")
NOBODY = 65534
SUDO = {**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
RECORD = ("record", "-r", 999, "-o", "-")


def source_of(result, place="job.py:6"):
    """Return the last column of the report's row for that line."""
    return re.search(rf"%  \S*{re.escape(place)}  .*  (\S.*)", result.stdout)[1]


@pytest.fixture
def job(tmp_path):
    path = tmp_path / "job.py"
    path.write_text(JOB)
    return path


def rewrite(path, text):
    """The file's time is then clearly after all that has happened."""
    now = time.time()
    wait_until(lambda: path.write_text(text) and path.stat().st_ctime > now + 0.02, "it is later")


@pytest.mark.quick("cpu")
@pytest.mark.parametrize("mode", ["cpu", "wall", "gil"])
def test_a_command_that_has_ended(stacktap, job, mode):
    result = stacktap.run(*RECORD, "--mode", mode, "--", DEBIAN_PYTHON, job, 0.1)
    assert any(HOT in row and "job.py:6" in row for row in result.stdout.splitlines())
    assert "no source lines" not in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--with-source",)], ids=["plain", "asked"])
def test_a_page_has_source_only_on_request(stacktap, job, flags):
    page = stacktap.run(*RECORD, "-f", "html", *flags, "--", DEBIAN_PYTHON, job, 0.05).stdout
    assert ("range(3000)" in page) == bool(flags)


@pytest.mark.slow
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_running_process(stacktap, target, job, is_edited):
    process = target(DEBIAN_PYTHON, job, 100)
    if is_edited:
        rewrite(job, EDITED)
    recording = stacktap.start_recording("-p", process.pid, "-f", "text", "-o", "-")
    wait_for_cpu(process.pid, 0.1)
    recording.terminate()
    result = recording.finish()
    assert source_of(result) == ("(in work)" if is_edited else HOT)
    assert ("may have changed since" in result.stderr) == is_edited


@pytest.mark.slow
def test_forks_that_have_gone_before_they_are_seen(stacktap, target, job):
    process = target(DEBIAN_PYTHON, "-c", "import job, os; print('ready', flush=True); input()\n"
                     "for _ in range(5): os.wait() if os.fork() else os._exit(job.work(0.02) or 0)")
    recording = stacktap.start_recording("-p", process.pid, "--children", "-f", "text", "-o", "-")
    recording.send_signal(signal.SIGSTOP)
    process.finish(input="\n")
    recording.send_signal(signal.SIGCONT)
    assert source_of(recording.finish()) == HOT


@versions("debian", "3.8")
@pytest.mark.slow
def test_a_temporary_script_under_a_relative_path(stacktap, job, tmp_path, version):
    (tmp_path / "far").mkdir()
    job.rename(tmp_path / "far/job.py")
    python = DEBIAN_PYTHON if version == "debian" else interpreter(version)
    result = stacktap.run(*RECORD, "--", "sh", "-c", f"cd far; {python} job.py 0.4; rm job.py")
    assert source_of(result) == HOT


@pytest.mark.slow
@pytest.mark.parametrize("second, expected", [(JOB, HOT), (EDITED, "(in work)"),
                                              (JOB.replace("A doc", "Another doc"), HOT)],
                         ids=["same", "other line", "other text"])
def test_containers_that_name_one_path(stacktap, tmp_path, second, expected):
    for name, text in (("one", JOB), ("two", second), ("app", "")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "job.py").write_text(text)
    run = f"unshare -m sh -c 'mount --bind %s app; exec {DEBIAN_PYTHON} app/job.py 0.3'"
    result = stacktap.run(*RECORD, "--", "sh", "-c", f"{run % 'one'}; {run % 'two'}")
    assert source_of(result) == expected
    assert ("several texts" in result.stderr) == (expected != HOT)


@pytest.mark.slow
def test_a_file_that_the_target_could_not_read(stacktap, job):
    job.chmod(0o600)
    result = stacktap.run(*RECORD, "--", DEBIAN_PYTHON, "-S", "-c",
                          f"import os; text = open('{job}').read(); os.setuid({NOBODY})\n"
                          f"exec(compile(text, '{job}', 'exec'))", 0.1)
    assert source_of(result) == "(in work)"


@pytest.mark.slow
def test_a_command_on_the_command_line(stacktap):
    other = "def idle():\n    sum(range(10 ** 7))\nidle()"
    result = stacktap.run(*RECORD, "--", DEBIAN_PYTHON, "-X", "utf8", "-Suc",
                          f"{JOB}exec({other!r})", 0.1)
    assert source_of(result, "<string>:6") == HOT
    assert source_of(result, "<string>:2") == "(in idle)"


@pytest.fixture
def stored(stacktap, job, tmp_path):
    stacktap.run("record", "-r", 999, "-o", "job.pb.gz", "--", DEBIAN_PYTHON, job, 0.1)
    return tmp_path / "job.pb.gz"


def test_a_stored_profile(stacktap, job, stored):
    result = stacktap.run("convert", stored)
    assert (source_of(result), result.stderr) == (HOT, "")
    for name in ("json", "html"):
        assert "range(3000)" not in stacktap.run("convert", stored, "-f", name).stdout
    assert "range(3000)" in stacktap.run("convert", stored, "-f", "html", "--with-source").stdout
    assert "-f html" in stacktap.refuses("convert", stored, "-f", "json", "--with-source", status=2)

    rewrite(job, EDITED)
    result = stacktap.run("convert", stored)
    assert source_of(result) == "(in work)"
    assert result.stderr.count("may have changed since") == 1


def convert_for(stacktap, stored, path, **options):
    """Convert the profile as if it had been made later, and of another file."""
    text = stacktap.run("convert", stored, "-f", "json").stdout
    text, count = re.subn(r'("time_?[nN]anos": *"?)\d+', rf"\g<1>{time.time_ns()}", text)
    assert count == 1
    text = text.replace(str(stored.with_name("job.py")), str(path))
    return stacktap.run("convert", "-", input=text, **options)


@pytest.mark.slow
def test_a_profile_of_another_text(stacktap, stored, job):
    for text in ("\n" + JOB, JOB.replace("def work", "def rest"),
                 JOB.replace("    end = time", "def x(): time"),
                 JOB.replace("< end:", "< en:")):
        job.write_text(text)
        result = convert_for(stacktap, stored, job)
        assert source_of(result) == "(in work)"
        assert result.stderr.count("does not match") == 1
    job.write_text(JOB)
    assert source_of(convert_for(stacktap, stored, job)) == HOT


@pytest.mark.slow
def test_a_strangers_profile_shows_only_the_users_own_source(stacktap, stored, job, tmp_path):
    def is_shown(path, **options):
        return HOT in convert_for(stacktap, stored, path, **options).stdout

    secret = tmp_path / "secret.conf"
    secret.write_text(JOB)
    (tmp_path / "link.py").symlink_to(secret)
    os.mkfifo(tmp_path / "pipe.py")
    assert not any(is_shown(tmp_path / name) for name in ("secret.conf", "link.py", "pipe.py"))

    # The test's own folder is closed to other users.
    with tempfile.NamedTemporaryFile("w", suffix=".py", dir="/tmp") as public:
        print(JOB, file=public, flush=True)
        assert is_shown(public.name) and not is_shown(public.name, env=SUDO)
        os.chmod(public.name, 0o644)
        assert is_shown(public.name, env=SUDO)


@pytest.mark.full
def test_cython_that_has_ended(stacktap, spawn, tmp_path):
    line = "for i in range(n): total += i % 7"
    (tmp_path / "job.pyx").write_text(
        f"def work(long n):\n    cdef long i, total = 0\n    {line}\n    return total\n")
    spawn(DEBIAN_PYTHON, "-m", "cython", "-3", "job.pyx").finish()
    spawn("sh", "-c", "cc -g -shared -fPIC $(python3-config --includes) -o job.so job.c").finish()
    run = ("--", DEBIAN_PYTHON, "-c", "import job; job.work(3 * 10 ** 7)")
    assert source_of(stacktap.run(*RECORD, *run), "job.pyx:3") == line
    stacktap.run("record", "-r", 999, "-o", "job.pb.gz", *run)
    assert source_of(stacktap.run("convert", "job.pb.gz"), "job.pyx:3") == line

    rewrite(tmp_path / "job.pyx", "\n\nedited\n")
    assert source_of(stacktap.run("convert", "job.pb.gz"), "job.pyx:3") == "(in work)"
