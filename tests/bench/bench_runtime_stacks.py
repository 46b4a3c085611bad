"""Whole stacks and named frames in compilers and HTTP servers on Java, Node and Go

Only application threads count: those that ever show a managed frame, and all of a Go program's.
Samples in exec and exit are left out, since their process has no stack of its own then.
"""
import contextlib
import http.client
import socket
import zipfile

from deep_programs import go_environment
from harness import pprof
from harness.processes import wait_until
from harness.tools import STACKTAP, conda_prefix, npm_package

SECONDS = 8
RATE = 499
MANAGED = "java", "javascript"
WITHOUT_STACK = {"[truncated: exec]", "[truncated: exit]"}
EXPRESS_SERVER = """const express = require(process.argv[1]);
express().use(express.static(".")).listen(Number(process.argv[2]), "127.0.0.1");"""


def recorder(spawn, *target, **options):
    return spawn(STACKTAP, "record", "--frames", "all", "-r", RATE, "-o", "stacks.pb.gz", *target,
                 **options)


def record_command(spawn, *command, **options):
    recorder(spawn, "--", *command, **options).finish()


def record_server(spawn, command_for, path):
    """Attach to a server that has answered once, and keep one client asking."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def fetch():
        with contextlib.suppress(ConnectionRefusedError), \
                contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            assert response.status == 200, response.status
            return response.read()

    server = spawn(*command_for(port))
    wait_until(fetch, "the server answers")
    recording = recorder(spawn, "-p", server.pid, "-d", SECONDS)
    while recording.poll() is None:
        fetch()
    recording.finish()
    server.end()


def javac(spawn, directory):
    """It compiles the JDK's own collections."""
    with zipfile.ZipFile(conda_prefix("jdk") / "lib/jvm/lib/src.zip") as archive:
        sources = [archive.extract(name, directory) for name in archive.namelist()
                   if name.startswith("java.base/java/util/") and name.endswith(".java")]
    record_command(spawn, conda_prefix("jdk") / "bin/javac", "-nowarn", "-d", "classes",
                   "--patch-module", "java.base=java.base", *sources)


def jwebserver(spawn, directory):
    record_server(spawn, lambda port: (conda_prefix("jdk") / "bin/jwebserver", "-b", "127.0.0.1",
                                       "-p", port, "-o", "none"), "/page.html")


def tsc(spawn, directory):
    """It checks its own declarations, and those of the language and of browsers."""
    package = npm_package("typescript")
    record_command(spawn, conda_prefix("node") / "bin/node", package / "bin/tsc", "--noEmit",
                   "--strict", "--lib", "esnext,dom", package / "lib/typescript.d.ts")


def express(spawn, directory):
    record_server(spawn, lambda port: (conda_prefix("node") / "bin/node", "-e", EXPRESS_SERVER,
                                       npm_package("express"), port), "/page.html")


def go_compiler(spawn, directory):
    record_command(spawn, conda_prefix("go") / "bin/go", "build", "fmt",
                   env=go_environment(GOCACHE=str(directory / "go-cache")))


def go_server(spawn, directory):
    """pprof serves the profile of the workload before."""
    served = (directory / "stacks.pb.gz").rename(directory / "served.pb.gz")
    record_server(spawn, lambda port: (conda_prefix("go") / "bin/pprof", "-no_browser",
                                       "-symbolize=none", f"-http=127.0.0.1:{port}", served),
                  "/ui/top")


def is_whole(sample):
    return not any(name.startswith(("[truncated", "[lost")) for name in sample.names("marker"))


def managed_names(sample):
    """Yield, for each frame that is or may be managed, whether it has a name."""
    for frame in sample.frames:
        if frame.kind in MANAGED or frame.name in ("[unknown]", "[JIT code]"):
            yield frame.kind in MANAGED


def go_names(sample):
    for frame in sample.frames:
        if frame.kind != "kernel" and frame.mapping != "[vdso]":
            yield frame.kind == "native" and "+0x" not in frame.name


def shares(profile, is_go):
    threads = {sample.labels.get("tid") for sample in profile.samples
               if is_go or any(frame.kind in MANAGED for frame in sample.frames)}
    busy = profile.where(lambda sample: sample.labels.get("tid") in threads
                         and not set(sample.names("marker")) & WITHOUT_STACK)
    assert busy.total(), "no thread has a managed frame"
    named = frames = 0
    for sample in busy.samples:
        has_names = list((go_names if is_go else managed_names)(sample))
        named += sample.weight * sum(has_names)
        frames += sample.weight * len(has_names)
    yield "samples", busy.total(), ""
    yield "whole (goal: at least 99)", 100 * busy.where(is_whole).total() / busy.total(), "%"
    yield "frames named (goal: at least 98)", 100 * named / frames, "%"


def measure(spawn, directory):
    (directory / "page.html").write_text("<p>A page.</p>\n" * 200)
    for workload in javac, jwebserver, tsc, express, go_compiler, go_server:
        workload(spawn, directory)
        profile = pprof.read(directory / "stacks.pb.gz")
        for figure, value, unit in shares(profile, workload in (go_compiler, go_server)):
            yield f"{workload.__name__}: {figure}", value, unit
