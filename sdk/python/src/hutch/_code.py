"""The code interpreter."""

import json

from ._client import Call, Client
from ._output import Callback, Capture, tell
from ._records import CodeError, Execution, RichResult, build
from ._values import Json, segment

MOST_RESULT_BYTES = 32 * 1024 * 1024
BYTES_OF_A_RESULT = 1024


class AsyncContext:
    """An interpreter with variables of its own. `Sandbox.run_code` runs cells in it."""

    def __init__(self, client: Client, box_path: str, context_id: str) -> None:
        self.id = context_id
        self._client = client
        self._path = f"{box_path}/contexts/{segment(context_id)}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.id!r})"

    async def interrupt(self) -> None:
        """Stops the cell that runs, as Ctrl-C would. The variables stay."""
        await self._client.ask(Call("POST", f"{self._path}/interrupt"))

    async def restart(self) -> None:
        """Forgets its variables."""
        await self._client.ask(Call("POST", f"{self._path}/restart"))

    async def remove(self) -> None:
        """Ends its interpreter."""
        await self._client.ask(Call("DELETE", self._path))


async def run_cell(
    client: Client,
    box_path: str,
    request: Json,
    on_text: dict[str, Callback[str]],
    on_result: Callback[RichResult],
) -> Execution:
    """The daemon interrupts the cell if this hangs up."""
    captures = {stream: Capture() for stream in on_text}
    results, error, room = [], None, MOST_RESULT_BYTES
    end: Json = {}
    call = Call("POST", f"{box_path}/code", {"stream": True}, json=request)
    async with await client.open(call) as reply:
        async for item in reply.lines():
            kind = item["type"]
            if kind in captures:
                captures[kind].add(item["text"].encode())
                await tell(on_text[kind], item["text"])
            elif kind == "result":
                result = build(RichResult, item)
                room -= len(json.dumps(result.data)) + BYTES_OF_A_RESULT
                if room >= 0:
                    results.append(result)
                await tell(on_result, result)
            elif kind == "error":
                error = build(CodeError, item)
            elif kind == "end":
                end = item
    return build(
        Execution,
        end | {stream: capture.text for stream, capture in captures.items()},
        results=results,
        error=error,
        truncated=room < 0 or any(capture.truncated for capture in captures.values()),
    )
