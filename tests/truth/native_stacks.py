"""Judging stacktap's native stacks by gdb's: every frame by its address, and then by its names."""
import re
import subprocess
from bisect import bisect
from collections import defaultdict
from functools import cache
from itertools import takewhile, zip_longest
from pathlib import Path
from typing import NamedTuple

# The functions in which a Go thread or goroutine begins. Go's DWARF does not mark them as such.
GO_ROOTS = ("runtime.goexit", "runtime.mstart", "runtime.mcall", "runtime.rt0_go", "runtime.clone")
PAST_GO_ROOT = "gdb goes on past the function in which a Go stack begins"
LOST_WITHOUT_TABLE = "gdb loses its way in code without unwind tables; equal as far as that"
DATA_FOR_FRAMES = "gdb takes data for frames above code without tables, and then finds the caller"
LOST_AT_PREEMPTION = "gdb takes Go's preemption for a call; equal as far as that"
GO_PARKINGS = ("runtime.mcall", "runtime.morestack")
LOST_AT_PARKING = "gdb does not find the goroutine of mcall or morestack; equal as far as that"
LOST_IN_GO_SWITCH = "gdb loses its way in a Go function that is changing stacks"
GO_SWITCHES = ("runtime.systemstack", "runtime.nanotime1", "runtime.asmcgocall", "time.now")
# A profile has no address for generated code without a name.
GENERATED = ("", "[generated]", "[marker]")


class Place(NamedTuple):
    path: str | None  # empty for generated code, and None where there is no code
    address: int

    def __str__(self):
        return f"{Path(self.path or '?').name}+{self.address:#x}"


class Testimony(NamedTuple):
    pairs: list  # of gdb's stacks, each a thread's id and its places, and stacktap's profile
    names: dict  # by place: the symbol, and the inlined functions from the innermost on
    symbol_files: dict  # by path: those that gdb has read for it


EQUAL, EQUAL_TO_ROOT, MARKED, EQUAL_IN_PART = range(4)


class Verdict(NamedTuple):
    rank: int
    fault: str | None = None  # of gdb's


class Stack(NamedTuple):
    """One of stacktap's, innermost first."""
    places: list
    functions: list  # for each place, its frames: the physical one and then the inlined ones
    marker: str | None


def stack_of(sample):
    groups, marker = [], None
    for frame in sample.frames:
        if frame.name.startswith("[truncated") or frame.name == "[lost]":
            marker = frame.name
        elif frame.kind == "kernel":
            continue
        elif groups and groups[-1][0].address == frame.address and not any(
                frame is other for other in groups[-1]):
            groups[-1].append(frame)
        else:
            groups.append([frame])
    groups.reverse()
    return Stack([Place(group[0].mapping, group[0].address) for group in groups], groups, marker)


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout


@cache
def table_extents(path):
    """Return the stretches of a file's code that have unwind tables, as binutils reads them."""
    found = re.findall(r" FDE cie=\w+ pc=(\w+)\.\.(\w+)",
                       output_of("readelf", "--debug-dump=frames,no-follow-links", path))
    return sorted((int(start, 16), int(end, 16)) for start, end in found)


def has_table(place):
    if place.path == "[vdso]":
        return True
    extents = table_extents(place.path) if place.path else []
    position = bisect(extents, (place.address + 1,))
    return position > 0 and place.address < extents[position - 1][1]


def stem(symbol):
    """Drop a version, the vDSO's prefix, and what marks the parts and clones of a function."""
    suffix = r"\.(cold|part|isra|constprop|lto_priv|llvm|localalias|abi0)(\.\d+)?"
    return re.sub(rf"^__vdso_|@.*|({suffix})+$", "", symbol)


@cache
def addresses_by_symbol(paths):
    addresses = defaultdict(set)
    for path in paths:
        for table in ((), ("--dynamic",)):
            for line in output_of("nm", "--defined-only", *table, path).splitlines():
                address, _, symbol = line.split(" ", 2)  # A symbol's name may be empty.
                addresses[stem(symbol)].add(address)
    return addresses


def last_identifier(name):
    """gdb and stacktap spell templates, parameters, scopes and glibc's aliases differently."""
    name = re.sub(r"operator\b.*", "operator", name.removeprefix("__GI_"))
    while (shorter := re.sub(r"<[^<>]*>|\([^()]*\)|\[[^][]*\]|\{[^{}]*\}", "", name)) != name:
        name = shorter
    return re.findall(r"\w+", name.removesuffix(" const"))[-1:]


def is_same_place(found, true):
    return found.path in GENERATED if true.path == "" else found == true


def common_length(stack, places):
    return len(list(takewhile(bool, map(is_same_place, stack.places, places))))


class Judge:
    def __init__(self, testimony, tally):
        self._testimony = testimony
        self._tally = tally
        self.named_frames = self.inlined_frames = 0

    def _symbol(self, place):
        return self._testimony.names[place][0] or ""

    def _verdict(self, stack, places):
        """Return None if the two stacks do not agree."""
        common = common_length(stack, places)
        if common == len(stack.places):
            if stack.marker:
                return Verdict(MARKED)
            if common == len(places):
                return Verdict(EQUAL)
            if common and stem(self._symbol(places[common - 1])) in GO_ROOTS:
                return Verdict(EQUAL_TO_ROOT, PAST_GO_ROOT)
        symbols = [stem(self._symbol(place)) for place in places[:common]]
        if symbols[-2:-1] == ["runtime.asyncPreempt"]:
            return Verdict(EQUAL_IN_PART, LOST_AT_PREEMPTION)
        if symbols and symbols[-1] in GO_PARKINGS:
            return Verdict(EQUAL_IN_PART, LOST_AT_PARKING)
        if common == 1 and symbols[0] in GO_SWITCHES:
            return Verdict(EQUAL_IN_PART, LOST_IN_GO_SWITCH)
        if not common or has_table(places[common - 1]):
            return None
        if [place for place in places[common:] if place.path is not None] == stack.places[common:]:
            return Verdict(EQUAL_TO_ROOT, DATA_FOR_FRAMES)
        # A gdb that finds its way back to the same root has not been lost.
        if not is_same_place(stack.places[-1], places[-1]):
            return Verdict(EQUAL_IN_PART, LOST_WITHOUT_TABLE)
        return None

    def _are_aliases(self, place, first, second):
        addresses = addresses_by_symbol(tuple(self._testimony.symbol_files[place.path]))
        return addresses[first] & addresses[second]

    def _wrong_name(self, place, frames):
        symbol, inlined = self._testimony.names[place]
        found = stem(frames[0].system_name or frames[0].name)
        if symbol and not re.search(r"\+0x|^\[(unknown|JIT)", found) and "@plt" not in symbol:
            self.named_frames += 1
            if found != stem(symbol) and not self._are_aliases(place, found, stem(symbol)):
                return f"{place} is {symbol}, not {found}"
        found_inlined = [frame.name for frame in frames[:0:-1]]
        self.inlined_frames += len(found_inlined)
        if list(map(last_identifier, found_inlined)) != list(map(last_identifier, inlined)):
            return f"{place} has the inlined calls {inlined}, not {found_inlined}"
        return None

    def _top(self, places):
        if places and not places[-1].path:
            return "generated code"
        return (stem(self._symbol(places[-1])) or str(places[-1])) if places else "nothing"

    def _count(self, stack, places, fault):
        common = common_length(stack, places)
        wrong_names = map(self._wrong_name, places[:common], stack.functions)
        if wrong_name := next(filter(None, wrong_names), None):
            self._tally.add_wrong(wrong_name)
        elif stack.marker:
            self._tally.marked[f"{stack.marker} above {self._top(places[:common])}"] += 1
        else:
            self._tally.equal += 1
            if fault:
                self._tally.witness_faults[fault] += 1

    def _describe(self, places):
        return " < ".join(f"{self._testimony.names.get(place, [''])[0] or ''} {place}".strip()
                          for place in places)

    def _pair_off(self, stack, witnessed, rank):
        for places in witnessed:
            verdict = self._verdict(stack, places)
            if verdict and verdict.rank == rank:
                witnessed.remove(places)
                self._count(stack, places, verdict.fault)
                return True
        return False

    def _judge_group(self, stacks, witnessed):
        """Each of gdb's stacks vouches for one of stacktap's. The best agreements go first."""
        for rank in (EQUAL, EQUAL_TO_ROOT, MARKED, EQUAL_IN_PART):
            stacks = [stack for stack in stacks if not self._pair_off(stack, witnessed, rank)]
        for stack, places in zip_longest(stacks, witnessed):
            found = f"{self._describe(stack.places)} {stack.marker or ''}" if stack else "none"
            self._tally.add_wrong(f"stacktap: {found}\ngdb: {self._describe(places or [])}")

    def judge(self):
        """A profile has no order, so stacks are paired by their thread and their instruction."""
        def key(tid, places):
            return tid, places[0] if places and places[0].path not in GENERATED else None

        for witnessed, profile in self._testimony.pairs:
            groups = defaultdict(lambda: ([], []))
            for sample in profile.samples:
                stack = stack_of(sample)
                stacks, _ = groups[key(sample.labels.get("tid"), stack.places)]
                stacks.extend([stack] * sample.weight)
            for tid, places in witnessed:
                groups[key(tid, places)][1].append(places)
            for group in groups.values():
                self._judge_group(*group)
