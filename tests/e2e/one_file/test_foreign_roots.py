"""The executable of `make static`, in roots that lack this machine's libraries or have others."""
import contextlib
import functools
import gzip
import http.server
import os
import re
import shutil
import signal
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
import time

import pytest

from harness import pprof
from harness.agent import Agent, make_certificate, without_proxies
from harness.archives import write_interval
from harness.cores import gcore, packed, read_core
from harness.dumps import dump, names, wait_until_still
from harness.naming import profile_of
from harness.processes import read_until, wait_until
from harness.roots import ONE_FILE, ForeignRoot
from harness.stores import Store
from harness.tmux import Tmux
from harness.tools import DEBIAN_PYTHON, PROGRAMS, ROOT
from harness.watching import events_of, start_watch

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]

DEBIANS = ("debian-11", "debian-13")
CHAIN = ("outer", "middle", "inner")
WAITS = 'import os\nos.write(1, b"ready\\n") and os.read(0, 1)  # {}\n'
SUDO = {"SUDO_UID": "4321", "SUDO_GID": "4321", "PATH": "/usr/bin", "HOME": "/root"}


def only_in(*roots):
    return pytest.mark.parametrize("root", roots, indirect=True)


@pytest.fixture(params=["empty", "busybox", *DEBIANS])
def root(request, spawn):
    return ForeignRoot(spawn, request.param)


def add_user(root):
    root.write("etc/passwd", "guest:x:4321:4321::/home/guest:/bin/sh\n")
    root.write("etc/group", "guest:x:4321:\nstaff:x:50:guest\n")


def test_it_is_small_and_needs_no_loader():
    headers = subprocess.check_output(["readelf", "--wide", "--segments", "--dynamic", ONE_FILE],
                                      text=True)
    assert ONE_FILE.stat().st_size < 10_000_000
    assert "INTERP" not in headers and "NEEDED" not in headers
    assert "Position-Independent" in headers and "GNU_RELRO" in headers
    assert re.search(r"GNU_STACK.* RW ", headers)


@pytest.mark.parametrize("module", ["user", "encoding"])
@only_in(*DEBIANS)
def test_these_roots_crash_a_static_program_that_loads_modules(root, compiled, module):
    shutil.copy(compiled("module_user.c", "-static"), root.path / "program")
    assert root.start("/program", module).wait() < 0


def test_record(root, spinner):
    for mode in "cpu", "wall", "gil":
        profile = root.stacktap.record_while_running([spinner.pid], "-p", spinner.pid,
                                                     "--mode", mode, cpu=0.1)
        # A busy machine leaves gaps in wall time.
        observed = profile.where(lambda sample: sample.names() != ["[not observed]"])
        observed.assert_share(0.9, lambda sample: sample.has(*CHAIN), at_least=10)


def test_off_cpu_time_and_dump(root, target):
    process = target(DEBIAN_PYTHON, "-c", WAITS)
    wait_until_still(process.pid)
    profile = root.stacktap.record("-p", process.pid, "--mode", "off-cpu", "-d", 0.1)
    assert profile.having("<module>", "read", "do_syscall_64").total() > 0

    [thread] = dump(root.stacktap, process.pid)[0]["threads"]
    assert names(thread) == ["<module>"] and "do_syscall_64" in names(thread, "kernel")


@only_in("debian-13")
def test_a_core_of_another_system(root, stacktap, tmp_path):
    """The one file reads it in its own root, and the ordinary build from outside."""
    process = root.start("python3", root.write("waits.py", WAITS.format("mark")))
    assert process.read_line() == "ready"
    wait_until_still(process.pid)
    core = gcore(process.pid, tmp_path / "other.core")
    assert "it is another build" in read_core(stacktap, core)["said"]

    outside = stacktap.run("dump", "--core", core, "--root", root.path).stdout
    assert "(Python 3.13" in outside and "# mark" in outside and "[truncated" not in outside
    for tool in "cat", "zstd", "lz4", "xz -0", "gzip -1":
        inside = shutil.copy(packed(core, *tool.split()), root.path / "core")
        assert root.stacktap.run("dump", "--core", inside).stdout == outside, tool


def test_watch(root, target):
    process = target(DEBIAN_PYTHON, "-c", WAITS + "import ctypes; ctypes.string_at(16)")
    watch = start_watch(root.stacktap, process, "--on", "crash", "-f", "json")
    process.finish(-signal.SIGSEGV, "\n")
    [event] = events_of(watch.finish())
    assert event["signal"] == "SIGSEGV" and names(event) == ["<module>", "string_at"]


def test_top(root, target, spawn, tmp_path):
    process = target(DEBIAN_PYTHON, PROGRAMS / "top_target.py", "計算é")
    with contextlib.closing(Tmux(spawn, tmp_path)) as tmux:
        tmux.run("env", "LC_ALL=en_US.UTF-8", "TERM=tmux-256color", *root.enter, "/stacktap", "top",
                 "-p", process.pid, "--interval", "100ms", "--frames", "python",
                 then="; echo status $?")
        tmux.wait_for(lambda screen: "q quit" in screen and "計算é" in screen)
        tmux.press("q")
        tmux.wait_for("status 0")


def test_serve_over_tls(root, spinner, tmp_path):
    certificate, key = make_certificate(tmp_path)
    ours, our_key = (root.write(path.name, path.read_bytes()) for path in (certificate, key))
    with Store("pyroscope", (certificate, key)).start() as store:
        agent = Agent(root.stacktap, "-p", spinner.pid, "--tls-cert", ours, "--tls-key", our_key,
                      *store.flags, "--push-ca", ours, "--interval", "100ms",
                      tls=ssl.create_default_context(cafile=certificate))
        assert agent.profile().having(*CHAIN).total() > 0
        assert agent.stop() == store.total()


def test_convert_doctor_and_generate(root):
    root.write("in.txt", "main;café;leaf 3\nmain;other 2\n")
    root.write("rules", "exclude-symbol café\n".encode("utf-16"))
    root.stacktap.run("convert", "in.txt", "--rules", "rules", "-o", "out.pb.gz")
    assert {tuple(sample.names()) for sample in pprof.read(root.path / "out.pb.gz").samples} == {
        ("main", "leaf"), ("main", "other")}

    # A profile's drop_frames, field 7, is for PCRE2.
    message = gzip.decompress((root.path / "out.pb.gz").read_bytes())
    index = len(pprof._Message(message).fields[6])
    root.write("pruned.pb", message + b"\x32\x05le\\w+\x38" + bytes([index]))
    assert root.stacktap.run("convert", "pruned.pb", "-f", "folded").stdout == (
        "main 3\nmain;other 2\n")

    report = root.stacktap.run("doctor").stdout
    assert re.search("only the groups in /etc/group.*crypto policy.*Recording will work", report,
                     re.DOTALL)
    reference = root.stacktap.run("generate", "markdown").stdout
    assert reference == (ROOT / "docs/reference.md").read_text()


@only_in(*DEBIANS)
def test_a_command_of_the_root_runs_as_the_user_of_sudo(root):
    add_user(root)
    for name in "spin.py", "common.py":
        root.write(name, (PROGRAMS / name).read_bytes())
    profile = root.stacktap.record("--", "sh", "-c", "id -G; echo $HOME; python3 spin.py 0.2",
                                   env=SUDO)
    assert profile.stdout == "4321 50\n/home/guest\nready\n" and "LDAP" not in profile.stderr
    assert profile.having(*CHAIN).total() > 100


@only_in("busybox")
def test_a_user_whom_only_a_module_could_know(root):
    profile = root.stacktap.record("--", "id", "-u", env=SUDO)
    assert profile.stdout == "4321\n"
    assert re.search("user 4321 is not in /etc/passwd.*LDAP.*pass -p", profile.stderr)


@only_in(*DEBIANS)
def test_it_opens_no_module_and_maps_no_code(root, tmp_path):
    """A user, a host name, an encoding and a name for the store's authority could each load one."""
    add_user(root)
    root.write("rules", "limit 5\n".encode("utf-16"))
    root.write("etc/hosts", "127.0.0.1 store\n")
    root.write("pkcs11:token", "")
    with Store("pyroscope").start() as store, Store("parca", make_certificate(tmp_path)) as secure:
        secure.start()
        root.stacktap.run(
            "serve", "--rules", "rules", "-r", 999, *secure.flags, "--push-ca", "pkcs11:token",
            "--push", f"pyroscope=http://store:{store.server_port}", "--", "busybox", "dd",
            "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=30", env=SUDO,
            under=("strace", "-f", "-o", tmp_path / "calls", "--trace=%file,mmap,mprotect"))
        assert store.total() > 0 and not secure.attempts

    calls = (tmp_path / "calls").read_text().partition('execve("/stacktap"')[2]
    assert all(f'"{path}"' in calls for path in ("/etc/passwd", "/etc/group", "/etc/hosts"))
    assert re.findall(r'.*(?:PROT_EXEC|\.so[."]).*', calls) == []


ENCODED = {"cp1252": "€ café", "iso8859_15": "€ œ", "latin2": "Łódź", "koi8_r": "привет",
           "cp1251": "привет", "shift_jis": "計算", "euc_jp": "計算", "cp936": "计算",
           "gb18030": "计算 ß 😀", "big5": "計算", "euc-kr": "계산"}


def start_in_encodings(target, folder, texts):
    """Start a process with a frame in a file of each encoding."""
    inner = "os.write(1, b'ready\\n') and os.read(0, 1)"
    for number, (encoding, text) in enumerate(texts.items()):
        call = f"import file{number + 1}" if number + 1 < len(texts) else inner
        (folder / f"file{number}.py").write_text(
            f"# coding: {encoding}\nimport os\n{call}  # {text}\n", encoding)
    return target(DEBIAN_PYTHON, folder / "file0.py")


@only_in("empty", "debian-11")
def test_source_lines_in_other_encodings(root, stacktap, target, tmp_path):
    process = start_in_encodings(target, tmp_path, ENCODED)
    for build in root.stacktap, stacktap:
        result = build.run("dump", process.pid)
        assert re.findall("  # (.*)", result.stdout) == list(ENCODED.values())
        assert "encoding" not in result.stderr


@only_in("debian-11")
def test_an_encoding_that_it_lacks(root, target, tmp_path):
    result = root.stacktap.run("dump", start_in_encodings(target, tmp_path, {"cp852": "ł"}).pid)
    assert "# \\x88\n" in result.stdout
    assert re.search("cannot convert the encoding of .*file0.py.*save it in UTF-8", result.stderr)


@only_in("empty")
def test_a_terminal_that_it_has_no_description_of(root, spinner, terminal):
    root.stacktap.start("top", "-p", spinner.pid, "--interval", "100ms",
                        env=os.environ | {"TERM": "xterm-kitty"}, **terminal.streams)
    assert re.search("'xterm-kitty'.*set TERM", terminal.read_until("inner"))


@only_in("empty")
def test_closed_streams_need_no_dev_null(root, spinner):
    process = root.stacktap.start_recording("-p", spinner.pid,
                                            under=("sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"))
    assert all(os.readlink(f"/proc/{process.pid}/fd/{fd}").startswith("pipe:") for fd in range(3))


@only_in("empty")
def test_the_time_zone_is_the_roots(root, spinner):
    # TZif, version 1: no transitions, and one type, 13 hours ahead.
    root.write("etc/localtime", b"TZif" + bytes(16) + struct.pack(">6IiBB4s", 0, 0, 0, 0, 1, 4,
                                                                  13 * 3600, 0, 0, b"+13"))
    before = time.time()
    root.stacktap.run("record", "-p", spinner.pid, "-d", 0.01)
    [path] = root.path.glob("stacktap-*.pb.gz")
    moments = range(int(before), int(time.time()) + 1)
    assert re.sub(r"\D", "", path.name) in {
        time.strftime("%Y%m%d%H%M%S", time.gmtime(moment + 13 * 3600)) for moment in moments}

    write_interval(root.path / "d", 1769821500, [("main", 1, {})])  # at 01:05 UTC
    assert "from 2026-01-31 14:05:00 to 14:05:15 +13" in root.stacktap.run(
        "convert", root.path / "d", "--since", "2026-01-31 14:05", "--until", "14:05").stdout


def start_pushing(root, spinner, url):
    return Agent(root.stacktap, "-p", spinner.pid, "--push", f"pyroscope={url}",
                 "--interval", "100ms")


def wait_for_text(agent, text):
    if text not in agent.said:
        read_until(agent.process.stderr.fileno(), text.encode())


@pytest.mark.parametrize("bundle", ["etc/ssl/certs/ca-certificates.crt", "etc/ssl/ca-bundle.pem",
                                    "etc/pki/tls/certs/ca-bundle.crt", "etc/ssl/cert.pem"])
@only_in("empty")
def test_the_roots_own_authorities_are_trusted(root, spinner, tmp_path, bundle):
    certificate = make_certificate(tmp_path)
    root.write(bundle, certificate[0].read_bytes())
    with Store("pyroscope", certificate).start() as store:
        start_pushing(root, spinner, store.url)
        wait_until(lambda: store.accepted, "a push arrives")


@only_in("empty")
def test_without_authorities_no_store_is_trusted(root, spinner, tmp_path):
    with Store("pyroscope", make_certificate(tmp_path)).start() as store:
        wait_for_text(start_pushing(root, spinner, store.url), "authority with --push-ca")
        assert not store.attempts


class NameServer(socketserver.BaseRequestHandler):
    """Knows one name, store.test, and for it only an IPv4 address."""

    def handle(self):
        query, connection = self.request
        question = query[12:query.index(b"\0", 12) + 5]
        is_known = question.startswith(b"\5store\4test\0")
        has_answer = is_known and question.endswith(b"\0\1\0\1")
        header = struct.pack(">5H", 0x8180 if is_known else 0x8183, 1, has_answer, 0, 0)
        answer = struct.pack(">3HIH", 0xc00c, 1, 1, 60, 4) + socket.inet_aton("127.0.0.1")
        connection.sendto(query[:2] + header + question + answer * has_answer, self.client_address)


@contextlib.contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@only_in("empty", "debian-13")
def test_names_are_asked_of_dns(root, spinner):
    # resolv.conf cannot name a port, so the address on loopback is this test's own.
    address = socket.inet_ntoa(struct.pack(">I", 127 << 24 | 1 << 23 | spinner.pid))
    root.write("etc/resolv.conf", f"nameserver {address}\n")
    with serving(socketserver.UDPServer((address, 53), NameServer)), \
            Store("pyroscope").start() as store:
        start_pushing(root, spinner, f"http://store.test:{store.server_port}")
        wait_until(lambda: store.accepted, "a push arrives")
        wait_for_text(start_pushing(root, spinner, f"http://other.test:{store.server_port}"),
                      "only in /etc/hosts and DNS")


@only_in("empty")
def test_debuginfod(root, compiled, target, tmp_path):
    build_id = "0123456789" * 4
    full = compiled("naming/inlined.c", "-g", f"-Wl,--build-id=0x{build_id}")
    subprocess.run(["strip", "-o", tmp_path / "app", full], check=True)
    (tmp_path / "buildid" / build_id).mkdir(parents=True)
    shutil.copy(full, tmp_path / "buildid" / build_id / "debuginfo")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with serving(http.server.HTTPServer(("127.0.0.1", 0), handler)) as server:
        profile = profile_of(target, root.stacktap, tmp_path / "app", env=without_proxies() | {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
            "DEBUGINFOD_CACHE_PATH": "/cache"})
    profile.assert_share(0.95, lambda sample: sample.has("main", "physical", "middle"))
