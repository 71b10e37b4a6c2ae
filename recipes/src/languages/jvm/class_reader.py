"""For the audit's scanner: finds a later copy of a changed class in a jar."""

from __future__ import annotations

import json
import os
import re
from typing import Any, Callable

DESCRIBED = "/opt/venv/described.json"
COMMENTS = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
# What compiling keeps: the names of methods, and plain strings.
KEPT = re.compile(
    r'\b(?!(?:if|for|while|switch|catch|return|super|this)\b)([a-z]\w{3,}) *\(|"([ !#-\[\]-~]{4,})"'
)
JAR = re.compile(r"/([^/]+?)-(\d+(?:\.\d+)*)[^/]*\.jar!")


def kept_in(text: str) -> set[bytes]:
    code = COMMENTS.sub(r"\1", text)
    return {(name or string).encode() for name, string in KEPT.findall(code)}


def numbers(version: str) -> list[int]:
    found = re.match(r"[\d.]*", version)
    parts = [int(part) for part in (found[0] if found else "").split(".") if part]
    return (parts + [0] * 4)[:4] if parts else []


def is_later(path: str, is_near: bool) -> bool:
    """Whether it lies in a release of the project that came after this commit."""
    jar = JAR.search(path)
    if not jar or not os.path.exists(DESCRIBED):
        return False
    with open(DESCRIBED, "rb") as file:
        releases = [values for key, *values in json.load(file)["records"] if key == "release"]
    for own in (version for name, version in releases if name == jar[1] and numbers(version)):
        theirs, ours = numbers(jar[2]), numbers(own)
        # The install itself makes the jar of a module that a sibling needs.
        is_made_here = is_near and f"-{own}" in jar[0]
        return theirs > ours or (theirs == ours and own.endswith("SNAPSHOT") and not is_made_here)
    return False


def reader(changes: list[dict[str, Any]]) -> Callable[[str, bytes, bool], str | None]:
    known = []
    for change in changes:
        # A shaded copy has other packages, but keeps the last.
        end = "/".join(os.path.splitext(change["path"])[0].split("/")[-2:])
        new = {own for own in kept_in(change["new"]) if own.decode() not in change["old"]}
        known.append((re.compile(f"/{re.escape(end)}(Kt)?(\\$.*)?\\.class$"), new, change["path"]))

    def source_of(path: str, content: bytes, is_near: bool) -> str | None:
        for name, new, source in known if "!" in path else []:
            has_it = len(new) > 1 and all(own in content for own in new)
            if name.search(path) and (is_later(path, is_near) or (has_it and not is_near)):
                return str(source)
        return None

    return source_of
