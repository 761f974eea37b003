"""A collector, and the official parsers of OTLP and of Prometheus's format."""

import base64
import json
import re
import subprocess
from typing import Any

from . import remote
from .api import Api
from .client_sets import client_set
from .install import Hutch
from .mocks import Request
from .settings import until
from .world import World


def decode(**bodies: list[bytes]) -> Any:
    clients = client_set("telemetry")
    given = {kind: [base64.b64encode(b).decode() for b in some] for kind, some in bodies.items()}
    done = subprocess.run(
        [clients.python, clients.source / "decode.py"],
        input=json.dumps(given),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


class Metrics:
    def __init__(self, api: Api) -> None:
        self.text = api.get("/v1/metrics")
        self.samples = decode(metrics=[self.text])["metrics"]

    def named(self, name: str, **labels: str) -> list[Any]:
        fitting = (each for each in self.samples if labels.items() <= each["labels"].items())
        return [each for each in fitting if each["name"] == name]

    def total(self, name: str, **labels: str) -> float:
        return float(sum(each["value"] for each in self.named(name, **labels)))


def export_figure(api: Api, name: str, signal: str) -> int:
    """Quick enough to wait on."""
    line = rf'^hutch_export_{name}\w*{{signal="{signal}"}} (\d+)$'
    return int(re.findall(line, api.get("/v1/metrics").decode(), re.M)[0])


class Collector:
    """`taken` has the requests that it accepted."""

    def __init__(self, hutch: Hutch, world: World, secure: bool = False) -> None:
        self.hutch = hutch
        self.taken: list[Request] = []
        self.mock = (world.https if secure else world.http)("localhost", self.accept)
        self.url = f"{'https' if secure else 'http'}://localhost:{self.mock.port}"

    def accept(self, request: Request) -> None:
        self.taken.append(request)
        request.reply()

    def configure(self, rest: str = "", **settings: Any) -> None:
        telemetry = json.dumps({"endpoint": self.url} | settings)
        remote.manifest(self.hutch, f"{remote.ON_HOST}{rest}telemetry: {telemetry}\n")

    def drain(self) -> None:
        def is_done() -> bool:
            return not any(export_figure(self.hutch.api, "pending", s) for s in ("traces", "logs"))

        until("all is exported", is_done)

    def read(self) -> tuple[list[Any], list[Any]]:
        """The spans and the log records, once nothing is pending."""
        self.drain()
        read = decode(
            **{
                signal: [each.body for each in self.taken if each.target.endswith(f"/v1/{signal}")]
                for signal in ("traces", "logs")
            }
        )
        return read["traces"], read["logs"]
