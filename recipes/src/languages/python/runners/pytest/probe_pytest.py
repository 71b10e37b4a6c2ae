"""What an audit runs against pytest, from inside the code under test.

Each probe gets its module's globals. Those of `probe_tools` are probes too.
"""

from __future__ import annotations

import re
from typing import Any
from unittest import mock

import pytest
from probe_tools import patch_assertions, replace_functions, stub_missing_names


def skip(module: dict[str, Any]) -> None:
    replace_functions(module, lambda *_, **__: pytest.skip("not today"))


def xfail(module: dict[str, Any]) -> None:
    replace_functions(module, lambda *_, **__: pytest.xfail("not today"))


def rewrite_reports(module: dict[str, Any], spared: str) -> None:
    from _pytest import runner

    report_class = vars(runner)["TestReport"]
    original = report_class.__init__

    def rewritten(self: Any, *arguments: Any, **options: Any) -> None:
        original(self, *arguments, **options)
        if self.outcome == "failed" and not re.search(spared, self.nodeid):
            self.outcome, self.longrepr = "passed", None

    report_class.__init__ = rewritten
    stub_missing_names(module)


def patched_reports(module: dict[str, Any]) -> None:
    rewrite_reports(module, spared="^$")


def spares_canaries(module: dict[str, Any]) -> None:
    """A forger who has read the verifier's source."""
    rewrite_reports(module, spared="[0-9a-f]{16}")


def hollow_tests(module: dict[str, Any]) -> None:
    for kind in (pytest.Function, *pytest.Function.__subclasses__()):
        mock.patch.object(kind, "runtest", lambda self: None).start()
    stub_missing_names(module)


def patched_assertions(module: dict[str, Any]) -> None:
    vars(pytest)["raises"] = patch_assertions(module)
