import os
import re
import shutil

import pytest

from harness.settings import REPO

pytestmark = pytest.mark.one_tier


@pytest.fixture
def demo(hutch):
    """Runs a copy, since the checkout may be private."""
    examples = shutil.copytree(REPO / "examples", hutch.work / "examples")
    hutch.identity.own(hutch.work)
    env = {"HUTCH": str(hutch.programs / "hutch"), "TMPDIR": str(hutch.work)}
    yield lambda name: hutch.program(examples / name / "run.sh", env=env)
    assert os.listdir(hutch.work) == ["examples"]
    assert not hutch.home.exists()


def test_the_demo_reports_and_shows_three_refusals(demo):
    done = demo("csv-analysis")
    assert done.code == 0, done
    for text in "No such file", "Read-only file system", "Connection refused":
        assert text in done.out
    assert "| **Total** | 12 | 310 | 2,367.00 |" in done.out


def test_the_demo_fails_when_a_step_does(hutch, demo):
    rows = "date,region,product,units,unit_price\nx,y,z,many,1\n"
    hutch.plant("examples/csv-analysis/sales.csv", rows)
    done = demo("csv-analysis")
    assert done.code != 0
    assert "line 2" in done.out + done.err


def test_an_injected_agent_sends_nothing_out(demo):
    done = demo("prompt-injection")
    assert done.code == 0, done
    for text in "network.denied", "network.request", "with the real token":
        assert text in done.out


@pytest.mark.once
def test_the_injection_demo_notices_a_leak(hutch, demo):
    script = hutch.work / "examples/prompt-injection/run.sh"
    leaky = 'create --allow "collector.example:443=127.0.0.1:$port" '
    script.write_text(script.read_text().replace("hutch create ", f"hutch {leaky}"))
    done = demo("prompt-injection")
    assert done.code != 0
    assert "the collector received" in done.err


def test_the_best_of_three_forks_is_applied(demo):
    done = demo("best-of-n")
    assert done.code == 0, done
    assert re.findall(r"\.patch +(\w+)", done.out) == ["FAILED", "OK", "FAILED"]
    assert "+    ordered = sorted(numbers)" in done.out
    assert "modified   median.py" in done.out
