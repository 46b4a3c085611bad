"""Guests as tests use them."""
import contextlib

import pytest

from guest import GUESTS, SYSTEMD_GUESTS, Guest
from harness.tools import STACKTAP

PLAIN_GUESTS = tuple(name for name in GUESTS if name not in SYSTEMD_GUESTS)
ARM64_GUESTS = tuple(name for name, (machine, _) in GUESTS.items() if machine.arch == "arm64")
DEFAULT_GUESTS = pytest.mark.guests("5.10", "6.1", "6.12", ci=("6.1",)).mark


class GuestWithTools(Guest):
    @property
    def stacktap(self):
        """The build for this guest's architecture."""
        return STACKTAP.parent / "arm64/stacktap" if self.name in ARM64_GUESTS else STACKTAP

    @property
    def compiler(self):
        """For `compiled(..., compiler=guest.compiler)`."""
        return self.machine.compiler


class GuestKeeper:
    """Keeps the guest of the last test running, since the next is likely to want it too."""

    def __init__(self, shared):
        self._shared = shared
        self._guest = None
        self._stack = contextlib.ExitStack()

    def running(self, name):
        if not self._guest or self._guest.name != name or not self._guest.is_running():
            self.close()
            self._guest = self._stack.enter_context(GuestWithTools(name, self._shared))
        return self._guest

    def close(self):
        self._guest = None
        self._stack.close()
