"""For an executable that is built under a sanitizer."""
import contextlib
import os
import tempfile
from pathlib import Path
from unittest import mock

from harness.tools import STACKTAP

IS_SANITIZED = STACKTAP.name.endswith(("-asan", "-tsan"))


@contextlib.contextmanager
def no_reports():
    """Fail on any report, also of a process whose status and messages no test looks at."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o1777)
        options = dict.fromkeys(("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"),
                                f"log_path={folder}/report:print_stacktrace=1")
        options["TSAN_OPTIONS"] += f":suppressions={Path(__file__).with_name('races.txt')}"
        with mock.patch.dict(os.environ, options):
            yield
        reports = "".join(path.read_text(errors="replace") for path in Path(folder).iterdir())
        assert "SUMMARY" not in reports and "runtime error" not in reports, reports
