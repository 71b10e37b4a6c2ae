"""Replaces the tests inside submitted Rust files by the task's own, wherever the learner has moved
the code that they test, and whatever they have named their own.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, Iterator

import rust_text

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
# The tests may count on what the reference imports. A glob gives way to the learner's own names.
IMPORTS = """
#[cfg(test)] #[allow(unused_imports)] mod imports_of_tests {{ {lines} }}
#[cfg(test)] #[allow(unused_imports)] use self::imports_of_tests::*;
"""
MOVED = "\n#[cfg(test)] mod {name} {{ #[allow(unused_imports)] use super::*;\n{tests} }}\n"
RENAMED = "_of_tests"
INCLUDE = re.compile(r'(\binclude(?:_str|_bytes)?!\(\s*")(?!/)')


def listed_name(name: str, private: dict[str, Any]) -> str:
    """The name that a test has on the reference."""
    moved = re.search(r"\bmoved_tests_(\d+)::", name)
    if moved:
        name = list(private.values())[int(moved[1])]["module"] + name[moved.end() :]
    return re.sub(rf"{RENAMED}\b", "", name)


def new_places(path: str, own: dict[str, Any], texts: dict[str, str]) -> Iterator[str]:
    """Where the code of a file that is gone may be: in the same module, or by what it defines."""
    twin = os.path.dirname(path) + ".rs" if path.endswith("/mod.rs") else path[:-3] + "/mod.rs"
    yield from {twin}.intersection(texts)
    wanted, crate = set(own["defines"]), path.partition("src/")[0]
    shared = {name: len(wanted & rust_text.outermost_names(text)) for name, text in texts.items()}
    for name in sorted(shared, key=lambda name: (-shared[name], name)):
        if name.startswith(crate) and 0 < len(wanted) <= 2 * shared[name]:
            yield name


def including_from(place: str, path: str, tests: str) -> str:
    way = os.path.relpath(Path(path).parent, Path(place).parent)
    return tests if way == "." else INCLUDE.sub(lambda found: f"{found[1]}{way}/", tests)


def read(path: str) -> str:
    return Path(path).read_bytes().decode(errors="surrogateescape")


def plant(submitted: list[str], options: dict[str, Any], nonce: str) -> None:
    """Ends each file that has private tests with them, and with canaries, which must fail."""
    private, mark = options["inline_tests"], options["test_attribute"]
    own = [name for name in submitted if name.endswith(".rs") and Path(name).is_file()]
    originals = {name: read(name) for name in own + options["test_files"] if Path(name).is_file()}
    helpers = {name for tests in private.values() for name in tests["methods"]}
    texts = {name: rust_text.without_tests(originals[name], mark, helpers) for name in own}
    for macro in options["test_macros"]:
        if any(rust_text.defines_macro(text, macro) for text in texts.values()):
            texts = {name: rust_text.with_macro_renamed(texts[name], macro) for name in texts}

    ends = dict.fromkeys(set(originals) - set(own), "")
    for number, (path, tests) in enumerate(private.items()):
        place = path if path in texts else next(new_places(path, tests, texts), None)
        if place is None:
            continue
        text = including_from(place, path, tests["tests"])
        if re.sub(r"/mod\.rs$", ".rs", place) != re.sub(r"/mod\.rs$", ".rs", path):
            text += CANARY.format(nonce=nonce)
            text = MOVED.format(name=f"moved_tests_{number}", tests=text)
        else:
            taken = rust_text.outermost_names(texts[place])
            text = rust_text.avoiding(text, taken, RENAMED)
            text += IMPORTS.format(lines=tests["imports"]) if tests["imports"] else ""
        ends[place] = ends.get(place, "") + text
        texts[place] = rust_text.beginning_with(texts[place], tests["macros"])

    planted = {**originals, **texts}
    for name, text in ends.items():
        planted[name] += GUARD.format(nonce=nonce) + text + CANARY.format(nonce=nonce)
    for root, items in options["doctests"].items():
        if root in planted:
            planted[root] += doctest_module(items, nonce)
    for name, text in planted.items():
        if text != originals[name]:
            # It may be a link.
            Path(name).unlink()
            Path(name).write_bytes(text.encode(errors="surrogateescape"))


def doctest_module(items: list[dict[str, Any]], nonce: str) -> str:
    """A doctest sees only what the crate exports, so its place does not matter."""
    carriers = "".join(f"{item['docs']}\nstruct Item{item['number']}_;\n" for item in items)
    guard = GUARD.format(nonce=f"DOCS_{nonce}")
    return f"{guard}#[cfg(doctest)]\nmod doctests_{nonce} {{\n{carriers}}}\n"
