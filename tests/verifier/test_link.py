import os
import subprocess
import sys


def test_the_tests_can_find_neither_the_job_nor_the_records(link, tmp_path):
    assert not {"VERIFIER_JOB", "VERIFIER_RECORDS"} & set(os.environ)
    assert not (tmp_path / "job.json").exists()
    assert not os.get_inheritable(link.stream.fileno())


def test_a_canary_is_reported_only_when_it_passes_or_fails(link):
    for outcome in ("passed", "skipped", "error", "failed"):
        link.result(f"t_{link.nonce}::{outcome}", outcome)
    assert link.records() == [
        ("passing_canary", "t_::passed", "", ""),
        ("canary", "t_::failed", "", ""),
    ]


def test_messages_are_short_valid_and_free_of_addresses(link):
    link.result("t::\udcff", "failed", "<A at 0x7f00deadbeef> != 0x10")
    link.result("t::long", "failed", "x" * 5000)
    assert link.records() == [
        ("test", "t::\\udcff", "failed", "<A at 0x...> != 0x10"),
        ("test", "t::long", "failed", "x" * 1000),
    ]


def test_a_title_that_begins_with_another_is_no_case_of_it():
    from verifier_link import is_case_of

    cases = ["a::reads", "a::reads[2]", "a::reads dates", "a::reads[0] twice"]
    assert [case for case in cases if is_case_of(case, "a::reads", r"\[\d+\]$")] == cases[:2]


def test_a_forked_test_reports_nothing(link):
    child = os.fork()
    link.result("t::parent" if child else "t::child", "passed")
    if not child:
        os._exit(0)
    os.waitpid(child, 0)
    assert link.records() == [("test", "t::parent", "passed", "")]


def test_a_test_in_a_process_of_its_own_cannot_open_the_launcher_s_records(job, verifier_folder):
    launcher = (
        "import os, subprocess, verifier_link\n"
        "stream = verifier_link.Link().stream\n"
        "subprocess.run(f'echo forged >/proc/{os.getpid()}/fd/{stream.fileno()}', shell=True)"
    )
    records_in, records_out = os.pipe()
    variables = {"VERIFIER_JOB": job(), "VERIFIER_RECORDS": str(records_out)}
    # Root may open anything, but not without its capabilities.
    plain = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    subprocess.run(
        [*plain, sys.executable, "-Bc", launcher],
        cwd=verifier_folder,
        env={**os.environ, **variables},
        pass_fds=[records_out],
        check=True,
    )
    os.close(records_out)
    with open(records_in) as records:
        assert records.read() == '["launched", "", "", ""]\n'
