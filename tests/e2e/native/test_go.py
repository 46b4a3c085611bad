"""Go's stacks lead back to their goroutines, and have lines and inlined calls without DWARF."""
import re
import subprocess
from functools import partial

import pytest

from harness.dumps import dump, wait_until_still
from harness.pprof import in_library
from harness.watching import events_of, start_watch
from test_unwind import has_run, is_whole, record_command

pytestmark = pytest.mark.full

STRIPPED = "-ldflags=-s -w"
PIE = "-buildmode=pie"
RELEASES = ("go", "go-1.18")  # their tables differ, and so do their goroutines and their switches
on_each_release = pytest.mark.parametrize("go", RELEASES)

ROOTS = ("runtime.goexit", "runtime.mstart", "runtime.mcall", "runtime.morestack")

# The calls of unwind_cgo.go, with the functions of Go's runtime that change stacks for them.
GO_START = ["main.round", "main.inlinedOnce", "main.inlinedTwice", "main.enter",
            "runtime.asmcgocall"]
CROSSINGS = ["c_outer", "crosscall2", "runtime.cgocallback", "main.goOuter", "runtime.asmcgocall",
             "c_inner", "crosscall2", "runtime.cgocallback", "main.goInner"]
SCENES = ("cross", "grow", "signal", "thread")
LAST_CALLS = {"cross": ["runtime.asmcgocall", "c_leaf"],
              "signal": ["runtime.asmcgocall", "c_raise", "c_handler"],
              "wait": ["main.printCallersAndWait", "runtime.asmcgocall", "c_wait"]}


def chain_of(scene):
    return (["c_thread"] if scene == "thread" else GO_START) + CROSSINGS + LAST_CALLS.get(scene, [])


def steps_of(names, scene):
    """Keep the names that are in the scene's chain. The runtime calls C too, without cgocall."""
    return [name for name, caller in zip(names, [None, *names]) if name in chain_of(scene)
            and (name != "runtime.asmcgocall" or caller == "runtime.cgocall")]


def assert_crosses(profile, scene, whole_share=0.97):
    """Wherever a thread is, no step of the chain up to there is skipped or repeated."""
    chain = chain_of(scene)

    def is_on_the_chain(sample):
        steps = steps_of(sample.names(), scene)
        return steps[:len(chain)] == chain[:len(steps)] and steps[len(chain):] in (
            [], ["runtime.asmcgocall"])

    inside = profile.where(lambda sample: set(steps_of(sample.names(), scene)) & set(CROSSINGS))
    inside.assert_share(whole_share, is_whole)
    inside.where(is_whole).assert_share(1, is_on_the_chain)
    assert inside.having(chain[-1]).total() > 0


@pytest.fixture
def record(stacktap, target):
    return partial(record_command, stacktap, target)


@pytest.fixture
def crossing(go_build):
    return lambda *flags, go="go": go_build("unwind_cgo.go", *flags, go=go, CGO_ENABLED="1")


@pytest.mark.parametrize("flags", [(), (PIE,), (STRIPPED,)], ids=["default", "PIE", "stripped"])
def test_a_goroutine(record, go_build, flags):
    profile = record(go_build("unwind_go.go", *flags), "compute").having("main.compute")
    profile.assert_share(1, lambda sample: sample.names()[:4] == [
        "runtime.goexit", "main.outer", "main.middle", "main.compute"])


def test_a_deep_goroutine_is_whole_from_the_first_sample(record, go_build):
    profile = record(go_build("unwind_go.go"), "deep").having("main.compute")
    profile.assert_share(1, lambda sample: is_whole(sample)
                         and has_run(sample, ["main.deep", *["main.recurse"] * 40, "main.compute"]))


@on_each_release
def test_the_collector_works_for_a_goroutine(record, go_build, go):
    profile = record(go_build("unwind_go.go", go=go), "allocate", cpu=1.5)
    profile.assert_share(0.98, lambda sample: sample.names()[0] in ROOTS)
    profile.having("main.allocate", "runtime.systemstack").assert_share(
        1, lambda sample: sample.names()[0] == "runtime.goexit"
        and has_run(sample, ["main.outer", "main.middle", "main.allocate"]), at_least=5)


@on_each_release
def test_the_vdso_is_called_on_another_stack(record, go_build, go):
    profile = record(go_build("unwind_go.go", go=go), "clock").having(in_library("[vdso]"))
    profile.assert_share(0.9, lambda sample: is_whole(sample)
                         and has_run(sample, ["main.outer", "main.middle", "main.clock"]),
                         at_least=50)


def assert_grows(profile):
    growing = profile.having("runtime.newstack", "runtime.copystack")
    growing.assert_share(0.95, is_whole, at_least=50)
    growing.having("main.descend").assert_share(
        1, lambda sample: has_run(sample, ["main.descend", "runtime.morestack"]) and (
            sample.names()[:3] == ["runtime.goexit", "main.grow.func1", "main.descend"]),
        at_least=50)


@on_each_release
def test_a_stack_grows_for_the_function_that_needs_it(record, go_build, go):
    assert_grows(record(go_build("unwind_go.go", go=go), "grow", cpu=0.5))


@on_each_release
def test_the_scheduler_is_not_charged_to_the_next_goroutine(record, go_build, go):
    profile = record(go_build("unwind_go.go", go=go), "yield", cpu=1).where(is_whole)
    profile.having("runtime.schedule").assert_share(
        1, lambda sample: sample.names()[0] in ROOTS[1:], at_least=50)
    profile.having("runtime.goexit", "runtime.mcall", "runtime.gosched_m").assert_share(
        1, lambda sample: has_run(sample, ["main.yield", "runtime.Gosched", "runtime.mcall"]),
        at_least=5)


@on_each_release
@pytest.mark.parametrize("scene", SCENES)
def test_calls_between_go_and_c(record, crossing, go, scene):
    assert_crosses(record(crossing(go=go), scene, cpu=0.5), scene)


def start_waiting(target, program):
    """Return the process, and the name, file and line of the callers that Go itself finds."""
    process = target(program, "wait")
    callers = [tuple(line.split(" ")) for line in iter(process.read_line, "waiting")]
    wait_until_still(process.pid)
    return process, callers[::-1]


def assert_has_callers(frames, callers):
    """Go's account leaves out C and wrappers, and has a stand-in for the call of C."""
    found = [(name, file, str(line)) for name, file, line in frames]
    found = found[:[name for name, *_ in found].index("main.printCallersAndWait")]
    found = [(name, file, line) for name, file, line in found
             if re.match(r"main\.|runtime\.|_cgoexp_", name) and name != "runtime.asmcgocall"
             and file != "<autogenerated>"]
    assert found == [frame for frame in callers if frame[0] != "runtime.systemstack_switch"]
    assert "main.inlinedTwice" in [name for name, *_ in found]


def places_in(thread):
    return [(frame["name"], frame.get("file"), frame.get("line")) for frame in thread["frames"]]


@on_each_release
@pytest.mark.parametrize("flags", [(), (STRIPPED,), (STRIPPED, PIE)],
                         ids=["default", "stripped", "stripped PIE"])
def test_a_dump_has_the_lines_and_inlined_calls_that_go_finds(stacktap, target, crossing, go,
                                                              flags):
    process, callers = start_waiting(target, crossing(*flags, go=go))
    [dumped] = dump(stacktap, process.pid, "--frames", "all")
    [frames] = [frames for frames in map(places_in, dumped["threads"])
                if "main.goInner" in [name for name, *_ in frames]]
    assert_has_callers(frames, callers)


@pytest.mark.parametrize("mode", ["wall", "off-cpu"])
def test_a_wait_in_c_is_charged_to_its_goroutine(stacktap, target, crossing, mode):
    process, callers = start_waiting(target, crossing())
    profile = stacktap.record("-p", process.pid, "--mode", mode, "--frames", "all", "-d", 0.3)
    [sample] = profile.having("c_wait").samples
    assert steps_of(sample.names(), "wait") == chain_of("wait")
    assert_has_callers([(frame.name, frame.file, frame.line) for frame in sample.frames], callers)


def test_an_event_in_c_has_its_goroutine(stacktap, target, crossing):
    process, callers = start_waiting(target, crossing(STRIPPED))
    watch = start_watch(stacktap, process, "--on", "signal:TERM", "--frames", "all", "-f", "json")
    [dumped] = dump(stacktap, process.pid)
    [tid] = [thread["tid"] for thread in dumped["threads"]
             if "main.goInner" in [name for name, *_ in places_in(thread)]]
    subprocess.run(["kill", "-TERM", str(tid)], check=True)
    assert_has_callers(places_in(events_of(watch.finish())[0]), callers)


def go_findings(stacktap, process):
    return re.findall(r"^(\w+) +Go +(.*)", stacktap.run("doctor", process.pid).stdout, re.M)


def test_doctor_says_what_is_read(stacktap, target, go_build):
    program = go_build("unwind_go.go", STRIPPED, go="go-1.18")
    [(verdict, text)] = go_findings(stacktap, target(program, "compute"))
    assert verdict == "ok" and text.startswith("Go 1.18") and "lines and inlined calls" in text


def test_an_unknown_table_gets_native_frames_and_one_warning(stacktap, target, go_build, tmp_path):
    """Go's runtime checks its table's magic, so the section is renamed, and a decoy put in."""
    program, decoy = tmp_path / "future", tmp_path / "decoy"
    decoy.write_bytes(b"\xf2\xff\xff\xff\0\0\x01\x08".ljust(128, b"\x01"))
    program.write_bytes(go_build("unwind_go.go").read_bytes().replace(b".gopclntab", b".gopclnold"))
    subprocess.run(["objcopy", "--add-section", f".gopclntab={decoy}", program], check=True)
    program.chmod(0o755)
    process = target(program, "compute")

    result = stacktap.run("dump", process.pid)
    assert result.stderr.count("cannot read Go's function table") == 1
    assert "main.outer" in result.stdout
    [(verdict, text)] = go_findings(stacktap, process)
    assert verdict == "warn" and "cannot be read" in text
