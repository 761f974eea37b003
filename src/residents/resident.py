"""The box's end of src/daemon/core/resident/resident.h."""

import asyncio
import json
import os
import re
import sys
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

Json = dict[str, Any]
Answerer = Callable[[Json], Awaitable[Json]]

CRASHED = 70
LONGEST_QUESTION = 8 * 1024 * 1024
LONGEST_COMPLAINT = 300
SURROGATE = re.compile("[\ud800-\udfff]")


class RefusalError(Exception):
    """`code` is one that the daemon knows: see answer.c in its browser/ and desktop/."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def leave(status: int, complaint: str = "") -> NoReturn:
    """At once: whatever is still being waited for may never come."""
    if complaint:
        print("\n" + " ".join(complaint.split())[:LONGEST_COMPLAINT], file=sys.stderr, flush=True)
    os._exit(status)


class Line:
    """Takes stdin and stdout for itself, so make it before any child is started."""

    def __init__(self) -> None:
        self._questions = os.fdopen(os.dup(0), "rb")
        self._answers = os.fdopen(os.dup(1), "wb")
        self._tasks: dict[str, asyncio.Task[None]] = {}
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    async def serve(self, answerer: Answerer) -> NoReturn:
        """Answers side by side. A withdrawn question is cancelled; an answer with `last` ends."""
        reader = asyncio.StreamReader(LONGEST_QUESTION)
        await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), self._questions
        )
        while line := await reader.readline():
            name, _, text = line.decode(errors="replace").strip().partition(" ")
            if text:
                self._tasks[name] = asyncio.create_task(self._answer(name, text, answerer))
            elif task := self._tasks.pop(name, None):
                task.cancel()
        leave(CRASHED)

    async def _answer(self, name: str, text: str, answerer: Answerer) -> None:
        try:
            answer = await answerer(json.loads(text))
            written = json.dumps(answer, ensure_ascii=False, allow_nan=False)
        except Exception as error:
            answer = {"error": {"code": "failed", "message": f"{type(error).__name__}: {error}"}}
            written = json.dumps(answer, ensure_ascii=False)
        finally:
            self._tasks.pop(name, None)
        whole = SURROGATE.sub("\ufffd", written)
        self._answers.write(f"\n{name} {whole}\n".encode())
        self._answers.flush()
        if answer.get("last"):
            leave(0)
