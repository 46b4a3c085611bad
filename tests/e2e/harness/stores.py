"""Stand-ins for Pyroscope, with its own protocol or OTLP, and for Parca. They keep what those
servers would keep, within their default limits, answer as late as they do, and fail on command."""
import contextlib
import json
import ssl
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import push_requests

ROUTES = {
    "pyroscope": ("/push.v1.PusherService/Push", push_requests.read_pyroscope, "application/proto"),
    "parca": ("/api/profiles/writeraw", push_requests.read_parca, "application/json"),
    "otlp": ("/v1development/profiles", push_requests.read_otlp, "application/x-protobuf")}
WEB_PAGE = (200, {"Content-Type": "text/html; charset=utf-8"}, b"<!DOCTYPE html><title>UI</title>")
FLUSH_SECONDS = 0.5
BURST_BYTES, BYTES_PER_SECOND = 2 << 20, 4 << 20


@dataclass
class Request:
    headers: dict
    body: bytes
    time: float


class Refusal(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def from_otlp(push):
    """Return the series that Pyroscope makes of an OTLP profile."""
    profile, name = push.profile, push.profile.period_type[0] or push.profile.sample_types[0][0]
    samples = [replace(sample, labels={key: str(value) for key, value in sample.labels.items()})
               for sample in profile.samples]
    profile = replace(profile, samples=samples)
    if (*profile.sample_types, profile.period_type) == (("samples", "count"),
                                                        ("cpu", "nanoseconds")):
        name, profile.sample_types = "process_cpu", [profile.period_type]
        for sample in samples:
            sample.values = {"cpu": sample.weight * profile.period}
    return replace(push, profile=profile, labels=push.labels | {
        "__name__": name, "__delta__": "false", "__otel__": "true",
        "service_name": push.labels["service.name"]})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def handle(self):
        with contextlib.suppress(ConnectionError):  # An agent that is killed hangs up.
            super().handle()

    def do_POST(self):
        store = self.server
        request = Request(self.headers, self.rfile.read(int(self.headers["Content-Length"])),
                          time.monotonic())
        store.attempts.append(request)
        store.is_responsive.wait()
        status, headers, body = (store.failures.pop(0) if store.failures
                                 else store.answer(self.path, request))
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Store(ThreadingHTTPServer):
    """It refuses connections until start(). `attempts` are its requests, `accepted` their series
    as they were sent, and `series` the samples that it keeps, by profile type and labels.

    `failures` are (status, headers, body) to answer the next requests with, and while
    `is_responsive` is clear it answers none. It refuses the series for which `refuses(push)` holds,
    with their labels, or else with the Refusal in `refusal`.
    With `takes_turns`, each series waits for a flush of its own and the first failure ends the
    request, as with OTLP in Pyroscope 2.0. With `is_behind_alloy`, all failures are told in a 500.
    With `reads_later`, requests are read only by total(): large ones would use up the agent's time
    to shut down. `relabel` is Pyroscope's rule for the labels of a series."""

    def __init__(self, kind, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.kind, self.reads_later, self.takes_turns = kind, False, False
        self.is_behind_alloy, self.refusal = False, None
        self.flush_seconds = 0 if kind == "parca" else FLUSH_SECONDS
        self.refuses, self.relabel = lambda push: False, lambda labels: labels
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.flags = ("--push", f"{kind}={self.url}")
        self.attempts, self.accepted, self.failures, self.violations = [], [], [], []
        self.series, self._unread = defaultdict(list), []
        self._allowance, self._allowed_at = BURST_BYTES, time.monotonic()
        self.is_responsive = threading.Event()
        self.is_responsive.set()
        self._cleanup = contextlib.ExitStack()

    def start(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        self._cleanup.callback(self.shutdown)
        return self

    def answer(self, path, request):
        route, _, content_type = ROUTES[self.kind]
        if path != route:
            return WEB_PAGE
        refusals, count = [], len(self.accepted)
        try:
            if self.reads_later:
                self._unread.append(request)
            else:
                refusals = self.read(request)
        except Exception as violation:
            self.violations.append(violation)
            refusals = [Refusal(400, "not valid")]
        if self.flush_seconds and (len(self.accepted) > count or self.reads_later):
            flushes = len(self.accepted) - count if self.takes_turns else 1
            time.sleep(self.flush_seconds * flushes - time.monotonic() % self.flush_seconds)
        if not refusals:
            return 200, {"Content-Type": content_type}, b"{}" if self.kind == "parca" else b""
        # Only the first failure is told, and not which series were stored.
        status, message = refusals[0].status, str(refusals[0])
        if self.is_behind_alloy:
            status, message = 500, "\n".join(map(str, refusals))
        elif self.takes_turns:
            status = 500
        if self.kind == "otlp":
            return status, {"Content-Type": "text/plain; charset=utf-8"}, message.encode()
        return status, {"Content-Type": "application/json"}, json.dumps(
            {"message": message}).encode()

    def read(self, request):
        """Parca takes all of a request or none, and Pyroscope each series by itself."""
        pushes, refusals = list(ROUTES[self.kind][1](request)), []
        if self.kind == "parca" and any(map(self.refuses, pushes)):
            return [Refusal(400, "invalid profile")]
        for push in pushes:
            try:
                self.keep(push, request.time)
                self.accepted.append(push)
            except Refusal as refusal:
                refusals.append(refusal)
                if self.takes_turns:
                    break
        return refusals

    def keep(self, push, now):
        push = from_otlp(push) if self.kind == "otlp" else push
        profile = push.profile
        assert -600 < time.time() - profile.time_nanos / 1e9 < 3600
        if self.kind == "parca":
            kept = [(push.labels, sample.frames, sample) for sample in profile.samples]
        else:
            self.check_pyroscope_limits(push, now)
            kept = [(self.relabel({key: value for key, value in sample.labels.items()
                                   if isinstance(value, str)} | push.labels),
                     sample.frames[:1000], sample) for sample in profile.samples]
            assert all(len(labels) <= 30 for labels, _, _ in kept)
        for labels, frames, sample in kept:
            for name, unit in profile.sample_types:
                type_id = ":".join((labels["__name__"], name, unit, *profile.period_type))
                self.series[type_id, frozenset(labels.items())].append(
                    replace(sample, frames=frames, values={name: sample.values[name]}, labels={}))

    def check_pyroscope_limits(self, push, now):
        self._allowance = min(BURST_BYTES,
                              self._allowance + (now - self._allowed_at) * BYTES_PER_SECOND)
        self._allowed_at = now
        if push.size > self._allowance:
            raise Refusal(429, "push rate limit exceeded")
        self._allowance -= push.size
        if len(push.profile.samples) > 16000 or self.refuses(push):
            labels = ", ".join(f'{name}="{value}"' for name, value in sorted(push.labels.items()))
            raise self.refusal or Refusal(
                400, f"the profile with labels '{{{labels}}}' exceeds the samples limit")

    def total(self):
        while self._unread:
            assert not self.read(self._unread.pop(0))
        return sum(push.profile.total() for push in self.accepted)

    def types(self):
        return {type_id for type_id, _ in self.series}

    def sums_by(self, type_id, *keys):
        """Return what a query would: the sum for each value of one label, or tuple of several."""
        sums = Counter()
        for (found, labels), samples in list(self.series.items()):
            values = tuple(map(dict(labels).get, keys))
            if found == type_id:
                sums[values if len(keys) > 1 else values[0]] += sum(
                    sample.weight for sample in samples)
        return sums

    def __exit__(self, *exception):
        self.is_responsive.set()
        self._cleanup.close()
        self.server_close()
        if self.violations:
            raise self.violations[0]
