"""Reading the report of a project's own command."""

import pytest
from reports import CutOffError, read

XML = """<?xml version="1.0" encoding="{}"?>
<testsuites><testsuite name="s">
<testcase classname="A" name="é"><system-err>error</system-err></testcase>
<testsuite name="inner"><testcase name="b"><error message="why"/></testcase>
<testcase name="c"><skipped/></testcase><testcase name="d"><flakyFailure/></testcase></testsuite>
</testsuite></testsuites>"""


def outcomes(content):
    return [f"{own.unit}::{own.name} {own.outcome}" for own in read(content, "t")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "iso-8859-1", "utf-16"])
def test_xml_is_read_in_the_encoding_that_it_declares(encoding):
    content = XML.format(encoding.replace("-sig", "")).encode(encoding)
    expected = ["A::é passed", "inner::b failed", "inner::c skipped", "inner::d failed"]
    assert outcomes(content) == expected


def test_xml_may_be_printed_among_other_text():
    assert outcomes(b"cc -o a\n<testsuite><testcase name='a'/></testsuite>\nmake: a -> b\n") == [
        "t::a passed"
    ]


def test_several_programs_may_write_tap_in_turn():
    text = (
        "TAP version 13\r\n1..2\r\n    not ok 1 - inner\r\n    1..1\r\n"
        "ok 1 - A#b\r\nnot ok 2 c # TODO\r\n"
        "OK, next\nok # SKIP why\nnot ok 2 - d # time=3ms\n# got 1\n1..2\n"
    )
    assert outcomes(text.encode()) == [
        "t::A#b passed",
        "t::c xfailed",
        "t::test 3 skipped",
        "t::d failed",
    ]
    assert read(text.encode(), "t")[-1].message == "got 1\n"


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"ok 1\n",
        b"1..2\nok 1\n",
        b"1..1\nok 1\nBail out!\n",
        b"<testsuite><testcase name='a'/>",
    ],
)
def test_a_report_that_is_not_whole_is_refused(content):
    with pytest.raises(CutOffError):
        read(content, "t")


def test_tap_may_be_coloured():
    assert outcomes(b"1..1\n\x1b[1;31mnot ok\x1b[0m 1 - a\n") == ["t::a failed"]
