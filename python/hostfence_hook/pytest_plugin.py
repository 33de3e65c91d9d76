"""Makes a race fail the test that it happens in, and lets the other tests go on.

This process and all that it starts append their findings to one file, the journal. A worker of
pytest-xdist is a pytest of its own, and so has its own journal.
"""

import atexit
import json
import os
import tempfile
from collections.abc import Generator
from typing import Any

import pytest

from . import native


class _Journal:
    def __init__(self) -> None:
        self._descriptor, self.path = tempfile.mkstemp(prefix="hostfence-", suffix=".jsonl")
        self._owner = os.getpid()
        self._unfinished_line = b""
        self._texts: dict[str, str] = {}

    def take(self) -> list[str]:
        """Gives the reports of the races since the last call, each one once."""
        native.look()
        fresh = b"".join(iter(lambda: os.read(self._descriptor, 1 << 16), b""))
        *lines, self._unfinished_line = (self._unfinished_line + fresh).split(b"\n")
        entries = [json.loads(line) for line in lines]
        self._texts.update({entry["id"]: entry["text"] for entry in entries if "text" in entry})
        texts = (self._texts.get(entry["id"], "an earlier race, again") for entry in entries)
        return [f"hostfence: {text}" for text in dict.fromkeys(texts)]

    def remove(self) -> None:
        if os.getpid() == self._owner and os.path.exists(self.path):
            os.remove(self.path)


# Checking reads its options at the first use of a device, so this must come before any conftest.py.
# The user's own options come later in the list, and can turn `keep_going` off again.
_journal = _Journal()
atexit.register(_journal.remove)
os.environ["HOSTFENCE_OPTIONS"] = ":".join(
    ["keep_going=1", os.environ.get("HOSTFENCE_OPTIONS", ""), f'journal="{_journal.path}"']
)
_outside_tests: list[str] = []


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_logstart() -> None:
    _outside_tests.extend(_journal.take())


# A built-in plugin's wrappers lie inside all others, unless they ask to be first. This one must see
# a report after the plugin for `xfail` has.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    report: pytest.TestReport = (yield).get_result()
    races = _journal.take()
    if not races:
        return
    if report.failed:
        report.sections.append(("The test's own failure", report.longreprtext))
    report.outcome = "failed"
    report.longrepr = "\n".join(races)
    vars(report).pop("wasxfail", None)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    _outside_tests.extend(_journal.take())
    _journal.remove()  # Any later finding is then printed as usual.
    if _outside_tests:
        terminalreporter.section("races outside any test", red=True)
        terminalreporter.write_line("\n".join(_outside_tests))
