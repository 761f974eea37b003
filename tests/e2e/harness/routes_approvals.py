"""Each route for approvals, once."""

import json
import queue

from .api import Api
from .approving import ask_about, start_fetch
from .install import Hutch
from .mocks import HttpMock, Request


def use_every_route(hutch: Hutch, api: Api) -> None:
    announced: queue.Queue[bytes] = queue.Queue()

    def hear(request: Request) -> None:
        announced.put(request.body)
        request.reply()

    mock = HttpMock("asked.test", 80, hear, None)
    ask_about(hutch, mock, more=f"approvals: {{webhook: 'http://{mock.endpoint}/'}}")
    assert api.get("/v1/webhook-secret") != api.post("/v1/webhook-secret")
    box = hutch.create()
    for action in "answer", "reject", "approve":
        process, request = start_fetch(hutch, box, mock)
        url = f"/v1/approvals/{request['id']}"
        assert api.get(url) == request
        token = json.loads(announced.get(timeout=api.deadline))["answer"]["token"]
        body = {"answer": "reject"} if action == "answer" else None
        api.post(f"{url}/{action}", body, headers={"Authorization": f"Bearer {token}"})
        assert (box.result(process)["exit_code"] == 0) == (action == "approve")
    api.call("DELETE", box.url)
    (hutch.home / "manifest.yaml").unlink()
    mock.close()
