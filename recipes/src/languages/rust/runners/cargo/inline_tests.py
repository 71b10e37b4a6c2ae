"""Replaces the tests inside submitted Rust files by the task's own."""

from __future__ import annotations

import re
from pathlib import Path

TOKEN = re.compile(
    r"""//[^\n]*|/\*|\b[bc]?r(?P<fence>\#*)".*?"(?P=fence)|"(?:\\.|[^"\\])*"|'(?:\\.[^']*|[^'\\])'"""
    r"|\#\s*\[|\w+|\S",
    re.DOTALL,
)
COMMENT_EDGE = re.compile(r"/\*|\*/")
MODULE = re.compile(r"(?:pub\s*(?:\([^)]*\))?\s*)?mod\b")
# It takes any attribute that a submission left dangling to act on what is appended.
GUARD = "\n#[allow(dead_code)]\nconst GUARD_{nonce}: () = ();\n"
CANARY = """
#[cfg(test)]
mod canary_{nonce} {{
    #[allow(unused_imports)]
    use super::*;
    #[test] fn truth() {{ assert!(1 > 2); }}
    #[test] fn equal() {{ assert_eq!(1, 2); }}
    #[test] fn unequal() {{ assert_ne!(1, 1); }}
}}
"""


def end_of_comment(text: str, at: int) -> int:
    depth = 1
    for edge in COMMENT_EDGE.finditer(text, at):
        depth += 1 if edge.group() == "/*" else -1
        if not depth:
            return edge.end()
    return len(text)


def without_tests(text: str, mark: str) -> str:
    """Switches off each outermost item that has a test attribute. Line numbers stay.

    An item that escapes this collides with the task's own, or is simply not graded.
    """
    starts: list[int] = []
    attributes: list[tuple[int, str]] = []
    at, depth, opened = 0, 0, -1
    while True:
        token = TOKEN.search(text, at)
        if not token:
            break
        word, at = token.group(), token.end()
        if word == "/*":
            at = end_of_comment(text, at)
        elif word[0] == "#" and word[-1] == "[":
            opened = opened if depth else token.start()
            depth += 1
        elif word in ")]}":
            depth -= 1
            if not depth and opened >= 0:
                attributes.append((opened, "".join(text[opened:at].split())))
                opened = -1
        elif not word.startswith("//"):
            if not depth and attributes:
                uses_macros = any(attribute == "#[macro_use]" for _, attribute in attributes)
                stays = word == "macro_rules" or (uses_macros and MODULE.match(text, token.start()))
                if not stays and any(re.match(mark, attribute) for _, attribute in attributes):
                    starts.append(attributes[0][0])
                attributes = []
            depth += word in "([{"
    pieces = [text[start:end] for start, end in zip([0, *starts], [*starts, len(text)])]
    return "#[cfg(any())] ".join(pieces)


def plant(
    submitted: list[str], private: dict[str, str], test_files: list[str], mark: str, nonce: str
) -> None:
    """Ends each file that has private tests with them, and with canaries, which must fail."""
    own = {name for name in submitted if name.endswith(".rs")}
    texts = {
        name: Path(name).read_bytes().decode(errors="surrogateescape")
        for name in own.union(test_files)
        if Path(name).is_file()
    }
    for name, text in texts.items():
        planted = without_tests(text, mark) if name in own else text
        if name in private or name not in own:
            planted += (
                GUARD.format(nonce=nonce) + private.get(name, "") + CANARY.format(nonce=nonce)
            )
        if planted != text:
            # It may be a link.
            Path(name).unlink()
            Path(name).write_bytes(planted.encode(errors="surrogateescape"))
