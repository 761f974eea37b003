"""Each route for stops and memories, once."""

from .api import Api
from .install import Hutch


def use_every_route(hutch: Hutch, api: Api) -> None:
    stop = api.post("/v1/stops", {"workflow": "routes", "reason": "a test"})
    assert [listed["id"] for listed in api.items("/v1/stops", workflow="routes")] == [stop["id"]]
    assert api.call("DELETE", f"/v1/stops/{stop['id']}") == stop

    first, second = (api.post("/v1/memory", {"text": text, "session": "s"}) for text in "ab")
    assert api.items("/v1/memory", query="a") == [api.get(f"/v1/memory/{first['id']}")]
    api.call("DELETE", f"/v1/memory/{second['id']}")
    assert api.post("/v1/memory/purge", {"session": "s"}) == {"purged": 1}
