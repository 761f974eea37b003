"""What the tests of a daemon outside the cluster ask about its boxes and their pods."""

from concurrent.futures import ThreadPoolExecutor

from harness.box import FOREVER, Box
from harness.install import Hutch

from .namespace import Namespace


def create(hutch: Hutch, count: int) -> list[Box]:
    """All at once, since each waits for the cluster."""
    hutch.daemon()
    with ThreadPoolExecutor(count) as threads:
        made = threads.map(lambda _: hutch.api.post("/v1/boxes", {}), range(count))
        return [Box(hutch.api, box["id"]) for box in made]


def pod_of(box: Box) -> str:
    return str(box.show()["enforced"]["pod"])


def pod_names(namespace: Namespace, selector: str = "hutch/role=box") -> set[str]:
    return {pod["metadata"]["name"] for pod in namespace.pods(selector)}


def busy(box: Box) -> str:
    """The route of a process that runs for ever."""
    process = box.start(f"echo started; exec {FOREVER}")
    box.until_printed(process, b"started")
    return process


def assert_lost(box: Box, process: str, *words: str) -> None:
    result = box.result(process)
    assert (result["reason"], result["exit_code"]) == ("infrastructure", 125)
    ended = box.wait()
    assert ended["reason"] == "infrastructure"
    for word in words:
        assert word in ended["detail"]
        assert word in result["message"]
