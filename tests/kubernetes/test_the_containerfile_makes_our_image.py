"""deploy/Containerfile, built by hutch itself. The other tests assemble an image from the build."""

import contextlib

import pytest

from harness import oci
from harness.browser import reach_registries
from harness.identity import assume
from harness.install import Hutch
from harness.settings import LONG_DEADLINE, REPO
from testbed.cluster import SCRIPTS
from testbed.release import Release

pytestmark = pytest.mark.full
NAME = "localhost/hutch:containerfile"


@pytest.fixture
def built(cluster, programs, scratch):
    with (
        cluster.left(),
        assume("root", scratch) as root,
        contextlib.closing(Hutch(root, "container", programs, scratch)) as hutch,
    ):
        hutch.api.deadline = LONG_DEADLINE
        reach_registries(hutch)
        hutch("image", "import", oci.debian().archive(hutch.top / "base.tar"), "debian:12-slim")
        options = ("--allow=@apt", "--cpus=2", "--memory=4G", f"--timeout={LONG_DEADLINE:.0f}s")
        hutch("image", "build", "-t", NAME, "-f", REPO / "deploy/Containerfile", *options, REPO)
        hutch("image", "export", NAME, hutch.top / "image.tar", "--format=docker")
        cluster.run(SCRIPTS / "import", cluster.state, hutch.top / "image.tar")
    return NAME


def test_the_chart_runs_boxes_with_it(cluster, built, box_image, tmp_path):
    release = Release(cluster, built, box_image, tmp_path)
    try:
        release.install()
        assert release.shell("id -un; command -v gcc || echo none").split() == ["hutch", "none"]
        assert release.key().create().ok("echo $((6 * 7))") == "42\n"
    finally:
        release.remove()
