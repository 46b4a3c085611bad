"""Directories like the --dir of serve, with made-up contents at chosen times."""
import gzip
import json
import time
from datetime import datetime, timezone

SECOND = 10 ** 9
TYPES = {"cpu": [("samples", "count"), ("cpu", "nanoseconds")], "wall": [("wall", "nanoseconds")]}


def name_at(start):
    moment = datetime.fromtimestamp(start, timezone.utc)
    return f"stacktap-{moment:%Y%m%dT%H%M%S}.{moment.microsecond // 1000:03}Z.pb.gz"


def write_interval(directory, start, samples, length=15, rate=100, mode="cpu", comments=()):
    """Write one file, in pprof's JSON. A sample is a stack like "main;work", seconds and labels."""
    strings, functions = {"": 0}, {}

    def string(text):
        return strings.setdefault(text, len(strings))

    def label(key, value):
        return {"key": string(key), **({"num": value} if isinstance(value, int)
                                       else {"str": string(value)})}

    types = [{"type": string(name), "unit": string(unit)} for name, unit in TYPES[mode]]
    rows = [{"locationId": [functions.setdefault(name, len(functions) + 1)
                            for name in reversed(stack.split(";"))],
             "value": [round(seconds * rate), round(seconds * SECOND)][-len(types):],
             "label": [label(*pair) for pair in labels.items()]}
            for stack, seconds, labels in samples]
    message = {
        "sampleType": types, "periodType": types[-1], "period": SECOND // rate, "sample": rows,
        "timeNanos": round(start * 1000) * 10 ** 6, "durationNanos": round(length * SECOND),
        "function": [{"id": id, "name": string(name)} for name, id in functions.items()],
        "location": [{"id": id, "line": [{"functionId": id}]} for id in functions.values()],
        "comment": [string(comment) for comment in comments]}
    directory.mkdir(exist_ok=True)
    path = directory / name_at(start)
    path.write_bytes(gzip.compress(json.dumps({**message, "stringTable": list(strings)}).encode()))
    return path


def write_until_now(directory, hours):
    """Fill a directory without a gap, as the docs suppose it."""
    end = int(time.time()) // 600 * 600 + 1200
    for start in range(end - hours * 3600, end, 600):
        write_interval(directory, start, length=600,
                       samples=[("main;work", 60, {"process": "app", "container": "web"})])
