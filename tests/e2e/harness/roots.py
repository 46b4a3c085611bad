"""Running a program in the root of another system, as in a container with the host's PIDs."""
import shutil
import subprocess
from functools import cache
from pathlib import Path

from harness.stacktap import Stacktap
from harness.tools import ROOT, STACKTAP

ONE_FILE = STACKTAP.parent / "static/stacktap"
OWN_ROOTS = {"empty": "empty", "debian-12": "/"}

# What is written to the root goes to memory. Whoever enters the namespace gets the mount over /.
MOUNTS = """
mkdir -p layers; mount -t tmpfs layers layers; cd layers; mkdir empty upper work root
mount -t overlay -o "lowerdir=$1,upperdir=upper,workdir=work" root root; cd root
mkdir -p proc sys; mount --rbind /proc proc; mount --rbind /sys sys
test ! -d dev || mount --rbind /dev dev
mount --no-mtab --no-canonicalize --move . /
echo ready; read never
"""


@cache
def debian_root(name):
    return subprocess.check_output([ROOT / "scripts/debian-root", name], text=True).strip()


class ForeignRoot:
    """A root of scripts/packages/roots.txt or of OWN_ROOTS, with the one file as /stacktap.

    `path` leads into it. `stacktap` is like the fixture, and takes paths under `path`.
    """

    def __init__(self, spawn, name):
        holder = spawn("unshare", "--mount", "sh", "-ec", MOUNTS, "sh",
                       OWN_ROOTS.get(name) or debian_root(name))
        assert holder.read_line() == "ready"
        self.name, self._spawn = name, spawn
        self.path = Path(f"/proc/{holder.pid}/cwd")
        self.enter = ("nsenter", "--target", holder.pid, "--mount")
        self.stacktap = Stacktap(self._start_stacktap, self.path)
        shutil.copy(ONE_FILE, self.path)
        if name.startswith("debian"):
            # Each of these is a module, and Debian has the first.
            self.write("etc/nsswitch.conf", "passwd: compat\ngroup: compat\n"
                       "hosts: compat resolve [!UNAVAIL=return] files dns\n")

    def write(self, name, contents):
        """Make a file from text or bytes, and return its path."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def start(self, *command, under=(), **options):
        words = (str(word).replace(f"{self.path}/", "/") for word in command)
        return self._spawn(*under, *self.enter, *words, **options)

    def _start_stacktap(self, *command, **options):
        place = command.index(STACKTAP)
        return self.start("/stacktap", *command[place + 1:], under=command[:place], **options)
