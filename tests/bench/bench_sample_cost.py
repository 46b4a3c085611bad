"""The cost of one sample of deep.py, beside other profilers and two floors

The stall is the time that the target lost, less what it loses alone. It includes the time in the
kernel and the timer's interrupt.
"""
from deep_costs import Setting, compare, everything, figures, floors
from profilers import Stacktap, python_peers


def against_best_peer(costs, setting):
    def whole(kind):
        return costs[kind.name].tool + costs[kind.name].stall
    return whole(Stacktap) / min(map(whole, python_peers(setting.version)))


def measure(spawn, directory):
    usual, crowded, deep = Setting(seconds=6), Setting(idle=100), Setting(depth=500)
    costs = compare(everything(usual), spawn, directory, usual)
    yield from figures(costs, usual)
    crowded_costs = compare([Stacktap, *python_peers(crowded.version)], spawn, directory, crowded)
    yield from figures(crowded_costs, crowded)
    deep_costs = compare([Stacktap], spawn, directory, deep)
    yield from figures(deep_costs, deep)

    ours = costs[Stacktap.name]
    yield ("in the kernel, against a read per frame (goal: at most 1.5)",
           ours.kernel / costs[floors(usual)[1].name].kernel, "x")
    yield "own CPU, against Austin's (goal: at most 4)", 100 * ours.tool / costs["Austin"].tool, "%"
    yield ("CPU and stall, against the best peer (goal: at most 33)",
           100 * against_best_peer(costs, usual), "%")
    yield ("the same with 100 idle threads (goal: at most 5)",
           100 * against_best_peer(crowded_costs, crowded), "%")
    yield ("in the kernel, 500 deep against 50 (goal: at most 8)",
           deep_costs[Stacktap.name].kernel / ours.kernel, "x")
