"""Native frames, against gdb on the same stopped thread"""
import random
from typing import Callable, NamedTuple

import native_programs
from gdb_witness import Witness
from native_stacks import Judge
from tally import Tally

STOPS_BETWEEN_DUMPS = 200


class Program(NamedTuple):
    name: str
    start: Callable
    stops: int
    short_stops: int  # 0 where gdb is slow to start, or has faults of its own
    is_stepped: bool = False  # it has no unwind tables for gdb to go by


PROGRAMS = [
    Program("PostgreSQL", native_programs.postgresql, 4000, 300),
    Program("redis", native_programs.redis, 4000, 300),
    Program("GCC's cc1plus", native_programs.compiler, 4000, 200),
    Program("PyTorch", native_programs.pytorch, 2000, 0),
    Program("mksh (static musl, no tables)", native_programs.musl_shell, 4000, 150, True),
    Program("ripgrep (Rust)", native_programs.ripgrep, 3000, 200),
    Program("pprof (Go)", native_programs.go_pprof, 2000, 0),
]


def begin_at_exec(witness, process):
    """The stepper must see every call, from the program's first instruction on."""
    assert process.read_line() == "ready"
    print(file=process.stdin, flush=True)
    for command in ("tcatch exec", "continue", "stepi"):
        witness.ask("command", command)


def take_testimony(spawn, directory, program, stops, seed):
    process = program.start(spawn, directory)
    witness = Witness(spawn, directory, process, random.Random(seed))
    if program.is_stepped:
        begin_at_exec(witness, process)
    witness.start_watching()
    for stop in range(1, stops + 1):
        if program.is_stepped:
            witness.step_on()
        else:
            witness.run_on()
        if stop % STOPS_BETWEEN_DUMPS == 0 or stop == stops:
            witness.dump(witness.latest if program.is_stepped else witness.ask("threads"))
    return witness.finish()


def compare(spawn, directory, settings):
    for program in PROGRAMS:
        stops = program.short_stops if settings.short else program.stops
        if not stops or not settings.wants(program.name):
            continue
        testimony = take_testimony(spawn, directory, program, stops, settings.seed)
        tally = Tally(program.name)
        judge = Judge(testimony, tally)
        judge.judge()
        dumped = sum(len(stacks) for stacks, _ in testimony.pairs[1:])
        tally.remarks.append(f"{len(testimony.names)} addresses; {judge.named_frames} names and "
                             f"{judge.inlined_frames} inlined calls; {dumped} stacks by dump")
        yield tally
