"""A shell in a real terminal emulator."""
import contextlib
import os
import shlex
import subprocess
import termios

from harness.processes import wait_until

PROMPT = "prompt>"


class Tmux:
    """A server of its own with one pane, which runs bash in `directory`."""

    def __init__(self, spawn, directory):
        self._directory = directory
        spawn("tmux", "-S", "tmux.socket", "-f", "/dev/null", "-u", "-D")
        wait_until((directory / "tmux.socket").exists, "tmux listens")
        self._ask("new-session", "-d", "-x", 100, "-y", 24, "env", f"PS1={PROMPT}", "HISTFILE=",
                  "bash", "--norc", "--noprofile", "--noediting")
        self.wait_for(PROMPT)

    def _ask(self, *arguments):
        return subprocess.check_output(["tmux", "-S", "tmux.socket", "-u", *map(str, arguments)],
                                       cwd=self._directory, encoding="utf-8")

    def close(self):
        """Hang the terminal up. The server ends with the test's other processes."""
        with contextlib.suppress(subprocess.CalledProcessError):
            self._ask("kill-session")

    def state(self, variable):
        return self._ask("display-message", "-p", f"#{{{variable}}}").strip()

    def modes(self):
        """Everything that a full-screen program changes, and must change back."""
        with open(os.open(self.state("pane_tty"), os.O_RDONLY | os.O_NOCTTY)) as terminal:
            return termios.tcgetattr(terminal), self.state(
                "alternate_on}#{cursor_flag}#{keypad_cursor_flag}#{keypad_flag")

    def press(self, *keys):
        self._ask("send-keys", *keys)

    def type(self, text):
        self._ask("send-keys", "-l", text)

    def run(self, *command, then=""):
        self.type(f"{shlex.join(map(str, command))}{then}\n")

    def resize(self, columns, lines):
        self._ask("resize-window", "-x", columns, "-y", lines)

    def screen(self):
        return self._ask("capture-pane", "-p")

    def wait_for(self, wanted):
        """Return the screen once it has a text, or satisfies a function."""
        def look():
            screen = self.screen()
            return screen if (wanted(screen) if callable(wanted) else wanted in screen) else None
        try:
            return wait_until(look, f"the screen has {wanted}")
        except AssertionError as failure:
            raise AssertionError(f"{failure}:\n{self.screen()}") from None
