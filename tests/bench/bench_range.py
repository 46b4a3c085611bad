"""What convert needs for a range of a --dir, whose processes live for one interval each"""
import os

from bench_scaling import peak_kilobytes
from harness.archives import write_interval
from harness.tools import STACKTAP

START = 1769860800
FEW, MANY = 40, 1000


def measure(spawn, directory):
    for number in range(MANY):
        samples = [(f"main;part{stack % 10};step{stack}", 0.05,
                    {"process": "worker", "pid": pid, "tid": pid})
                   for pid in range(10 * number + 1, 10 * number + 11) for stack in range(50)]
        for name in ("few", "many")[number >= FEW:]:
            write_interval(directory / name, START + 15 * number, samples)

    def costs(*arguments):
        process = spawn(STACKTAP, "convert", *arguments, "-o", "out.pb.gz")
        peak = peak_kilobytes(process.pid)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return usage.ru_utime + usage.ru_stime, peak

    minute = "--since", f"@{START + 60}", "--until", "+1m"
    yield f"peak memory, {MANY} files against {FEW}", costs("many")[1] / costs("few")[1], "x"
    yield (f"CPU time of one minute against all {MANY} files",
           100 * costs("many", *minute)[0] / costs("many")[0], "%")
