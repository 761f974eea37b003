"""The total counts what the reports say, and a silent or crashed stage counts against it."""

import runpy
from pathlib import Path

import pytest

judge = runpy.run_path(str(Path(__file__).resolve().parents[2] / "scripts/results.py"))["judge"]

PASSED = '<testcase name="a"/>'
SKIPPED = '<testcase name="b"><skipped/></testcase>'
FAILED = '<testcase name="c"><failure/></testcase>'
BROKEN = '<testcase name="d"><error/></testcase>'


@pytest.mark.parametrize(
    ("status", "cases", "total"),
    [
        pytest.param(0, PASSED * 2 + SKIPPED, "2 passed, 0 failed", id="green"),
        pytest.param(1, PASSED + FAILED + BROKEN, "1 passed, 2 failed", id="red"),
        pytest.param(0, PASSED + FAILED, "1 passed, 1 failed", id="runner-hides-a-failure"),
        pytest.param(-11, PASSED, "1 passed, 1 failed", id="runner-crashed"),
        pytest.param(0, "", "0 passed, 1 failed", id="no-test"),
        pytest.param(0, SKIPPED, "0 passed, 1 failed", id="only-skips"),
        pytest.param(0, "<testcase", "0 passed, 1 failed", id="cut-short"),
    ],
)
def test_total(tmp_path, status, cases, total):
    report = tmp_path / "report.xml"
    report.write_text(f"<testsuites><testsuite>{cases}</testsuite></testsuites>")
    assert str(judge(status, [report])) == total


def test_a_missing_report_is_a_failure(tmp_path):
    assert str(judge(0, [tmp_path / "absent.xml"])) == "0 passed, 1 failed"
