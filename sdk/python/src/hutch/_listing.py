"""Boxes, snapshots and events, across pages and connections."""

from collections.abc import AsyncGenerator, Mapping

from ._client import Call, Client, Patience
from ._errors import DaemonError
from ._records import Event, SandboxInfo, Snapshot, event_of, info_of, snapshot_of
from ._values import Json


async def boxes(
    client: Client,
    labels: Mapping[str, str] | None,
    session: str | None,
    workflow: str | None,
    ended: bool,
) -> list[SandboxInfo]:
    pairs = [f"{key}={value}" for key, value in (labels or {}).items()]
    query = {"label": pairs, "session": session, "workflow": workflow, "all": ended}
    return [info_of(item) async for item in client.items("/v1/boxes", query)]


async def snapshots(client: Client) -> list[Snapshot]:
    return [snapshot_of(item) async for item in client.items("/v1/snapshots", {})]


async def events(client: Client, query: Json, follow: bool) -> AsyncGenerator[Event, None]:
    if not follow:
        async for item in client.items("/v1/events", query):
            yield event_of(item)
        return
    patience = Patience(client, resumes=True)
    while True:
        async with await client.open(Call("GET", "/v1/events", query | {"follow": True})) as reply:
            try:
                async for line in reply.lines():
                    query["after"] = line["seq"]
                    yield event_of(line)
                return
            except DaemonError as error:
                await patience.after(error, repeatable=True)
