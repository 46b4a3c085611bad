"""Code that is registered through GDB's JIT interface has the names and tables of its moment."""
import subprocess

import pytest

from harness import dumps
from harness.pprof import is_whole
from harness.processes import wait_for_cpu
from harness.tools import PROGRAMS, conda_prefix
from test_generated_code import assert_chain, depths_of_first_step

PAYLOAD = PROGRAMS / "generated/payload.c"
UNNAMED = "[JIT code]"
FOREVER = 1e9, 1


def line_of(text):
    return next(number for number, line in enumerate(PAYLOAD.read_text().splitlines(), 1)
                if text in line)


@pytest.fixture
def payload(tmp_path):
    def build(name, *flags, compiler="gcc"):
        subprocess.run([compiler, "-O2", "-c", f"-DNAME={name}", *flags, "-o", f"{name}.o",
                        PAYLOAD], check=True, cwd=tmp_path)
        return tmp_path / f"{name}.o"
    return build


@pytest.fixture
def host(compiled):
    return compiled("generated/registering.c")


def names_in_turn(profile, turn):
    """Count the samples by what the frame of generated code is called."""
    counts = {}
    for sample in profile.having(f"turn_{turn}", "work").samples:
        name = sample.names()[sample.names().index(f"turn_{turn}") + 1]
        counts[name] = counts.get(name, 0) + sample.weight
    return counts


@pytest.mark.quick("gcc--g")
@pytest.mark.parametrize("compiler, flag", [("gcc", "-g"), ("gcc", "-gdwarf-4"), ("clang", "-g")])
def test_names_lines_and_inlined_calls(stacktap, target, host, payload, compiler, flag):
    pid = target(host, *FOREVER, "sound", payload("first", flag, compiler=compiler)).pid
    wait_for_cpu(pid, 0.01)
    profile = stacktap.record_while_running([pid], "-p", pid, cpu=0.2).having("work")

    def is_right(sample):
        frames = sample.frames[:sample.names().index("work")][-2:]
        return is_whole(sample) and sample.has("main", "turn_0", "first") and [
            (frame.name, frame.file, frame.line) for frame in frames] == [
            ("first", str(PAYLOAD), line_of("the outer call")),
            ("repeat", str(PAYLOAD), line_of("the inner call"))]
    profile.assert_share(1, is_right, at_least=50)


@pytest.mark.parametrize("prefix, callers", [
    ("", ["main", "turn_0", "opaque"]), ("-", ["[truncated: no unwind info]", UNNAMED])],
    ids=["registered", "unregistered"])
def test_a_dump_follows_the_objects_table(stacktap, target, host, payload, prefix, callers):
    pid = target(host, *FOREVER, "sound", f"{prefix}{payload('opaque', '-DOPAQUE')}").pid
    wait_for_cpu(pid, 0.02)
    [process] = dumps.dump(stacktap, pid)
    names = [frame["name"] for frame in process["threads"][0]["frames"]]
    assert names[:len(callers)] == callers


@pytest.mark.slow
def test_a_launched_command_reuses_its_addresses(stacktap, host, payload):
    """The two objects differ only in a name, and the code between them is not registered."""
    first, other = payload("first"), payload("other")
    profile = stacktap.record("--", host, 700, 3, "sound", first, f"-{first}", other)
    assert names_in_turn(profile, 1).keys() == {UNNAMED}
    for turn, name in (0, "first"), (2, "other"):
        counts = names_in_turn(profile, turn)
        assert counts.keys() <= {name, UNNAMED} and counts.get(name, 0) >= 200, counts


@pytest.mark.slow
def test_a_launched_command_keeps_its_names_after_its_end(stacktap, host, payload):
    counts = names_in_turn(stacktap.record("--", host, 500, 1, "sound", payload("first")), 0)
    assert counts.keys() <= {"first", UNNAMED} and counts["first"] >= 200, counts


@pytest.mark.slow
def test_code_that_is_replaced_between_readings_gets_no_wrong_name(stacktap, host, payload):
    names = "first", "other", "third"
    profile = stacktap.record("--", host, 3, 500, "sound", *map(payload, names))
    for turn, name in enumerate(names):
        counts = names_in_turn(profile, turn)
        assert counts.keys() <= {name, UNNAMED} and sum(counts.values()) >= 200, counts


@pytest.mark.quick("looping")
@pytest.mark.parametrize("damage", ["looping", "endless", "wild"])
def test_a_damaged_list_still_gives_its_sound_entries(stacktap, target, host, payload, damage):
    pid = target(host, *FOREVER, damage, payload("first")).pid
    wait_for_cpu(pid, 0.01)
    profile = stacktap.record_while_running([pid], "-p", pid, cpu=0.2)
    assert names_in_turn(profile, 0).keys() == {"first"}
    assert "warning" not in profile.stderr


@pytest.mark.parametrize("symbol, name", [
    ("_ZN8__main__5innerB2v1B38c8tJTIcFKzyF2ILShI4CrgQElQb6HczSBAA_3dE5ArrayIdLi1E1C7mutable"
     "7alignedE", "__main__::inner"),
    ("_ZN3app4make12_3clocals_3e4stepB3v12B6c8tJTIEd", "app::make::<locals>::step"),
    ("_Z12_3clocals_3ev", "_3clocals_3e")], ids=["numba", "numba-local", "C++"])
def test_numbas_names_read_well(stacktap, target, host, payload, symbol, name):
    pid = target(host, *FOREVER, "sound", payload(symbol)).pid
    wait_for_cpu(pid, 0.02)
    [process] = dumps.dump(stacktap, pid)
    assert dumps.names(process["threads"][0], "native")[:3] == ["main", "turn_0", name]


@pytest.mark.full
@pytest.mark.parametrize("engine", ["mcjit", "orc"])
def test_llvm(stacktap, target, tmp_path, engine):
    source = PROGRAMS / "generated/interpreted.c"
    subprocess.run(["clang", "-O1", "-g", "-emit-llvm", "-c", "-o", tmp_path / "code.bc", source],
                   check=True)
    pid = target("lli", f"--jit-kind={engine}", "code.bc").pid
    profile = stacktap.record_while_running([pid], "-p", pid, cpu=0.3)
    profile.assert_share(0.95, lambda sample: is_whole(sample) and sample.has(
        "main", "main", "outer", "inner",
        lambda frame: (frame.name, frame.file) == ("stir", str(source)) and frame.line in (8, 9)))


@pytest.mark.full
def test_node_has_names_and_is_not_unwound_by_its_false_tables(stacktap, target):
    pid = target(conda_prefix("node") / "bin/node", "--gdbjit-full", "--no-turbo-inlining",
                 "--no-maglev-inlining", PROGRAMS / "generated/calls.js").pid
    profile = stacktap.record_while_running([pid], "-p", pid, "--frames", "all", cpu=0.7)
    assert_chain(profile.where(lambda sample: bool(depths_of_first_step(sample))), 0.95)
