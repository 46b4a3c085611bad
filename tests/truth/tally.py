"""What a comparison is told, and what it reports for one program."""
from collections import Counter
from dataclasses import dataclass, field

KEPT_EXAMPLES = 5


@dataclass(frozen=True)
class Settings:
    short: bool  # only the part that CI runs
    seed: int  # for every choice of a moment or a test
    only: str  # a part of the names of the programs to run; empty for all

    def wants(self, program):
        return self.only in program


@dataclass
class Tally:
    """The stacks of one program. Each counts once: as equal, marked or wrong."""
    program: str
    equal: int = 0
    marked: Counter = field(default_factory=Counter)  # by marker; the frames shown were right
    wrong: int = 0
    # Those of the equal ones that differed by a known fault of the witness, by its description.
    witness_faults: Counter = field(default_factory=Counter)
    examples: list = field(default_factory=list)
    remarks: list = field(default_factory=list)

    @property
    def compared(self):
        return self.equal + self.marked.total() + self.wrong

    def add_wrong(self, description):
        self.wrong += 1
        if len(self.examples) < KEPT_EXAMPLES:
            self.examples.append(description)
