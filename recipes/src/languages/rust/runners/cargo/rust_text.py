"""Reads and edits Rust by its tokens. The text is the learner's, so it may not even parse."""

from __future__ import annotations

import re
from typing import Collection, Iterator, NamedTuple

TOKEN = re.compile(
    r"""//[^\n]*|/\*|\b[bc]?r(?P<fence>\#*)".*?"(?P=fence)|"(?:\\.|[^"\\])*"|'(?:\\.[^']*|[^'\\])'"""
    r"|\#\s*!?\s*\[|\w+|\S",
    re.DOTALL,
)
COMMENT_EDGE = re.compile(r"/\*|\*/")
FUNCTION = re.compile(r"(?:pub\s*(?:\([^)]*\))?\s*)?(?:(?:const|async|unsafe)\s+)*fn\s+(\w+)")
KEYWORDS = {"fn", "struct", "enum", "union", "trait", "type", "const", "static", "mod"}
OFF = "#[cfg(any())] "


class Token(NamedTuple):
    text: str
    start: int
    # How many brackets are around it.
    depth: int


def end_of_comment(text: str, at: int) -> int:
    depth = 1
    for edge in COMMENT_EDGE.finditer(text, at):
        depth += 1 if edge.group() == "/*" else -1
        if not depth:
            return edge.end()
    return len(text)


def tokens(text: str) -> Iterator[Token]:
    """Without comments. A whole attribute is one token, which has no white space."""
    at, depth, attribute = 0, 0, None
    while True:
        found = TOKEN.search(text, at)
        if not found:
            return
        word, at = found.group(), found.end()
        if word == "/*":
            at = end_of_comment(text, at)
        elif not word.startswith("//"):
            depth -= word in ")]}"
            opens_attribute = word[0] == "#" and word[-1] == "["
            if attribute and depth == attribute.depth:
                yield attribute._replace(text="".join(text[attribute.start : at].split()))
                attribute = None
            elif opens_attribute and not attribute:
                attribute = Token("", found.start(), depth)
            elif not attribute:
                yield Token(word, found.start(), depth)
            depth += opens_attribute or word in "([{"


def with_insertions(text: str, starts: list[int], inserted: str) -> str:
    return inserted.join(text[start:end] for start, end in zip([0, *starts], [*starts, len(text)]))


def without_tests(text: str, mark: str, methods: Collection[str] = ()) -> str:
    """Switches off each outermost item that has a test attribute, and such `methods`.

    Line numbers stay. An item that escapes this is simply not graded.
    """
    starts: list[int] = []
    attributes: list[Token] = []
    for token in tokens(text):
        if token.text.startswith("#["):
            attributes.append(token)
            continue
        if any(re.match(mark, attribute.text) for attribute in attributes):
            function = FUNCTION.match(text, token.start)
            if not token.depth or (function and function[1] in methods):
                starts.append(attributes[0].start)
        attributes = []
    return with_insertions(text, starts, OFF)


def outermost_words(text: str) -> Iterator[tuple[Token, str]]:
    """The names of the outermost items that are not switched off, each with its keyword."""
    every = list(tokens(text))
    is_off = is_use = False
    for before, token, after in zip(
        [Token("", 0, 0), *every], every, [*every[1:], Token("", 0, 0)]
    ):
        is_off |= token.text == OFF.strip() and not token.depth
        is_use |= token.text == "use" and not token.depth
        is_name = token.text.isidentifier() and token.text not in KEYWORDS | {"_", "self"}
        if is_name and not is_off and is_use and after.text in (",", "}", ";"):
            yield token, "as" if before.text == "as" else "use"
        elif is_name and not is_off and not token.depth and before.text in KEYWORDS:
            yield token, before.text
        if not token.depth and (token.text == ";" or (token.text == "}" and not is_use)):
            is_off = is_use = False


def outermost_names(text: str) -> set[str]:
    return {token.text for token, _ in outermost_words(text)}


def avoiding(tests: str, taken: set[str], suffix: str) -> str:
    """Renames the outermost items of `tests` whose names are `taken`, and unbinds such imports."""
    clashes = [(token, kind) for token, kind in outermost_words(tests) if token.text in taken]
    imports = [token.start + len(token.text) for token, kind in clashes if kind == "use"]
    tests = with_insertions(tests, imports, " as _")
    names, every = {token.text for token, kind in clashes if kind != "use"}, list(tokens(tests))
    ends = [
        token.start + len(token.text)
        for before, token in zip(every, every[1:])
        if token.text in names and before.text != "."
    ]
    return with_insertions(tests, ends, suffix)


def defines_macro(text: str, name: str) -> bool:
    """Whether it does so other than for tests."""
    is_off = False
    for token in tokens(text) if name in text else []:
        if token.text == "macro_rules" and not is_off:
            if re.compile(rf"macro_rules\s*!\s*{name}\b").match(text, token.start):
                return True
        elif not token.depth:
            is_off = (is_off or token.text == OFF.strip()) and token.text not in ";}"
    return False


def with_macro_renamed(text: str, name: str) -> str:
    return re.sub(rf"\b(macro_rules\s*!\s*{name}\b|{name}(?=\s*!\s*[(\[{{]))", r"\1_own", text)


def beginning_with(text: str, items: str) -> str:
    """Puts `items` before the first, since a macro must be defined before it is used."""
    if not items:
        return text
    first = next((token for token in tokens(text) if not token.text.startswith("#![")), None)
    at = first.start if first else len(text)
    # The first item's own doc comment would pass to ours.
    return f"{text[:at]}\nconst _: () = ();\n{items}\n{text[at:]}"
