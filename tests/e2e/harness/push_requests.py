"""Strict readers of the requests that `serve` pushes. Each gives the series of a request."""
import base64
import gzip
import json
import re
from dataclasses import dataclass

from harness import pprof
from harness.pprof import _Message


@dataclass
class Push:
    """One series of a request, as it was sent. `size` is that of its profile, uncompressed."""
    headers: dict
    labels: dict
    profile: pprof.Profile
    size: int
    raw: bytes = None


def open_envelope(request, pairs, data):
    push = Push(request.headers, dict(pairs), pprof.parse(data), len(gzip.decompress(data)), data)
    assert len(push.labels) == len(pairs), "a label is there twice"
    assert all(re.fullmatch(r"[a-zA-Z_]\w*", name) and value for name, value in pairs)
    assert {"__name__", "service_name"} <= push.labels.keys()
    assert not any(sample.labels.keys() & push.labels.keys() for sample in push.profile.samples)
    return push


def read_pyroscope(request):
    assert request.headers["Content-Type"] == "application/proto"
    for series in _Message(request.body).messages(1):
        [sample] = series.messages(2)
        pairs = [(pair[1].decode(), pair[2].decode()) for pair in series.messages(1)]
        assert ("__delta__", "false") in pairs
        yield open_envelope(request, pairs, sample[1])


def check_parca_ids(data):
    message = _Message(gzip.decompress(data))
    for table in (3, 4, 5):
        ids = [entry[1] for entry in message.messages(table)]
        assert ids == list(range(1, len(ids) + 1))


def read_parca(request):
    assert request.headers["Content-Type"] == "application/json"
    for series in json.loads(request.body)["series"]:
        [sample] = series["samples"]
        data = base64.b64decode(sample["rawProfile"], validate=True)
        check_parca_ids(data)
        yield open_envelope(
            request, [(pair["name"], pair["value"]) for pair in series["labels"]["labels"]], data)


class _OtlpMessage(_Message):
    allows_fixed64 = True


class _Dictionary:
    """The tables that the profiles of an OTLP request share."""

    def __init__(self, message):
        no_link = b"\x0a\x10" + bytes(16) + b"\x12\x08" + bytes(8)
        assert [message.fields[table][0] for table in range(1, 8)] == [
            b"", b"", b"", no_link, b"", b"", b""]
        for entries in message.fields.values():
            assert len(set(entries)) == len(entries), "a table has duplicates"
        self.strings = [text.decode() for text in message.fields[5]]
        self.mappings, self.functions = message.messages(1), message.messages(3)
        self.attributes, self.stacks = message.messages(6), message.messages(7)
        self.frames = [list(self.frames_at(location)) for location in message.messages(2)]

    def frames_at(self, location):
        for line in reversed(location.messages(3)):
            names = (self.strings[self.functions[line[1]][field]] for field in (1, 2, 3))
            yield pprof.Frame(*names, line[2], line[3],
                              self.strings[self.mappings[location[1]][4]], location[2])

    def value_type(self, data):
        pair = _Message(data or b"")
        return self.strings[pair[1]], self.strings[pair[2]]

    def sample(self, message, sample_type):
        [value] = message.integers(4)
        attributes = [self.attributes[index] for index in message.integers(2)]
        locations = reversed(list(self.stacks[message[1]].integers(1)))
        return pprof.Sample([frame for index in locations for frame in self.frames[index]],
                            {sample_type: value},
                            {self.strings[pair[1]]: plain(pair[2]) for pair in attributes})

    def profile(self, message):
        sample_type = self.value_type(message[1])
        samples = [self.sample(sample, sample_type[0]) for sample in message.messages(2)]
        return pprof.Profile(samples, [sample_type], self.value_type(message[5]), message[6],
                             message[3], message[4], [], [])


def plain(data):
    value = _Message(data)
    return value[1].decode() if value[1] else value[3]


def size_as_pprof(profile):
    """The least that it would take: each string once, and a byte for each frame."""
    frames = [frame for sample in profile.samples for frame in sample.frames]
    return len(frames) + sum(map(len, {text for frame in set(frames)
                                       for text in (frame.name, frame.file)}))


def read_otlp(request):
    assert request.headers["Content-Type"] == "application/x-protobuf"
    assert request.headers["Content-Encoding"] == "gzip"
    message = _OtlpMessage(gzip.decompress(request.body))
    dictionary = _Dictionary(_OtlpMessage(message[2]))
    for by_resource in message.messages(1):
        pairs = [(pair[1].decode(), plain(pair[2]))
                 for pair in _Message(by_resource[1]).messages(1)]
        assert len(dict(pairs)) == len(pairs), "an attribute is there twice"
        [by_scope] = by_resource.messages(2)
        for profile in map(dictionary.profile, by_scope.messages(2)):
            yield Push(request.headers, dict(pairs), profile, size_as_pprof(profile))
