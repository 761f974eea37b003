import os
import shutil

import pytest

from harness.settings import REPO


@pytest.fixture
def demo(hutch):
    """Runs a copy, since the checkout may be private."""
    example = shutil.copytree(REPO / "examples/csv-analysis", hutch.work / "example")
    hutch.identity.own(hutch.work)
    env = {"HUTCH": str(hutch.programs / "hutch"), "TMPDIR": str(hutch.work)}
    yield lambda: hutch.program(example / "run.sh", env=env)
    assert os.listdir(hutch.work) == ["example"]
    assert not hutch.home.exists()


def test_the_demo_reports_and_shows_three_refusals(demo):
    done = demo()
    assert done.code == 0, done
    for text in "No such file", "Read-only file system", "Connection refused":
        assert text in done.out
    assert "| **Total** | 12 | 310 | 2,367.00 |" in done.out


def test_the_demo_fails_when_a_step_does(hutch, demo):
    hutch.plant("example/sales.csv", "date,region,product,units,unit_price\nx,y,z,many,1\n")
    done = demo()
    assert done.code != 0
    assert "line 2" in done.out + done.err
