"""Starts the scenes of programs/pools/scenes.py on each kind of pool."""
import os
import subprocess

from .tools import DEBIAN_PYTHON, PROGRAMS, conda_prefix

SCENES = PROGRAMS / "pools/scenes.py"
POOL = "[pool thread]"
SPINNING = "[idle spinning]"

SIZES = {"OMP_NUM_THREADS": "3", "OPENBLAS_NUM_THREADS": "2", "POLARS_MAX_THREADS": "3"}
WITHOUT_SPINNING = {"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": "4"}
LIBRARY_FLAGS = ("-shared", "-fPIC", "-fopenmp", "-fno-optimize-sibling-calls")


def start_scene(target, scene, jobs, library, seconds, python=DEBIAN_PYTHON, **variables):
    """The scene begins when the process gets a line."""
    if jobs in ("polars", "duckdb"):
        python = conda_prefix("numeric") / "bin/python"
    return target(python, SCENES, scene, jobs, library, seconds, stdin=subprocess.PIPE,
                  env=os.environ | SIZES | WITHOUT_SPINNING | variables)
