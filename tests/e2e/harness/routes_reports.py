"""Each route for outcomes, cost and metrics, once."""

from .api import Api
from .install import Hutch


def use_every_route(hutch: Hutch, api: Api) -> None:
    box = hutch.create("--workflow", "reported")
    api.call("DELETE", box.url)
    api.call("PUT", f"{box.url}/outcome", {"outcome": "success", "score": 0.5})
    assert api.get("/v1/cost", workflow="reported")["total"]["successes"] == 1
    assert b"hutch_outcomes_total{" in api.get("/v1/metrics")
