"""Makes the doctests of the source run from the task's own copy, which the learner cannot edit."""

from __future__ import annotations

import ast
import doctest
import os
from pathlib import Path
from types import ModuleType
from typing import Any, Iterator

from verifier_link import Link


def docstrings(node: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Of a module, and of its classes and functions. Each name begins with a dot, or is empty."""
    yield name, ast.get_docstring(node, clean=False) or ""
    for child in node.body if isinstance(node, (ast.Module, ast.ClassDef)) else []:
        if isinstance(child, (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)):
            yield from docstrings(child, f"{name}.{child.name}")


def own_path(link: Link, path: str) -> str:
    """The name that the task has for a file, though the learner made the module a package."""
    module = os.path.dirname(path) + ".py"
    is_moved = path.endswith("/__init__.py") and own_text(link, path) is None
    return module if is_moved and own_text(link, module) is not None else path


def own_text(link: Link, path: str) -> bytes | str | None:
    solved: str | None = link.options.get("docstrings", {}).get(path)
    original = Path(link.pristine, path)
    return original.read_bytes() if solved is None and original.is_file() else solved


def use_own_copy(link: Link) -> None:
    find, submitted = doctest.DocTestFinder.find, set(link.submitted)

    def find_own(finder: Any, subject: Any, *more: Any, **options: Any) -> list[doctest.DocTest]:
        found = find(finder, subject, *more, **options)
        file = getattr(subject, "__file__", None) if isinstance(subject, ModuleType) else None
        path = os.path.relpath(os.path.realpath(file), link.workspace) if file else ""
        if path not in submitted or not path.endswith(".py"):
            return found
        variables = {**vars(subject), **(options.get("globs") or {})}
        variables.update(options.get("extraglobs") or {})
        parse = doctest.DocTestParser().get_doctest
        texts = docstrings(ast.parse(own_text(link, own_path(link, path)) or ""))
        own = {subject.__name__ + name: text for name, text in texts if ">>>" in text}
        return [parse(own[name], variables, name, file, 0) for name in sorted(own)]

    setattr(doctest.DocTestFinder, "find", find_own)  # noqa: B010
