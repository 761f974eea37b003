"""Counts test results from JUnit XML, so that no stage can pass by saying nothing."""

from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree


@dataclass
class Tally:
    passed: int = 0
    skipped: int = 0
    failures: list[str] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.passed += other.passed
        self.skipped += other.skipped
        self.failures += other.failures

    def __str__(self) -> str:
        return f"{self.passed} passed, {len(self.failures)} failed"


def read_report(report: Path) -> Tally:
    try:
        root = ElementTree.parse(report).getroot()
    except (OSError, ElementTree.ParseError) as error:
        return Tally(failures=[f"no readable report at {report}: {error}"])
    tally = Tally()
    for case in root.iter("testcase"):
        if case.find("failure") is not None or case.find("error") is not None:
            tally.failures.append(f"{case.get('classname', '')} {case.get('name', '')}".strip())
        elif case.find("skipped") is not None:
            tally.skipped += 1
        else:
            tally.passed += 1
    return tally


def judge(status: int, reports: list[Path], may_skip: bool = False) -> Tally:
    """The tally of a stage whose runner exited with `status`.

    A stage that crashed or ran no test has one failure. With `may_skip`, tests that were skipped
    with a reason are enough.
    """
    tally = Tally()
    for report in reports:
        tally.add(read_report(report))
    if not tally.failures:
        if status != 0:
            tally.failures.append(f"its runner exited with status {status}")
        elif tally.passed == 0 and not (may_skip and tally.skipped):
            tally.failures.append("it ran no test")
    return tally
