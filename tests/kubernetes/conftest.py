"""One cluster for the session. README.md says how to keep one running between sessions."""

import json
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
pytest.register_assert_rewrite("harness", "testbed")

from harness import identity as identities  # noqa: E402
from harness import settings  # noqa: E402
from harness.client_sets import client_set  # noqa: E402
from harness.install import Hutch  # noqa: E402
from harness.remote import manifest  # noqa: E402
from harness.session import programs as programs  # noqa: E402
from harness.session import scratch as scratch  # noqa: E402
from testbed import cluster as clusters  # noqa: E402
from testbed import images  # noqa: E402
from testbed.meddler import Meddler  # noqa: E402
from testbed.namespace import Namespace  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "full: deselected unless HUTCH_TEST_FULL=1")
    config.addinivalue_line("markers", "clients(*sets): installs these before the network goes")


def pytest_collection_modifyitems(config, items):
    left_out = [item for item in items if item.get_closest_marker("full") and not settings.FULL]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session")
def cluster(request):
    """From here on pytest is on the cluster's network, and can download nothing."""
    for item in request.session.items:
        for mark in item.iter_markers("clients"):
            for name in mark.args:
                client_set(name)
    images.box()
    with clusters.running() as running, running.joined():
        yield running


@pytest.fixture(scope="session")
def runtime_image(cluster):
    """The reference of hutch's image, made from the build."""
    return cluster.load(images.hutch(), "hutch")


@pytest.fixture(scope="session")
def box_image(cluster):
    return cluster.load(images.box(), "box", "1")


@pytest.fixture
def namespace(cluster):
    made = Namespace(cluster)
    yield made
    made.delete()


@pytest.fixture
def hutch(namespace, runtime_image, box_image, programs, scratch):
    """An installation outside the cluster, with a kubeconfig that has only the chart's rights.

    Its manifest is `hutch.manifest`; after changing that, call `hutch.write_manifest()`.
    """
    with identities.assume("root", scratch) as root:
        installation = Hutch(root, "container", programs, scratch)
        installation.api.deadline = 3 * settings.DEADLINE
        kubeconfig = namespace.kubeconfig(installation.top / "kubeconfig")
        installation.manifest = {
            "version": 1,
            "backend": "kubernetes",
            "kubernetes": namespace.settings(kubeconfig, runtime_image, box_image),
        }
        installation.write_manifest = lambda: manifest(
            installation, json.dumps(installation.manifest)
        )
        installation.write_manifest()
        yield installation
        installation.close()


@pytest.fixture
def meddler(namespace, tmp_path):
    """A proxy for the API server. Ask for it before `hutch`, which needs it to the last."""
    proxy = Meddler(namespace.kubeconfig(tmp_path / "kubeconfig"))
    yield proxy
    proxy.close()
