"""The tests of tests/e2e, with their boxes in this cluster: a sample, or with HUTCH_TEST_FULL all.

Each of them starts, stops and inspects a daemon of its own, which therefore runs outside the
cluster, with the chart's rights and NetworkPolicies. The chart's tests run a few through it.
"""

import os
import subprocess
import sys

from harness.settings import FULL, REPO


def test_the_shared_suite_holds(cluster, runtime_image, box_image, tmp_path):
    report = os.environ.get("HUTCH_JUNIT", tmp_path / "report.xml")
    options = ["-q", "-ra", "-p", "no:cacheprovider", "--numprocesses=3", f"--junitxml={report}"]
    chosen = ["-k", "kubernetes", *([] if FULL else ["-m", "tier_smoke"])]
    env = os.environ | {"HUTCH_TEST_TIERS": "kubernetes", "HUTCH_TEST_CLUSTER": str(cluster.state)}
    env.pop("HUTCH_TEST_FULL", None)  # every test, but not at its full size
    with cluster.left():  # each test joins it again
        argv = [sys.executable, "-m", "pytest", *options, *chosen, "tests/e2e"]
        assert subprocess.run(argv, cwd=REPO, env=env).returncode == 0
