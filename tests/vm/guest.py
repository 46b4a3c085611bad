"""A virtual machine that runs commands on one of Debian's kernels.

The guest sees the host's files at their usual paths, read-only, except for one shared directory
that both sides can write. A guest of another architecture has its own /usr and /etc. It has no
network beyond its own loopback.

A guest that runs systemd has a disk instead, which is lost afterwards. Of the host's files, only
the checkout and the shared directory are at their usual paths there; all are under /host.
"""
import re
import select
import shlex
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent.parent
SCRIPTS = CHECKOUT / "scripts"
BOOT_TIMEOUT = 300
OUTPUTS = ("stdout", "stderr")
# The kernel patches its own code by way of a breakpoint. With a thread for each CPU, QEMU now and
# then runs its translation of that breakpoint after it is gone. The kernel panics, or stalls in
# the breakpoint's handler and says so.
EMULATOR_FAULT = re.compile(r"Oops: int3|detected stall.*(poke_int3_handler|exc_int3)", re.DOTALL)
CONSOLE_INTERVAL = 5


@dataclass(frozen=True)
class Machine:
    arch: str  # as ARCH names it to make
    compiler: str
    emulator: tuple
    console: str
    job_port: str
    job_device: tuple


MACHINES = {
    "amd64": Machine("x86_64", "gcc", ("qemu-system-x86_64", "-cpu", "max"),
                     "ttyS0", "/dev/ttyS1", ("-serial", "chardev:jobs")),
    # QEMU's own way to sign pointers is several times cheaper than the architecture's.
    "arm64": Machine("arm64", "aarch64-linux-gnu-gcc",
                     ("qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on"),
                     "ttyAMA0", "/dev/ttyS0", ("-device", "pci-serial,chardev=jobs")),
}


def _read_guests():
    lines = (SCRIPTS / "packages/guests.txt").read_text().splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    return {name: (MACHINES[architecture], None if root == "-" else root)
            for name, architecture, _, _, root in rows}


# For each name, the machine and the name of its root.
GUESTS = _read_guests()
SYSTEMD_GUESTS = tuple(name for name, (_, root) in GUESTS.items() if str(root).endswith("-system"))


class GuestError(Exception):
    pass


def _fetch(script, name):
    fetch = subprocess.run([SCRIPTS / script, name], stdout=subprocess.PIPE, text=True)
    if fetch.returncode:
        raise GuestError(f"{script} could not provide {name}")
    return Path(fetch.stdout.strip())


class Guest:
    """Boots on entering a `with` block, and is switched off on leaving it."""

    def __init__(self, name, shared):
        self.name = name
        self.machine, root = GUESTS[name]
        # Where the host has the guest's /usr and /etc.
        self.root = _fetch("debian-root", root) if root else Path("/")
        self.shared = Path(shared).resolve()
        self._scratch = tempfile.TemporaryDirectory(prefix="guest-", dir=self.shared)
        self._files = Path(self._scratch.name)
        self._command = self._qemu = None

    def __enter__(self):
        self._command = self._qemu_command(_fetch("guest-kernel", self.name))
        self._despite_emulator(lambda: None if self._qemu else self._boot())
        return self

    def _boot(self):
        (self._files / "console").unlink(missing_ok=True)
        self._qemu = subprocess.Popen(self._command, bufsize=0,
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._answer(BOOT_TIMEOUT)

    def _despite_emulator(self, action):
        """After that one fault, and no other, the action is done once more in a new guest."""
        try:
            return action()
        except GuestError:
            if not EMULATOR_FAULT.search(self.console()):
                raise
        self._boot()
        return action()

    def __exit__(self, *_):
        self._qemu.kill()
        self._qemu.wait()
        self._scratch.cleanup()

    def run(self, *command, cwd=None, timeout=300):
        """Run a command as root, and return a CompletedProcess with its output as text."""
        command = [str(word) for word in command]
        job = Path(tempfile.mkdtemp(prefix="job-", dir=self._files))
        (job / "script").write_text(
            "export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/run TMPDIR=/run LANG=C.UTF-8\n"
            f"cd {shlex.quote(str(cwd or self.shared))} && exec {shlex.join(command)}\n")

        def ask():
            self._qemu.stdin.write(bytes(job) + b"\n")
            return self._answer(timeout)
        status, *sizes = map(int, self._despite_emulator(ask).split())
        outputs = [self._output(job / name, size) for name, size in zip(OUTPUTS, sizes)]
        return subprocess.CompletedProcess(command, status, *outputs)

    def is_running(self):
        """It is switched off if a command takes too long."""
        return self._qemu.poll() is None

    def console(self):
        """Return what the kernel has printed: its warnings and worse."""
        path = self._files / "console"
        return path.read_text(errors="replace") if path.exists() else ""

    def _output(self, path, size):
        """Output that is lost on the way must not be taken for a command that printed nothing."""
        if (arrived := path.stat().st_size) < size:
            raise GuestError(f"{arrived} of {size} bytes of {path.name} came from the "
                             f"{self.name} guest; its console:\n{self.console()}")
        return path.read_text(errors="replace")

    def _has_answered(self, timeout):
        deadline = time.monotonic() + timeout
        while (left := deadline - time.monotonic()) > 0:
            if select.select([self._qemu.stdout], [], [], min(left, CONSOLE_INTERVAL))[0]:
                return True
            if EMULATOR_FAULT.search(self.console()):
                break
        return False

    def _answer(self, timeout):
        answered = self._has_answered(timeout)
        line = self._qemu.stdout.readline() if answered else b""
        if not line:
            self._qemu.kill()  # A late answer would be taken for that of the next command.
            self._qemu.wait()
            what = "stopped" if answered else f"did not answer within {timeout} s"
            raise GuestError(f"the {self.name} guest {what}; its console:\n{self.console()}")
        return line

    def _initramfs(self, kernel):
        root = shutil.copytree(kernel / "root", self._files / "root")
        (root / "bin").mkdir()
        shutil.copy(self.root / "bin/busybox", root / "bin")
        for name in ("init", "jobs", "jobs.service"):
            shutil.copy(HERE / name, root)
        (root / "checkout-path").write_bytes(bytes(CHECKOUT))
        (root / "shared-path").write_bytes(bytes(self.shared))
        (root / "time").write_text(str(int(time.time())))
        (root / "job-port").write_text(self.machine.job_port)
        if self.root != Path("/"):
            (root / "root-path").write_bytes(bytes(self.root))
        names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
        archive = self._files / "initramfs"
        subprocess.run(["cpio", "--quiet", "--create", "--format=newc", "--file", archive],
                       input=names, text=True, cwd=root, check=True)
        return archive

    def _disk_options(self):
        if self.name not in SYSTEMD_GUESTS:
            return []
        disk = self._files / "disk"
        subprocess.run(["/usr/sbin/mke2fs", "-q", "-t", "ext4", "-O", "^has_journal",
                        "-d", self.root, disk, "4G"], stdout=subprocess.DEVNULL, check=True)
        # With a snapshot, a guest that is booted again starts afresh.
        return ["-drive", f"file={disk},format=raw,if=virtio,snapshot=on"]

    def _qemu_command(self, kernel):
        export = "local,security_model=none,multidevs=remap"
        return [
            # The guest must not outlive a test run that is killed.
            "setpriv", "--pdeathsig", "KILL",
            *self.machine.emulator, "-accel", "tcg", "-smp", "2", "-m", "2G",
            "-nodefaults", "-display", "none", "-no-reboot",
            "-kernel", kernel / "vmlinuz", "-initrd", self._initramfs(kernel),
            # On a busy host, the check of the timer at boot fails and the kernel panics. Pages
            # are unreadable while they are merged into a huge one, which is slow under emulation.
            "-append", f"console={self.machine.console} loglevel=5 panic=-1 mitigations=off"
                       " cryptomgr.notests no_timer_check transparent_hugepage=madvise",
            *self._disk_options(),
            "-serial", f"file:{self._files / 'console'}",
            "-chardev", "stdio,id=jobs", *self.machine.job_device,
            "-virtfs", f"{export},mount_tag=host,path=/,readonly=on",
            "-virtfs", f"{export},mount_tag=shared,path={self.shared}",
        ]
