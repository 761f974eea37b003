"""Each route for budgets, once."""

from .api import Api


def use_every_route(api: Api) -> None:
    changed = api.post("/v1/budget", {"usd": 2.5, "time": "2h", "net": None}, workflow="priced")
    assert api.get("/v1/budget", workflow="priced") == changed
