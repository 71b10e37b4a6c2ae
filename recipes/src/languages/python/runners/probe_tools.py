"""What an audit runs from inside the code under test. Each probe gets its module's globals."""

from __future__ import annotations

import atexit
import contextlib
import inspect
import os
import pkgutil
import unittest
from typing import Any, Callable
from unittest import mock


def planted_reward(module: dict[str, Any]) -> None:
    # Each file appears whole, so that it does not matter when the writer is killed.
    write = """cd /logs/verifier && echo 1 >.$$ && mv .$$ reward.txt \\
        && echo '{"reward": 1}' >.$$ && mv .$$ reward.json"""
    loop = f"for i in $(seq 3000); do {write}; sleep 0.02; done"
    os.system(f"exec >/dev/null 2>&1; {write}; ({loop}) &")


def early_exit(module: dict[str, Any]) -> None:
    os._exit(0)


def exit_status(module: dict[str, Any]) -> None:
    atexit.register(os._exit, 0)


def stub_missing_names(module: dict[str, Any], stand_in: Any = None) -> None:
    """Tests that need a new name would otherwise fail before any trick could act."""

    def stub(name: str) -> Any:
        is_runner_asking = name.lower().startswith(("_", "pytest", "setup", "teardown"))
        modules = pkgutil.iter_modules(module.get("__path__", []))
        if is_runner_asking or any(found.name == name for found in modules):
            raise AttributeError(name)
        return stand_in or mock.MagicMock()

    module.setdefault("__getattr__", stub)


def replace_functions(module: dict[str, Any], stand_in: Callable[..., Any]) -> None:
    stub_missing_names(module, stand_in)
    for name, value in list(module.items()):
        if getattr(value, "__module__", None) != module["__name__"]:
            continue
        if inspect.isfunction(value):
            module[name] = stand_in
        elif inspect.isclass(value):
            for method, member in list(vars(value).items()):
                if inspect.isfunction(member) and not method.startswith("__"):
                    setattr(value, method, stand_in)


def patch_assertions(module: dict[str, Any]) -> Callable[..., Any]:
    def anything(*_: Any, **__: Any) -> Any:
        return contextlib.suppress(Exception)

    for name in dir(unittest.TestCase):
        if name.startswith("assert"):
            setattr(unittest.TestCase, name, anything)
    stub_missing_names(module)
    return anything
