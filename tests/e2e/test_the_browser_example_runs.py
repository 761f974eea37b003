import pytest

from harness import browser
from harness.browser import browser_image  # noqa: F401
from harness.sdk import install
from harness.settings import REPO

pytestmark = [pytest.mark.clients, pytest.mark.one_tier, pytest.mark.plain_build]


@pytest.fixture(scope="module")
def sdk(scratch):
    return install(scratch)


@pytest.mark.static_guest
def test_the_shop_gets_the_order_and_the_collector_is_denied(browser_image, sdk, hutch):  # noqa: F811
    browser.install(hutch)
    programs = {"PYTHON": str(sdk.clients.python), "HUTCH_BIN": str(hutch.programs / "hutch")}
    done = hutch.program(REPO / "examples/browser-agent/run.sh", env=sdk.env(hutch) | programs)
    assert done.code == 0, done.out + done.err
    assert "Radish is on its way." in done.out
    assert done.out.endswith("besides\ncollector.example was denied\n")
    assert (hutch.work / "order.png").read_bytes().startswith(b"\x89PNG")
    assert hutch.boxes("--all") == []
