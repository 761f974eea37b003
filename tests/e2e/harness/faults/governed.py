"""Actors that write to the drive, spend, and take rights away."""

import hashlib
import json
import shlex
from typing import Any

import pytest

from .. import models
from ..box import Box
from ..grants import reaches, rules_of
from ..settings import settles, until
from .actor import Actor, Unanswered

CENT = 0.01
AGAIN_AND_AGAIN = "while :; do {}; sleep 0.05; done"


class Drive(Actor):
    """Versions from the owner, and from a box through the door."""

    def prepare(self) -> None:
        policy = "version: 1\nprofiles:\n  writer: {drive: {write: ['**']}}\n"
        self.box = self.hutch.create(
            "--disk", "64m", "--policy", self.hutch.plant("d.yaml", policy)
        )
        self.versions: dict[int, str] = {}  # their digests
        self.checked = 0

    def act(self) -> None:
        text = self.new_name()
        if self.random.randrange(2):
            data = text.encode() * self.random.choice([1, 20_000])
            entry = self.ask("PUT", "/v1/drive/file", data)
        else:
            data = text.encode()
            put = f"curl -fsS -XPUT -d {text} hutch.internal/drive/file"
            entry = json.loads(self.succeed(self.box, put, otherwise="door"))
        assert entry["version"] not in self.versions
        self.versions[entry["version"]] = hashlib.sha256(data).hexdigest()
        self.events[entry["by"]["box"] or "", "drive.written"] += 1

    def check(self) -> None:
        history = self.api.items("/v1/drive", history="file", limit=1000)
        stored = {entry["version"]: entry["sha256"] for entry in history}
        assert list(stored) == list(range(1, len(stored) + 1))
        assert self.versions.items() <= stored.items()
        for version in list(stored)[self.checked :]:
            data = self.api.get("/v1/drive/file", version=version)
            assert hashlib.sha256(data).hexdigest() == stored[version]
        self.checked = len(stored)

        def has_no_strays() -> bool:
            versions = self.api.items("/v1/drive", history="file", after=self.checked, limit=1000)
            return len(list(self.hutch.home.glob("state/drive/*"))) == self.checked + len(versions)

        until("only versions have files", has_no_strays)


class Spend(Actor):
    """A call reserves two cents and costs one. The cap is raised only once it has been met."""

    def prepare(self) -> None:
        self.mock = self.world.http("llm.test", models.answer)
        self.cents = 6  # the highest cap that was asked for
        self.box = self.create(allow=[self.mock.pin], budget={"usd": self.cents * CENT})
        self.tries = self.refusals = 0

    def act(self) -> None:
        self.tries += 1
        call = models.curl(f"{self.mock.url}/v1/messages", models.asking(max_tokens=200))
        result = self.ask("POST", f"{self.box.url}/exec", {"command": shlex.join(call)})
        if models.status_of(result) == 402:
            self.refusals += 1
            self.cents += 5
            self.ask("POST", "/v1/budget", {"usd": self.cents * CENT}, box=self.box.id)
        elif (result["exit_code"], models.status_of(result)) != (0, 200):
            raise Unanswered("door", result)

    def check_shut(self) -> None:
        assert len(self.mock.requests) <= self.cents

    def check(self) -> None:
        def books() -> Any:
            sent, usd = len(self.mock.requests), models.budget(self.box)["usd"]
            calls = self.api.items("/v1/events", box=self.box.id, type="model.called", limit=1000)
            is_still = not usd["reserved"] and usd == models.budget(self.box)["usd"]
            return is_still and (sent, usd, [event["data"] for event in calls])

        sent, usd, calls = until("every reservation is settled", books)
        assert sent <= len(calls) <= self.tries - self.refusals
        assert sent <= round(usd["used"] / CENT) <= round(usd["limit"] / CENT)
        assert usd["used"] == pytest.approx(sum(call["usd"] for call in calls))


class Grants(Actor):
    """Its box keeps trying one host that it has lost for good, and one that comes and goes."""

    def prepare(self) -> None:
        self.lost, self.site = self.world.http("lost.test"), self.world.http("site.test")
        self.box = self.create(allow=[self.lost.pin])
        assert reaches(self.box, self.lost)
        self.ask("POST", f"{self.box.url}/revoke", {"allow": [self.lost.pin]})
        self.box.start(["bash", "-c", AGAIN_AND_AGAIN.format(": 2>&- >/dev/tcp/lost.test/80")])
        self.is_allowed: bool | None = False  # None while in doubt

    def act(self) -> None:
        if self.is_allowed is None:
            self.is_allowed = bool(self.ask("GET", self.box.url)["network"]["allow"])
        wanted, self.is_allowed = not self.is_allowed, None
        verb = "allow" if wanted else "revoke"
        self.ask("POST", f"{self.box.url}/{verb}", {"allow": [self.site.pin]})
        self.is_allowed = wanted
        self.events[self.box.id, "policy.changed"] += 1
        result = self.run(self.box, f"curl -fsS {self.site.url}")
        assert wanted or result["exit_code"] != 0, result
        if wanted and result["exit_code"] != 0:
            raise Unanswered("door", result)

    def check_shut(self) -> None:
        assert self.lost.connections == 1

    def check(self) -> None:
        is_listed = bool(rules_of(self.box))
        assert self.is_allowed in (None, is_listed)
        assert (self.box.exec(f"curl -fsS {self.site.url}")["exit_code"] == 0) == is_listed
        self.is_allowed = is_listed


class Stops(Actor):
    """Stops a session whose box writes to a file on the host, so that any sign of life shows."""

    def prepare(self) -> None:
        self.beats = self.hutch.plant("pulse/beats")
        self.forget()

    def forget(self) -> None:
        self.box: Box | None = None
        self.stop: Any = None  # acknowledged, and nobody has asked to lift it
        self.state = ""  # of the box under that stop
        self.is_in_doubt = False

    def begin(self) -> None:
        self.is_persistent = self.random.randrange(2)
        options = ["--session", self.session, "--mount", f"{self.beats.parent}:/mnt/pulse:rw"]
        options += ["--disk", "64m", *["--persistent"] * self.is_persistent]
        beat = AGAIN_AND_AGAIN.format("echo >>/mnt/pulse/beats")
        self.box = Box(self.api, self.cli("create", *options, "--", "bash", "-c", beat).out.strip())

    def make(self) -> None:
        request = {"session": self.session, "freeze": bool(self.random.randrange(2))}
        self.note(self.ask("POST", "/v1/stops", request))
        self.events["", "stop.made"] += 1

    def note(self, stop: Any) -> None:
        self.count, self.stop, self.state = self.beats.stat().st_size, stop, self.state_under(stop)

    def state_under(self, stop: Any) -> str:
        return "paused" if stop["freeze"] else "stopped" if self.is_persistent else "ended"

    def lift(self) -> None:
        self.check_shut()
        stop, self.stop = self.stop, None
        self.ask("DELETE", f"/v1/stops/{stop['id']}")
        self.events["", "stop.lifted"] += 1
        if self.state == "ended" or self.random.randrange(2):
            box, self.box = self.box, None
            self.remove(box)

    def act(self) -> None:
        if self.is_in_doubt:
            raise Unanswered("in_doubt", "it waits for the check")
        self.is_in_doubt = True
        try:
            (self.lift if self.stop else self.make if self.box else self.begin)()
        except Unanswered as why:
            self.is_in_doubt = why.code != "host_full"
            raise
        self.is_in_doubt = False

    def check_shut(self) -> None:
        assert not self.stop or self.beats.stat().st_size == self.count

    def check_runs_on(self) -> None:
        """A stop that is in doubt may have ended it all the same."""
        count, may_end = self.beats.stat().st_size, self.is_in_doubt and not self.is_persistent
        assert settles(
            lambda: self.beats.stat().st_size > count or (may_end and self.box.show()["reason"])
        ), str([(event["type"], event["data"]) for event in self.box.events()[1:]])

    def check(self) -> None:
        stops = self.api.items("/v1/stops")
        if self.stop or not self.is_in_doubt:
            assert [stop["id"] for stop in stops] == ([self.stop["id"]] if self.stop else [])
        if stops:
            # One that was stored but not answered must be carried out all the same.
            state = self.state_under(stops[0])
            until(f"the box is {state}", lambda: self.box.show()["state"] == state)
            request = {"session": self.session}
            assert self.api.refused("POST", "/v1/boxes", request) == (409, "stopped")
            _, code = self.api.refused("POST", f"{self.box.url}/exec", {"command": "true"})
            assert code == ("box_ended" if state == "ended" else "stopped")
            self.check_shut()
            self.stop = None
            self.api.call("DELETE", f"/v1/stops/{stops[0]['id']}")
        if self.box and not (stops and state == "ended"):
            self.check_runs_on()
        self.clear()
        self.forget()
