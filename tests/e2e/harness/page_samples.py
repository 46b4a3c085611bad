"""Small profiles for the html page, and what its tests share."""
import json

MAPPINGS = ("[python]", "/lib/libz.so", "[kernel]")
MAIN, PARSE, RENDER = ((0, name, "app.py", 1) for name in ("main", "parse", "render"))
INFLATE = (1, "inflate", "", 0)
READ = (2, "vfs_read", "", 0)
WEB = {"pid": 10, "process": "web", "tid": 10, "thread": "MainThread", "state": "running"}
# Each is a stack of (mapping, name, file, line), a count, milliseconds, and labels.
SAMPLES = [
    ([MAIN, PARSE, INFLATE], 1, 400, WEB),
    ([MAIN, PARSE, PARSE[:3] + (7,), READ], 1, 200, WEB | {"state": "disk"}),
    ([MAIN, RENDER, INFLATE], 2, 300, WEB | {"tid": 11, "thread": "worker"}),
    ([MAIN], 6, 100, WEB | {"pid": 20, "tid": 20}),
]

JSON = "/usr/lib/python3.11/json/"
START = (0, "main", "/srv/shop/app.py", 3)
LOAD, LOAD_AGAIN = ((0, "load", "/srv/shop/app.py", line) for line in (10, 100))
LOADS, DECODE = (0, "loads", JSON + "__init__.py", 346), (0, "decode", JSON + "decoder.py", 337)
CRC = (1, "crc32", "/src/zlib/crc32.c", 55)
SYSTEM_CALL = (2, "__x64_sys_read", "", 0)
WORKER = WEB | {"tid": 11, "thread": "worker"}
SHOP = [
    ([START, LOAD, LOADS, DECODE], 1, 450, WEB),
    ([START, LOAD], 1, 150, WEB),
    ([START, LOAD_AGAIN, CRC, SYSTEM_CALL, READ], 1, 250, WORKER | {"state": "disk"}),
    ([START], 1, 50, WORKER),
    ([LOADS, DECODE], 1, 100, WORKER),
]

DB_ID = "db" * 32
POD = {"process": "gunicorn", "namespace": "shop", "container_name": "app"}
DB = {"process": "postgres", "container": DB_ID}
FLEET = [
    ([START, LOAD, LOADS, DECODE], 3, 300,
     POD | {"pid": 10, "container": "a1" * 32, "pod": "1" * 32, "pod_name": "web-1"}),
    ([START, LOAD], 2, 200,
     POD | {"pid": 11, "container": "a2" * 32, "pod": "2" * 32, "pod_name": "web-2"}),
    ([START, LOAD_AGAIN], 1, 100, {"pid": 20, "process": "gunicorn", "unit": "cron.service"}),
    *(([CRC], 1, 130, DB | {"pid": pid}) for pid in (30, 31, 32)),
    ([INFLATE], 1, 10, {"pid": 40, "process": "sshd", "unit": "ssh.service"}),
]


def write_profile(path, samples, type="wall", comments=()):
    """Write pprof's JSON form."""
    strings, functions, locations = {"": 0}, {}, {}

    def string(text):
        return strings.setdefault(text, len(strings))

    def number(table, key):
        return table.setdefault(key, len(table) + 1)

    def label(key, value):
        return {"key": string(key)} | (
            {"str": string(value)} if isinstance(value, str) else {"num": value})

    message = {
        "sampleType": [{"type": string("samples"), "unit": string("count")},
                       {"type": string(type), "unit": string("nanoseconds")}],
        "sample": [{"locationId": [number(locations, frame) for frame in reversed(stack)],
                    "value": [count, time * 10**6],
                    "label": [label(*pair) for pair in labels.items()]}
                   for stack, count, time, labels in samples],
        "comment": [string(comment) for comment in comments],
        "mapping": [{"id": id, "filename": string(name)} for id, name in enumerate(MAPPINGS, 1)],
        "location": [{"id": id, "mappingId": frame[0] + 1,
                      "line": [{"functionId": number(functions, frame[1:3]), "line": frame[3]}]}
                     for frame, id in locations.items()],
        "function": [{"id": id, "name": string(name), "filename": string(file)}
                     for (name, file), id in functions.items()],
    }
    path.write_text(json.dumps(message | {"stringTable": list(strings)}))
    return path


def in_firefox_in_ci(test):
    """Every test runs in both browsers, but in Firefox CI has time only for these."""
    test.is_for_every_browser = True
    return test


def shares(page):
    return {name: (row["Self"], row["Total"]) for name, row in page.table().items()}


def fits_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
