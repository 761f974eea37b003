"""Each route for keys, ports and the code interpreter, once."""

from .api import Api
from .install import Hutch


def use_every_route(hutch: Hutch, api: Api) -> None:
    key = api.post("/v1/keys", {"principal": "support", "expires": "1h"})
    assert [listed["id"] for listed in api.items("/v1/keys")] == [key["id"]]
    api.call("DELETE", f"/v1/keys/{key['id']}")
    port = api.post("/v1/listener")["port"]
    assert f":{port}/dashboard/#login=" in api.post("/v1/dashboard/links", {})["url"]

    box = hutch.create()
    assert "samples" in api.get(f"{box.url}/usage")
    context = api.post(f"{box.url}/contexts", {"cwd": "/tmp"})
    assert api.items(f"{box.url}/contexts") == [context]
    cell = {
        "code": "import socket; s = socket.create_server(('', 8000)); 7",
        "context": context["id"],
    }
    assert api.post(f"{box.url}/code", cell)["results"][0]["data"] == {"text/plain": "7"}
    assert api.post(f"{box.url}/ports/8000")["origin"].endswith(f".localhost:{port}")
    with api.open(
        "GET", f"{box.url}/ports/8000/connect", headers={"Upgrade": "hutch-tcp"}
    ) as reply:
        assert reply.status == 101
    for action in "interrupt", "restart":
        api.post(f"{box.url}/contexts/{context['id']}/{action}")
    api.call("DELETE", f"{box.url}/contexts/{context['id']}")
    api.call("DELETE", box.url)
