#!/usr/bin/python3
"""Run the test stages, all of them even if one fails, and end with the line of totals."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from results import Tally, judge

REPO = Path(__file__).resolve().parent.parent
IN_CI = os.environ.get("CI") == "true"
MOST_WORKERS = 6
SANITIZED = {
    "HUTCH_SANITIZED": "1",
    "HUTCH_TEST_SLOWDOWN": os.environ.get("HUTCH_TEST_SLOWDOWN", "3"),
    "UBSAN_OPTIONS": "print_stacktrace=1",
}


@dataclass(frozen=True)
class Build:
    path: Path
    sanitized: bool = False

    def with_sanitizers(self) -> "Build":
        return Build(self.path / "sanitized", sanitized=True)

    def run(self, command: list[str | Path], **variables: str) -> int:
        """Runs a test runner against this build."""
        env = {**os.environ, "HUTCH_BUILD": str(self.path), **variables}
        if self.sanitized:
            env |= SANITIZED
        try:
            return subprocess.run(command, cwd=REPO, env=env, stdin=subprocess.DEVNULL).returncode
        except OSError as error:
            print(f"cannot run {shlex.join(map(str, command))}: {error}")
            return 127

    def fresh_report(self, name: str) -> Path:
        report = self.path / "reports" / f"{name}.xml"
        report.parent.mkdir(parents=True, exist_ok=True)
        report.unlink(missing_ok=True)
        return report


@cache
def compiled(build: Build) -> bool:
    flags = os.environ.get("MESON_FLAGS", "")
    if build.sanitized:
        flags += " -Db_sanitize=address,undefined -Doptimization=1 -Dc_args=-g1"
    make = ["make", "--no-print-directory", "all", f"BUILD={build.path}", f"MESON_FLAGS={flags}"]
    return subprocess.run(make, cwd=REPO, stdin=subprocess.DEVNULL).returncode == 0


def run_unit(build: Build) -> Tally:
    report = build.path / "meson-logs" / "testlog.junit.xml"
    report.unlink(missing_ok=True)
    status = build.run(["meson", "test", "-C", build.path, "--no-rebuild", "--print-errorlogs"])
    return judge(status, [report])


def run_fuzz(build: Build) -> Tally:
    report = build.fresh_report("fuzz")
    return judge(build.run([REPO / "tests/fuzz/run"], HUTCH_JUNIT=str(report)), [report])


def pytest_command(folder: str, report: Path) -> list[str | Path]:
    options = ["-q", "-ra", "-p", "no:cacheprovider", f"--junitxml={report}"]
    return [sys.executable, "-m", "pytest", *options, f"tests/{folder}"]


def run_pytest(folder: str, build: Build, *options: str) -> Tally:
    report = build.fresh_report(folder)
    return judge(build.run([*pytest_command(folder, report), *options]), [report])


def run_e2e(build: Build) -> Tally:
    """One more worker than CPUs, since many of these tests sit out a timer."""
    workers = min(len(os.sched_getaffinity(0)) + 1, MOST_WORKERS)
    return run_pytest("e2e", build, f"--numprocesses={workers}")


def run_vm(build: Build) -> Tally:
    report, from_inside = build.fresh_report("vm"), build.path / "vm-results"
    shutil.rmtree(from_inside, ignore_errors=True)
    status = build.run(pytest_command("vm", report))
    return judge(status, [report, *sorted(from_inside.glob("*.xml"))], may_skip=not IN_CI)


def run_kubernetes(build: Build) -> Tally:
    report, shared = build.fresh_report("kubernetes"), build.fresh_report("e2e-in-pods")
    status = build.run(pytest_command("kubernetes", report), HUTCH_JUNIT=str(shared))
    return judge(status, [report, *filter(Path.exists, [shared])], may_skip=not IN_CI)


@dataclass(frozen=True)
class Stage:
    run: Callable[[Build], Tally]
    sanitized: bool = False


STAGES = {
    "scripts": Stage(partial(run_pytest, "scripts")),
    "unit": Stage(run_unit),
    "fuzz": Stage(run_fuzz),
    "e2e": Stage(run_e2e),
    "unit-sanitized": Stage(run_unit, sanitized=True),
    "e2e-sanitized": Stage(run_e2e, sanitized=True),
    "vm": Stage(run_vm),
    "kubernetes": Stage(run_kubernetes),
}


def start_lint(build: Build) -> Callable[[], Tally]:
    """It runs beside the stages, on the CPU time that they leave. The result waits for it."""
    make = ["make", "--no-print-directory", "lint", f"BUILD={build.path / 'lint'}"]
    output = tempfile.TemporaryFile()  # noqa: SIM115
    lint = subprocess.Popen(
        ["nice", "-n", "19", *make],
        cwd=REPO,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
    )

    def finish() -> Tally:
        status = lint.wait()
        with output:
            output.seek(0)
            print(output.read().decode(errors="replace"), end="")
        return Tally(failures=["it has findings"] if status else [])  # passing it is no test

    return finish


def run_stage(name: str, build: Build) -> Tally:
    stage = STAGES[name]
    tested = build.with_sanitizers() if stage.sanitized else build
    # Boxes on images need the plain build's guest either way.
    if compiled(build) and compiled(tested):
        return stage.run(tested)
    return Tally(failures=["the build failed"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=REPO / "build", metavar="DIR")
    parser.add_argument("--full", action="store_true", help="add the tests at full size")
    parser.add_argument("--lint", action="store_true", help="lint too; findings are one failure")
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=", ".join(STAGES))
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.stages if name not in STAGES]:
        parser.error(f"unknown stage {unknown[0]}; the stages are {', '.join(STAGES)}")
    if arguments.full:
        os.environ["HUTCH_TEST_FULL"] = "1"

    build = Build(arguments.build.resolve())
    steps: list[tuple[str, Callable[[], Tally]]] = [
        (name, partial(run_stage, name, build)) for name in arguments.stages or STAGES
    ]
    if arguments.lint:
        steps.append(("lint", start_lint(build)))
    total, summary = Tally(), []
    for name, step in steps:
        print(f"\n=== {name}", flush=True)
        started = time.monotonic()
        tally = step()
        total.add(tally)
        summary.append(
            f"{name:<15} {'FAIL' if tally.failures else 'ok':<5}{tally.passed:>7}"
            f"{len(tally.failures):>7}{tally.skipped:>8}{time.monotonic() - started:>8.0f}"
        )
        summary += [f"    {failure}" for failure in tally.failures]
    print(f"\n{'stage':<21}{'passed':>7}{'failed':>7}{'skipped':>8}{'seconds':>8}")
    print(*summary, total, sep="\n")
    return 1 if total.failures else 0


if __name__ == "__main__":
    sys.exit(main())
