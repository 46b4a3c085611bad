"""Stand-ins for Pyroscope, Parca and an OTLP receiver. They hold requests to the rules and default
limits of those servers, and fail on command."""
import base64
import contextlib
import gzip
import json
import re
import ssl
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import pprof
from harness.pprof import _Message


@dataclass
class Push:
    headers: dict
    body: bytes
    time: float
    labels: dict = None
    raw: bytes = None
    profile: pprof.Profile = None


def open_envelope(push, pairs, data):
    push.labels, push.raw, push.profile = dict(pairs), data, pprof.parse(data)
    assert len(push.labels) == len(pairs), "a label is there twice"
    assert all(re.fullmatch(r"[a-zA-Z_]\w*", name) and value for name, value in pairs)
    assert {"__name__", "service_name"} <= push.labels.keys()
    assert -600 < time.time() - push.profile.time_nanos / 1e9 < 3600
    assert not any(sample.labels.keys() & push.labels.keys() for sample in push.profile.samples)


def read_pyroscope(push):
    assert push.headers["Content-Type"] == "application/proto"
    [series] = _Message(push.body).messages(1)
    [sample] = series.messages(2)
    open_envelope(push, [(pair[1].decode(), pair[2].decode()) for pair in series.messages(1)],
                  sample[1])
    assert push.labels["__delta__"] == "false" and len(push.labels) <= 30
    assert len(gzip.decompress(push.raw)) <= 2_000_000
    assert len(push.profile.samples) <= 16000
    assert all(len(sample.frames) <= 1000 for sample in push.profile.samples)


def read_parca(push):
    assert push.headers["Content-Type"] == "application/json"
    [series] = json.loads(push.body)["series"]
    [sample] = series["samples"]
    open_envelope(push, [(pair["name"], pair["value"]) for pair in series["labels"]["labels"]],
                  base64.b64decode(sample["rawProfile"], validate=True))
    message = _Message(gzip.decompress(push.raw))
    for table in (3, 4, 5):
        ids = [entry[1] for entry in message.messages(table)]
        assert ids == list(range(1, len(ids) + 1))


def read_otlp(push):
    assert push.headers["Content-Type"] == "application/x-protobuf"
    assert push.headers["Content-Encoding"] == "gzip"
    dictionary = _Message(_Message(gzip.decompress(push.body))[2])
    first_entries = [dictionary.fields[table][0] for table in range(1, 8)]
    no_link = b"\x0a\x10" + bytes(16) + b"\x12\x08" + bytes(8)
    assert first_entries == [b"", b"", b"", no_link, b"", b"", b""]
    for entries in dictionary.fields.values():
        assert len(set(entries)) == len(entries), "a table has duplicates"


ROUTES = {"pyroscope": ("/push.v1.PusherService/Push", read_pyroscope),
          "parca": ("/api/profiles/writeraw", read_parca),
          "otlp": ("/v1development/profiles", read_otlp)}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        store = self.server
        push = Push(self.headers, self.rfile.read(int(self.headers["Content-Length"])),
                    time.monotonic())
        store.attempts.append(push)
        store.is_responsive.wait()
        status, headers, body = store.failures.pop(0) if store.failures else self.accept(push)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def accept(self, push):
        path, read = ROUTES[self.server.kind]
        try:
            assert self.path == path
            if not self.server.reads_later:
                read(push)
        except Exception as violation:
            self.server.violations.append(violation)
            return 400, {}, b""
        self.server.accepted.append(push)
        return 200, {}, b""

    def log_message(self, *arguments):
        pass


class Store(ThreadingHTTPServer):
    """It refuses connections until start(). `failures` are (status, headers, body) to answer the
    next requests with, and while `is_responsive` is clear it answers none. With `reads_later`,
    requests are checked only by total(): large ones would use up the agent's time to shut down."""

    def __init__(self, kind, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.kind, self.reads_later = kind, False
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.flags = ("--push", f"{kind}={self.url}")
        self.attempts, self.accepted, self.failures, self.violations = [], [], [], []
        self.is_responsive = threading.Event()
        self.is_responsive.set()
        self._cleanup = contextlib.ExitStack()

    def start(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        self._cleanup.callback(self.shutdown)
        return self

    def total(self):
        for push in self.accepted if self.reads_later else ():
            ROUTES[self.kind][1](push)
        return sum(push.profile.total() for push in self.accepted)

    def __exit__(self, *exception):
        self.is_responsive.set()
        self._cleanup.close()
        self.server_close()
        if self.violations:
            raise self.violations[0]
