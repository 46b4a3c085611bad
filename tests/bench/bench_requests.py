"""Labels: what --requests adds to a sample of real servers under load

The cost is the BPF program's time in the kernel, and stacktap's own CPU time. Of FastAPI's three
routes, one is in a thread pool and one has child tasks, so their labels are found through links.
"""
import statistics

from costs import bpf_statistics, cpu_nanoseconds, program_nanoseconds
from harness.latency import stop
from harness.sites import SITES, send, start_site
from harness.stacktap import Stacktap

ROUNDS = 3
REQUEST_COUNT = 2000


def observe(stacktap, server, site, *flags):
    """Return the microseconds for each sample, in the kernel and in stacktap."""
    with bpf_statistics():
        recording = stacktap.start_recording("-p", server.pid, "--children", *flags)
        own = cpu_nanoseconds(recording.pid)
        send(server, list(SITES[site][1]), REQUEST_COUNT)
        own = cpu_nanoseconds(recording.pid) - own
        kernel = program_nanoseconds(recording.pid)["on_cpu_clock"]
    count = stop(stacktap, recording).total("samples")
    return kernel / count / 1000, own / count / 1000


def measure(spawn, directory):
    stacktap = Stacktap(spawn, directory)
    for site in ("flask", "django-wsgi", "fastapi"):
        server = start_site(spawn, site)
        pairs = [(observe(stacktap, server, site), observe(stacktap, server, site, "--requests"))
                 for _ in range(ROUNDS)]
        for index, where in enumerate(("in the kernel", "in stacktap")):
            yield (f"{site}: {where}, without the flag",
                   statistics.median(off[index] for off, _ in pairs), "us")
            yield (f"{site}: {where}, with it against without",
                   statistics.median(on[index] / off[index] for off, on in pairs), "x")
