"""The versions of Node that stacktap reads, and ways to make V8 work hard."""
from harness.tools import conda_prefix, npm_package

NODE_VERSIONS = ("18", "20", "22", "24", "26")

STRESSES = {
    "interpreted": ("--max-lazy", "--no-opt", "--no-maglev", "--no-sparkplug"),
    "baseline": ("--always-sparkplug", "--no-opt", "--no-maglev"),
    "deoptimised": ("--deopt-every-n-times=5000",),
    "compacted": ("--stress-compaction", "--stress-flush-code", "--gc-interval=200000"),
}


def node(version):
    return conda_prefix("node" if version == "24" else f"node-{version}") / "bin/node"


def node_with(version, *arguments):
    """Return a command. Node 18 has no Maglev to turn off."""
    return node(version), *(each for each in arguments if (version, each) != ("18", "--no-maglev"))


def typescript_command():
    """Return the arguments with which the TypeScript compiler checks its own declarations."""
    library = npm_package("typescript") / "lib"
    return library / "tsc.js", "--noEmit", "--target", "es2022", library / "typescript.d.ts"
