"""Each route for the audit and for replays, once."""

from .api import Api
from .install import Hutch


def use_every_route(hutch: Hutch, api: Api) -> None:
    box = hutch.create()
    box.ok("true")
    with api.open("POST", "/v1/boxes", {"replay_of": box.id}) as held:
        again = f"/v1/boxes/{held.body()['id']}"
        assert api.post(f"{again}/replay")[-1]["commands"] == 1
        api.call("DELETE", again)
    assert api.get("/v1/audit")["intact"]
    api.call("DELETE", box.url)
