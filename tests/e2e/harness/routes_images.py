"""Calls each route under /v1/images."""

import contextlib
from urllib.parse import quote

from .api import Api
from .install import Hutch
from .oci_mock import MockRegistry, small_image


def use_every_route(hutch: Hutch, api: Api) -> None:
    image = small_image()
    with contextlib.ExitStack() as cleanup:
        name = MockRegistry(cleanup).add(image, "routes")
        assert api.post("/v1/images/pull", {"name": name})[-1]["image"]["id"] == image.digest
    path = f"/v1/images/{quote(name, safe='')}"
    assert api.post(f"{path}/tag", {"name": "routes"})["names"] == [name, "routes:latest"]
    assert api.post("/v1/images/import", api.get(f"{path}/export"))["id"] == image.digest
    step = {"parent": name, "config": {"Env": ["A=b"]}, "step": "routes"}
    built = api.post("/v1/images/commit", step)
    assert api.get("/v1/images/steps/routes") == api.get(f"/v1/images/{built['id']}") == built
    assert built in api.items("/v1/images", all=True, limit=1)
    assert built["id"] in api.post("/v1/images/prune")["images"]
    assert api.call("DELETE", f"/v1/images/{image.digest}")["names"] == [name, "routes:latest"]
