"""Playing a scene of tests/programs/shares.c, and setting a profile beside its clocks."""
from harness.latency import seconds, stop, tell


def play(process):
    """Return the seconds of each part, as {"cpu": {part: seconds}, "wall": {part: seconds}}."""
    tell(process)
    rows = [line.split() for line in iter(process.read_line, "done")]
    return {mode: {row[0]: float(row[column]) for row in rows}
            for mode, column in (("cpu", 1), ("wall", 2))}


def record_scene(stacktap, process, mode, rate):
    """Return the seconds of each part by the kernel's clocks, and by a recording."""
    recording = stacktap.start_recording("-p", process.pid, "--children", "--mode", mode,
                                         "-r", rate)
    clocked = play(process)[mode]
    return clocked, seconds_in(stop(stacktap, recording), mode, clocked)


def seconds_in(profile, mode, parts):
    return {part: seconds(profile.having(part), mode) for part in parts}


def percentages(times):
    return {part: 100 * time / (sum(times.values()) or 1) for part, time in times.items()}
