"""Finds, lists and runs the cases of GoogleTest, Catch2 and doctest."""

from __future__ import annotations

import collections
import re
from typing import Callable, Dict, Iterator, List, NamedTuple
from xml.etree.ElementTree import Element

NAMED = re.compile(r"(?m)^[ \t]*(?:TYPED_)?TEST(?:_[FP])?\s*\(\s*(\w+)\s*,\s*(\w+)\s*\)")
TITLED = re.compile(
    r"(?m)^[ \t]*(CATCH_|DOCTEST_|)(?:\w*TEST_CASE|SCENARIO)\w*\s*\("
    r"[^\"]*\"((?:\\.|[^\"\\])*)\"(.*)"
)
FAILING = {"_EQ": "(1, 2)", "_TRUE": "(false)", "CHECK": "(1 == 2)", "REQUIRE": "(1 == 2)"}
CHECKS = re.compile(r"\b((?:EXPECT|ASSERT)_(?:EQ|TRUE)|(?:CATCH_|DOCTEST_)?(?:CHECK|REQUIRE))\s*\(")

# The file of each test, by its name as it is written.
Written = Dict[str, List[str]]


class Case(NamedTuple):
    """What one process runs: each test's id by its listed name, and the words that choose them."""

    ids: dict[str, str]
    words: list[str]


class Result(NamedTuple):
    outcome: str
    message: str = ""


def written_in(text: str) -> Iterator[str]:
    yield from (f"{suite}::{name}" for suite, name in NAMED.findall(text))
    yield from (title for _, title, _ in TITLED.findall(text))


def hidden_in(text: str) -> list[str]:
    """Catch2 runs these only when they are asked for by name."""
    return [
        title for _, title, rest in TITLED.findall(text) if re.search(r"\[(\.|!?hide|!bench)", rest)
    ]


def canary(text: str, name: str) -> str:
    """A test that fails by the check that this file uses most."""
    named, titled = NAMED.search(text), TITLED.search(text)
    used = (own for own in CHECKS.findall(text) if own.endswith(("_EQ", "_TRUE")) == bool(named))
    for check, _ in collections.Counter(used).most_common(1) if named or titled else []:
        head = f'{titled[1]}TEST_CASE("{name}")' if titled and not named else f"TEST({name}, fails)"
        values = next(own for end, own in FAILING.items() if check.endswith(end))
        return f"{head} {{ {check}{values}; }}\n"
    return ""


def google_cases(ask: Callable[..., str], written: Written, first: str) -> list[Case]:
    by_test: dict[str, dict[str, str]] = {}
    suite = ""
    for line in ask("--gtest_list_tests").splitlines():
        word = line.partition("#")[0].strip()
        if not line.startswith("  "):
            suite = word[:-1] if word.endswith(".") else ""
        elif suite and word and "DISABLED_" not in suite + word:
            parts, (name, *values) = suite.split("/"), word.split("/")
            own = next((own for own in parts if f"{own}::{name}" in written), parts[len(parts) > 2])
            parts.remove(own)
            test = f"{written.get(f'{own}::{name}', [first])[0]}::{own}::{name}"
            case = "/".join(parts + values)
            by_test.setdefault(test, {})[f"{suite}.{word}"] = f"{test}[{case}]" if case else test

    def patterns(names: dict[str, str]) -> str:
        return ":".join(sorted({re.sub(r"(\.\w+)/.*", r"\1/*", own) for own in names}))

    return [Case(ids, [f"--gtest_filter={patterns(ids)}"]) for ids in by_test.values()]


def titled_ids(names: list[str], written: Written, first: str) -> Iterator[str]:
    """A template's cases are numbered, since their names are the compiler's."""
    plain = {re.sub(r"\\(.)", r"\1", title).strip(): title for title in written}
    counts: dict[str, int] = collections.Counter()
    for listed in names:
        name = re.sub(r"^Scenario: ", "", listed) if listed not in plain else listed
        starts = (own for own in plain if name.startswith((f"{own} - ", f"{own}<")))
        title = plain.get(name if name in plain else max(starts, key=len, default=name), name)
        files = written.get(title, [first])
        counts[title] += 1
        file = files[min(counts[title], len(files)) - 1 if name in plain else 0]
        is_case = title in written and name not in plain
        yield f"{file}::{title}[{counts[title]}]" if is_case else f"{file}::{title}"


def catch_cases(ask: Callable[..., str], written: Written, first: str) -> list[Case]:
    listing = ask("--list-test-names-only") or ask("--list-tests", "--verbosity", "quiet")
    names = [
        re.sub(r'^"(#.*)"$', r"\1", line.strip()) for line in listing.splitlines() if line.strip()
    ]
    return [
        Case({name: test}, [re.sub(r'[\\,\[\]"]|^[~-]', r"\\\g<0>", name)])
        for name, test in zip(names, titled_ids(names, written, first))
    ]


def doctest_cases(ask: Callable[..., str], written: Written, first: str) -> list[Case]:
    parts = re.split(r"(?m)^={20,}\n", ask("--list-test-cases"))
    names = [line.strip() for line in "".join(parts[1:2]).splitlines()]
    return [
        Case(
            {name: test}, [f"--first={number}", f"--last={number}", f"--test-case-exclude=-{name}-"]
        )
        for number, (name, test) in enumerate(zip(names, titled_ids(names, written, first)), 1)
    ]


def google_results(report: Element, _: Case) -> dict[str, Result]:
    found = {}
    for test in report.iter("testcase"):
        failures = [own.get("message", "") for own in test.iter("failure")]
        has_run = test.get("status") == "run" and test.get("result") != "skipped"
        outcome = "failed" if failures else "passed" if has_run else "skipped"
        found[f"{test.get('classname')}.{test.get('name')}"] = Result(outcome, "\n".join(failures))
    return found


def titled_results(report: Element, case: Case) -> dict[str, Result]:
    """Catch2 and doctest write much the same. A test that may fail has failures, and passes."""
    tests = [own for own in report.iter("TestCase") if own.get("skipped") != "true"]
    ends = [own for test in tests for own in test if own.tag.startswith("OverallResult")]
    if not ends:
        return {}
    kinds = ("Exception", "Failure", "FatalErrorCondition")
    failures = [
        own
        for own in report.iter()
        if own.tag in kinds or (own.tag == "Expression" and own.get("success") == "false")
    ]
    lines = (
        f"{own.get('filename', '')}:{own.get('line', 0)}\n"
        + "\n".join(filter(None, map(str.strip, own.itertext())))
        for own in failures
    )
    verdicts = [
        own.get("success") or own.get("test_case_success") or str(not failures).lower()
        for own in ends
    ]
    outcome = (
        "failed"
        if "false" in verdicts
        else "skipped"
        if ends[0].get("skips", "0") != "0"
        else "passed"
    )
    return dict.fromkeys(case.ids, Result(outcome, "\n".join(lines) if outcome == "failed" else ""))


class Framework(NamedTuple):
    # A name that only its programs hold.
    symbol: bytes
    cases: Callable[[Callable[..., str], Written, str], list[Case]]
    # The words that make it write its report to `{}`.
    reporting: list[str]
    results: Callable[[Element, Case], dict[str, Result]]


ALL = [
    Framework(b"_ZN7doctest6detail7regTest", doctest_cases, ["-r=xml", "--out={}"], titled_results),
    Framework(b"_ZN5Catch7AutoReg", catch_cases, ["-r", "xml", "-o", "{}"], titled_results),
    Framework(b"_ZN7testing4Test", google_cases, ["--gtest_output=xml:{}"], google_results),
]
