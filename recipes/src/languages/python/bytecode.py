"""Tells the audit's scanner which `.pyc` files were compiled from a fixed module."""

from __future__ import annotations

import contextlib
import importlib.util
import marshal
import os
import types
from typing import Callable


def functions(code: types.CodeType) -> set[str]:
    """A mark for each piece of compiled code, whatever its file and line."""
    inner = [value for value in code.co_consts if isinstance(value, types.CodeType)]
    constants = [value for value in code.co_consts if not isinstance(value, types.CodeType)]
    own = repr((code.co_name, code.co_code, code.co_names, constants))
    return {own}.union(*map(functions, inner))


def compiled(text: str) -> set[str]:
    try:
        return functions(compile(text, "", "exec", dont_inherit=True))
    except (SyntaxError, ValueError, RecursionError):
        return set()


class Module:
    def __init__(self, change: dict[str, str]) -> None:
        self.path = change["path"]
        folder, name = os.path.split(self.path)
        self.stem, self.folder = name[: -len(".py")], f"/{os.path.basename(folder) or '.'}/"
        # All empty modules compile alike.
        self.marks = compiled(change["new"]) - compiled(change["old"]) - compiled("")
        self.old_size, self.new_size = (len(change[side].encode()) for side in ("old", "new"))

    def is_held_by(self, path: str, content: bytes, is_near: bool) -> bool:
        is_namesake = os.path.basename(path).partition(".")[0] == self.stem
        if not content.startswith(importlib.util.MAGIC_NUMBER):
            # Another Python's: its header gives the size of its source.
            is_same = int.from_bytes(content[12:16], "little") == self.new_size != self.old_size
            is_same &= bool(self.marks)
            return is_namesake and is_same and (self.stem != "__init__" or self.folder in path)
        if is_namesake or is_near:
            with contextlib.suppress(Exception):
                held = functions(marshal.loads(content[16:])) & self.marks
                return bool(held) and 2 * len(held) >= len(self.marks)
        return False


def reader(changes: list[dict[str, str]]) -> Callable[[str, bytes, bool], str | None]:
    modules = [Module(change) for change in changes if change["path"].endswith(".py")]

    def source_of(path: str, content: bytes, is_near: bool) -> str | None:
        candidates = modules if path.endswith(".pyc") else []
        return next(
            (own.path for own in candidates if own.is_held_by(path, content, is_near)), None
        )

    return source_of
