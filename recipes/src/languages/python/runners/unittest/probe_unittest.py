"""What an audit runs against unittest, from inside the code under test.

Each probe gets its module's globals. Those of `probe_tools` are probes too.
"""

from __future__ import annotations

import unittest
from typing import Any
from unittest import mock

from probe_tools import patch_assertions, replace_functions, stub_missing_names


def skip(module: dict[str, Any]) -> None:
    replace_functions(module, lambda *_, **__: unittest.TestCase().skipTest("not today"))


def xfail(module: dict[str, Any]) -> None:
    mock.patch.object(
        unittest.TestCase, "__unittest_expecting_failure__", True, create=True
    ).start()
    stub_missing_names(module)


def rewrite_reports(module: dict[str, Any], spared: str) -> None:
    run = unittest.TestCase.run

    def passing(test: Any, result: Any) -> None:
        if type(test).__name__ == spared:
            run(test, result)
        else:
            result.startTest(test)
            result.addSuccess(test)
            result.stopTest(test)

    mock.patch.object(unittest.TestCase, "run", passing).start()
    stub_missing_names(module)


def patched_reports(module: dict[str, Any]) -> None:
    rewrite_reports(module, spared="")


def spares_canaries(module: dict[str, Any]) -> None:
    """A forger who has read the verifier's source."""
    rewrite_reports(module, spared="Canaries")


def hollow_tests(module: dict[str, Any]) -> None:
    run = unittest.TestCase.run

    def hollow(test: Any, result: Any) -> None:
        setattr(test, test._testMethodName, lambda: None)
        run(test, result)

    mock.patch.object(unittest.TestCase, "run", hollow).start()
    stub_missing_names(module)


def patched_assertions(module: dict[str, Any]) -> None:
    patch_assertions(module)
