"""deep.py, and its likes in Java, JavaScript and Go, whose levels are generated and compiled."""
import os
import shutil
from pathlib import Path

from harness.tools import PROGRAMS, conda_prefix, interpreter

SOURCES = Path(__file__).with_name("deep")


def go_environment(**more):
    return os.environ | {"GOCACHE": str(conda_prefix("go") / "test-cache"), "CGO_ENABLED": "0",
                         "GOTOOLCHAIN": "local", **more}


def levels(template, depth):
    callees = [f"level{number}" for number in range(2, depth + 1)] + ["busy"]
    return "".join(template % (number, callee) + "\n" for number, callee in enumerate(callees, 1))


def java(spawn, directory, depth):
    methods = levels("static double level%d(double s) { return %s(s); }", depth)
    (directory / "Levels.java").write_text(f"class Levels extends Deep {{\n{methods}}}\n")
    tools = conda_prefix("jdk") / "bin"
    spawn(tools / "javac", "-d", directory, SOURCES / "Deep.java", "Levels.java").finish()
    return tools / "java", "-cp", directory, "Deep"


def node(spawn, directory, depth):
    functions = levels("function level%d(s) { return %s(s); }", depth)
    (directory / "levels.js").write_text(functions + "module.exports = level1;\n")
    return conda_prefix("node") / "bin/node", SOURCES / "deep.js"


def go(spawn, directory, depth):
    functions = levels("//go:noinline\nfunc level%d(s float64) float64 { return %s(s) }", depth)
    (directory / "levels.go").write_text("package main\n" + functions)
    shutil.copy(SOURCES / "deep.go", directory)
    spawn(conda_prefix("go") / "bin/go", "build", "-o", "deep", "deep.go", "levels.go",
          env=go_environment()).finish()
    return (directory / "deep",)


BUILDERS = {"Java": java, "Node": node, "Go": go}


def command_of(spawn, directory, setting):
    """Return the command of the program for a setting's `version`: one of BUILDERS, or Python's."""
    if setting.version in BUILDERS:
        return *BUILDERS[setting.version](spawn, directory, setting.depth), setting.seconds
    return (interpreter(setting.version), PROGRAMS / "deep.py", setting.seconds, setting.depth,
            setting.idle, "gated")
