"""The BPF objects that a process holds, followed by their ids."""
import contextlib
import ctypes
import os
import re
from pathlib import Path

SYS_BPF = 321
NEXT_ID_COMMANDS = {"prog": 11, "map": 12, "link": 31}


def descriptions(pid):
    """Return the fdinfo text of each open descriptor."""
    texts = []
    with contextlib.suppress(OSError):
        for name in os.listdir(f"/proc/{pid}/fdinfo"):
            with contextlib.suppress(OSError):  # Descriptors come and go.
                texts.append(Path(f"/proc/{pid}/fdinfo/{name}").read_text())
    return texts


def held_by(pid):
    """Return pairs such as ("map", 17)."""
    pairs = re.findall(r"^(prog|map|link)_id:\t(\d+)", "".join(descriptions(pid)), re.MULTILINE)
    return {(kind, int(number)) for kind, number in pairs}


def exists(kind, number):
    """Ask for the id after the one before: opening the object would keep it alive."""
    attributes = (ctypes.c_uint32 * 2)(number - 1, 0)
    status = ctypes.CDLL(None).syscall(SYS_BPF, NEXT_ID_COMMANDS[kind], attributes, 8)
    return status == 0 and attributes[1] == number
