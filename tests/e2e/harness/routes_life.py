"""Each route for snapshots, forks and pauses, once."""

from .api import Api
from .install import Hutch


def use_every_route(hutch: Hutch, api: Api) -> None:
    box = hutch.create()
    box.write("/workspace/kept", b"kept")
    taken = api.post(f"{box.url}/snapshot", {"name": "routes"})
    assert api.get("/v1/snapshots/routes") == taken
    assert api.items("/v1/snapshots") == [taken]
    assert api.post(f"{box.url}/pause")["state"] == "paused"
    assert api.post(f"{box.url}/resume")["state"] == "running"
    assert api.post(f"{box.url}/rollback", {"snapshot": "routes"})["id"] == box.id
    [child] = api.post(f"{box.url}/fork")["boxes"]
    archive = api.get("/v1/snapshots/routes/export")
    assert api.post("/v1/snapshots", archive, name="routes-again")["box"] is None
    for route in "/v1/snapshots/routes", "/v1/snapshots/routes-again":
        api.call("DELETE", route)
    for route in box.url, f"/v1/boxes/{child['id']}":
        api.call("DELETE", route)
