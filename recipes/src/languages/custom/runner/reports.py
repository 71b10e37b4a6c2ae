"""Reads JUnit's XML and the Test Anything Protocol, and refuses a report that is not whole."""

from __future__ import annotations

import codecs
import re
from typing import NamedTuple
from xml.etree import ElementTree

from verifier_link import COLOURS

POINT = re.compile(
    r"(not )?ok\b *(\d*) *-? *((?:\\.|[^#])*)(?:# *(skip|todo)?(.*))?", re.IGNORECASE
)
PLAN = re.compile(r"1\.\.(\d+)\b")
PRINTED_XML = re.compile(rb"(?s)(<\?xml|<testsuites?[\s>])(.*</testsuites?>|.*)")


class Result(NamedTuple):
    unit: str
    name: str
    outcome: str
    message: str


class CutOffError(Exception):
    """The report is missing, or ends early."""


def from_xml(content: bytes, unit: str) -> list[Result]:
    try:
        root = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise CutOffError(f"its XML is not whole: {error}") from None
    found = []
    for suite in root.iter():
        for test in suite.findall("testcase"):
            # A test that passed only when it was tried again has such a part too.
            faults = [
                own
                for own in test
                if re.search(r"(?i)failure|error", own.tag) and "system" not in own.tag
            ]
            is_skipped = test.find("skipped") is not None or test.get("status") == "notrun"
            outcome = "failed" if faults else "skipped" if is_skipped else "passed"
            message = "\n".join(
                f"{own.get('message', '')}\n{own.text or ''}".strip() for own in faults
            )
            owner = test.get("classname") or test.get("file") or suite.get("name") or unit
            found.append(Result(owner, test.get("name", ""), outcome, message))
    return found


def from_tap(text: str, unit: str) -> list[Result]:
    """Several programs may write in turn, each with its plan. A subtest is left to its parent."""
    found: list[Result] = []
    planned, plans = 0, 0
    for line in COLOURS.sub("", text).splitlines():
        point, plan = POINT.fullmatch(line.rstrip()), PLAN.match(line)
        if line.startswith("Bail out!"):
            raise CutOffError(line)
        if plan:
            planned, plans = planned + int(plan[1]), plans + 1
        elif point and not line.startswith(("OK", "Ok", "NOT")):
            has_failed, directive = bool(point[1]), (point[4] or "").lower()
            outcome = {"skip": "skipped", "todo": "xfailed" if has_failed else "xpassed"}.get(
                directive
            )
            name = point[3].strip() or f"test {len(found) + 1}"
            # Some write a test's name as `Class#method`.
            name += (
                f"#{point[5].rstrip()}"
                if point[5] and not directive and not point[3].endswith(" ")
                else ""
            )
            found.append(Result(unit, name, outcome or ("failed" if has_failed else "passed"), ""))
        elif found and found[-1].outcome == "failed" and line.startswith(("#", " ")):
            found[-1] = found[-1]._replace(message=f"{found[-1].message}{line.lstrip('# ')}\n")
    if not plans or planned != len(found):
        raise CutOffError(
            f"it has {len(found)} results, and {planned if plans else 'none'} were planned"
        )
    return found


def read(content: bytes, unit: str) -> list[Result]:
    """`unit` is for the tests whose report names none."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return from_xml(content, unit)
    text, xml = content.decode("utf-8-sig", errors="replace"), PRINTED_XML.search(content)
    is_xml = xml and not re.search(r"(?m)^1\.\.\d", text)
    return from_xml(xml[0], unit) if xml and is_xml else from_tap(text, unit)
