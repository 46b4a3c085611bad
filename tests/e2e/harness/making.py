"""Running make, and the tools that install what it made."""
import os

from harness.tools import ROOT, STACKTAP


class Workshop:
    """Runs commands with none of the variables of a make that runs these tests."""

    def __init__(self, spawn, home):
        (home / ".gitconfig").write_text("[safe]\ndirectory = *\n")
        self._spawn = spawn
        self._environment = {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin", "HOME": str(home),
                             "PYTHONDONTWRITEBYTECODE": "1"}
        # The cache may be elsewhere, and apt may need a proxy.
        self._environment |= {name: value for name, value in os.environ.items()
                              if name == "STACKTAP_TEST_CACHE" or name.endswith("_proxy")}

    def run(self, *command, **options):
        """Run a command to its end, and return its output."""
        process = self._spawn(*command, env=self._environment, **options)
        # A whole build can outlast the usual patience.
        stdout, stderr = process.communicate(timeout=1200)
        assert process.returncode == 0, stdout + stderr
        return stdout

    def make(self, *arguments):
        return self.run("make", "-s", "-C", ROOT,
                        f"BUILD={os.path.relpath(STACKTAP.parent, ROOT)}", *arguments)
