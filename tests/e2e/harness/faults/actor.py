"""A client that works on through a fault, and remembers what it was told."""

import http.client
import itertools
import random
from collections import Counter
from typing import Any

from ..box import Box
from ..install import Done, Hutch
from ..world import World


class Unanswered(Exception):
    """The request was refused or cut off, so it may or may not have been carried out."""

    def __init__(self, code: str, text: object) -> None:
        super().__init__(f"{code}: {text}")
        self.code = code


class Actor:
    """`act` runs beside the others' and the fault. `check` runs alone, on a daemon that works."""

    def __init__(self, hutch: Hutch, world: World, seed: str) -> None:
        self.hutch, self.api, self.world = hutch, hutch.api, world
        self.session = type(self).__name__.lower()
        self.random = random.Random(f"{seed}/{self.session}")
        self.events: Counter[tuple[str, str]] = Counter()  # by box and type, at least
        self._numbers = itertools.count()

    def prepare(self) -> None:
        pass

    def act(self) -> None:
        raise NotImplementedError

    def check_shut(self) -> None:
        """What must hold even while there is no daemon."""

    def check(self) -> None:
        raise NotImplementedError

    def new_name(self) -> str:
        return f"{self.session}-{next(self._numbers)}"

    def ask(self, method: str, route: str, body: Any = None, **options: Any) -> Any:
        try:
            with self.api.open(method, route, body, **options) as reply:
                value = reply.body()
        except (ConnectionError, FileNotFoundError, http.client.IncompleteRead) as error:
            raise Unanswered("cut_off", f"{method} {route}: {error!r}") from None
        if reply.status >= 400:
            assert value["error"]["remedy"], value
            raise Unanswered(value["error"]["code"], f"{method} {route}: {value}")
        return value

    def cli(self, *args: Any) -> Done:
        done = self.hutch(*args, code=None)
        if done.code == 125:
            assert done.notes or done.out, "it failed without a word"
            is_full = "has room for" in done.err or "waiting for room" in done.err
            raise Unanswered("host_full" if is_full else "cli", f"{args}: {done}")
        return done

    def create(self, **request: Any) -> Box:
        request = {"session": self.session, "limits": {"disk": "64m"}} | request
        box = Box(self.api, self.ask("POST", "/v1/boxes", request)["id"])
        self.events[box.id, "box.created"] = 1
        return box

    def run(self, box: Box, command: str) -> Any:
        result = self.ask("POST", f"{box.url}/exec", {"command": command})
        assert result["reason"] == "exited", result
        self.events[box.id, "command.started"] += 1
        self.events[box.id, "command.ended"] += 1
        return result

    def succeed(self, box: Box, command: str, otherwise: str = "command") -> str:
        result = self.run(box, command)
        if result["exit_code"] != 0:
            raise Unanswered(otherwise, result)
        return result["stdout"]

    def remove(self, box: Box) -> None:
        self.ask("DELETE", box.url)
        assert not (self.hutch.home / "boxes" / box.id).exists()
        if self.events[box.id, "box.created"]:
            self.events[box.id, "box.ended"] = 1

    def listed(self) -> dict[str, Any]:
        """Its boxes, in whatever state."""
        return {x["id"]: x for x in self.api.items("/v1/boxes", session=self.session, all=True)}

    def clear(self, *kept: Box) -> None:
        """Whatever of its boxes runs, acknowledged or not, must work. Then they are removed."""
        for box_id, shown in self.listed().items():
            if box_id in [box.id for box in kept]:
                continue
            if shown["state"] == "running" and not shown["ephemeral"]:
                assert Box(self.api, box_id).ok("echo well") == "well\n"
            with self.api.open("DELETE", f"/v1/boxes/{box_id}") as reply:
                assert reply.status in (204, 404), reply.body()
