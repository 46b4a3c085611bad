"""Caps on what stacktap may use, for the `under` option."""
from harness.sanitizers import IS_SANITIZED


def capped(megabytes=200, cpu_seconds=20):
    """The memory is the heap and the threads' stacks. A sanitizer's needs leave it uncapped."""
    memory = [] if IS_SANITIZED else [f"--data={megabytes << 20}"]
    return ("prlimit", f"--cpu={cpu_seconds}", *memory)
