"""Each route for brokered tools, once."""

from .api import Api
from .broker import STUB
from .install import Hutch


def use_every_route(hutch: Hutch, api: Api) -> None:
    box = api.post("/v1/boxes", {"servers": {"stub": STUB}})["id"]
    assert api.get(f"/v1/boxes/{box}/tools")["servers"][0]["state"] == "ready"
    [pin] = api.items("/v1/tools")
    assert api.post("/v1/tools/stub/accept", {"digest": pin["digest"]})["state"] == "accepted"
    api.call("DELETE", f"/v1/boxes/{box}")
