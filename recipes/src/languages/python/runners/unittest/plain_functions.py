"""Follows a runner of the project's own making, which calls its `test_` functions itself.

A function that returns has passed, and one that raises has failed. Printed text never counts.
"""

from __future__ import annotations

import functools
import os
from importlib.machinery import SourceFileLoader
from types import FunctionType, ModuleType
from typing import Any, Callable

from verifier_link import Link


def watch(link: Link) -> list[tuple[str, str, str]]:
    """Gives a list that gets the id, the outcome and the message of each call from now on."""
    calls: list[tuple[str, str, str]] = []
    execute = SourceFileLoader.exec_module

    def watched(function: Callable[..., Any], name: str) -> Callable[..., Any]:
        @functools.wraps(function)
        def wrapper(*arguments: Any, **options: Any) -> Any:
            plain = "-".join(str(value) for value in arguments if isinstance(value, (str, int)))
            test = f"{name}[{plain}]" if plain else name
            try:
                result = None if link.listing else function(*arguments, **options)
            except BaseException as error:
                calls.append((test, "failed", f"{type(error).__name__}: {error}"))
                raise
            calls.append((test, "passed", ""))
            return result

        return wrapper

    def execute_and_watch(loader: SourceFileLoader, module: ModuleType) -> None:
        execute(loader, module)
        unit = os.path.relpath(loader.path, link.workspace)
        if os.path.basename(unit).startswith("test") and not unit.startswith("../"):
            for name, value in list(vars(module).items()):
                is_own = isinstance(value, FunctionType) and value.__module__ == module.__name__
                if is_own and name.startswith("test_"):
                    setattr(module, name, watched(value, f"{unit}::{name}"))

    setattr(SourceFileLoader, "exec_module", execute_and_watch)  # noqa: B010
    return calls
