"""`hutch outcome` and `hutch cost`."""

import contextlib
import csv
import io
import re
import sqlite3
from datetime import datetime, timedelta, timezone

import pytest

from harness import formats, host, remote
from harness.box import Box

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

A_DOLLAR_A_SECOND = remote.ON_HOST + "  careful: {image: host}\ncost: {box_hour: 3600}\n"


def total(hutch, *options):
    return hutch("cost", "--json", *options).json["total"]


def counts(row):
    return [row[key] for key in ("boxes", "successes", "failures", "infrastructure", "unrated")]


def moments(box, *types):
    times = {event["type"]: datetime.fromisoformat(event["time"]) for event in box.events()}
    return [times[kind].timestamp() for kind in types]


@contextlib.contextmanager
def state_of(hutch):
    hutch.stop_daemon()
    with (
        hutch.identity.acting(),
        contextlib.closing(sqlite3.connect(hutch.home / "state/state.db")) as database,
        database,
    ):
        yield database


def test_every_box_and_fork_counts_and_stays_counted(hutch, api):
    remote.manifest(hutch, A_DOLLAR_A_SECOND)
    first = hutch.create("--workflow", "triage", "--name", "first")
    forks = [Box(api, each) for each in hutch("fork", first.id, "-n", "3").out.split()]
    careful = hutch.create("--workflow", "triage", "--profile", "careful")
    hutch("outcome", "first", "failure", "--score", "9")
    hutch("rm", *(box.id for box in [first, *forks, careful]))
    recorded = hutch("outcome", "first", "success", "--score", "1", "--json").json
    assert recorded == {"box": first.id, "outcome": "success", "score": 1}
    assert first.events("outcome.recorded")[-1]["data"] == {"outcome": "success", "score": 1}
    hutch("outcome", forks[0].id, "failure", "--score", "-0.5")
    hutch("outcome", forks[1].id, "infrastructure", "--score", "100")

    report = hutch("cost", "--json").json
    unrated, row = report["rows"]
    assert (row["workflow"], row["profile"], counts(row)) == ("triage", "default", [4, 1, 1, 1, 1])
    assert (row["success_rate"], row["mean_score"]) == (0.5, 0.25)
    lives = [moments(box, "box.created", "box.ended") for box in [first, *forks]]
    assert row["box_seconds"] == pytest.approx(sum(end - start for start, end in lives), abs=0.2)
    assert row["box_usd"] == pytest.approx(row["box_seconds"])
    assert row["usd_per_success"] == row["total_usd"] == row["box_usd"]
    assert 0 < row["infrastructure_usd"] < row["total_usd"]
    assert (unrated["profile"], counts(unrated)) == ("careful", [1, 0, 0, 0, 1])
    assert unrated["usd_per_success"] is unrated["success_rate"] is None
    assert report["total"]["usd_per_success"] == pytest.approx(row["box_usd"] + unrated["box_usd"])

    table = hutch("cost")
    dollars = f"${row['total_usd']:.4f}"
    line = ["triage", "default", "4", "1/1/1", "$0.0000", "$0.0000", dollars, dollars, dollars]
    assert table.out.splitlines()[2].split() == line
    assert "for infrastructure failures" in table.err

    with state_of(hutch) as database:
        assert database.execute("SELECT count(*) FROM boxes").fetchone() == (0,)
        database.execute("DELETE FROM events WHERE seq < (SELECT max(seq) FROM events)")
    assert hutch("cost", "--json").json == report
    hutch("outcome", careful.id, "success")
    assert total(hutch)["successes"] == 2


@pytest.mark.no_spares
def test_only_time_spent_running_is_charged(hutch, api):
    box = hutch.create("--workflow", "resting")
    assert total(hutch)["box_seconds"] < total(hutch)["box_seconds"]
    hutch("pause", box.id)
    paused = total(hutch)["box_seconds"]
    hutch.crash()
    assert total(hutch)["box_seconds"] == paused
    hutch("resume", box.id)
    assert total(hutch)["box_seconds"] > paused
    assert total(hutch)["total_usd"] == 0
    assert "box time has no price" in hutch("cost").err
    hutch("rm", box.id)

    hutch.create("--workflow", "unwatched", "--ttl", "1s")
    (guest,) = hutch.guests()
    hutch.stop_daemon()
    assert host.has_ended(guest)  # a second after its deadline
    hutch("wait", *hutch.boxes("--all"), code=None)
    assert total(hutch, "--workflow", "unwatched")["box_seconds"] <= 1


def test_a_box_that_the_host_lost_is_an_infrastructure_failure(hutch):
    box = hutch.create()
    host.kill(*hutch.guests())
    assert box.wait()["reason"] == "infrastructure"
    assert counts(total(hutch)) == [1, 0, 0, 1, 0]
    hutch("outcome", box.id, "success")
    assert counts(total(hutch)) == [1, 1, 0, 0, 0]


def test_a_box_from_before_the_ledger_joins_it(hutch):
    box = hutch.create()
    formats.turn_back(hutch, 4)
    hutch("outcome", box.id, "success")
    assert counts(total(hutch)) == [1, 1, 0, 0, 0]
    assert total(hutch)["box_seconds"] > 0


def test_a_long_ledger_is_summed_whole_and_selected_by_time(hutch, api):
    hutch.daemon()
    new_year = datetime(2020, 1, 1, tzinfo=timezone.utc)
    with state_of(hutch) as database:
        database.executemany(
            "INSERT INTO ledger (box, principal, session, workflow, profile, family, created_at,"
            " run_ms, model, outcome) VALUES (?, 'p', '', ?, 'default', '', ?, 0, 1e7, 'success')",
            [
                (i, f"w{i % 7}", (new_year + timedelta(hours=i)).timestamp() * 1000)
                for i in range(4500)
            ],
        )
    report = hutch("cost", "--json").json
    assert [row["workflow"] for row in report["rows"]] == [f"w{i}" for i in range(7)]
    assert (report["total"]["model_usd"], report["total"]["usd_per_success"]) == (45, 0.01)
    assert total(hutch, "--until", "2020-01-02")["boxes"] == 24
    assert total(hutch, "--until", "2020-01-01T05:00:00.001+02:00")["boxes"] == 4
    assert total(hutch, "--since", "2020-01-01T01:00:00Z", "--until", "1h")["boxes"] == 4499
    assert total(hutch, "--since", "1h")["boxes"] == 0
    assert api.get("/v1/cost", profile="other")["rows"] == []
    for bad in "yesterday", "2020-01-01T01:00:00", "2020-13-01":
        hutch.refused("cost", "--since", bad, mentions="since")


def test_no_workflow_becomes_a_formula_in_the_csv(hutch):
    hostile = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "a;=1", '",=1', "\uff1d1"]
    for workflow in [*hostile, 'plain, "quoted"-é']:
        hutch("run", f"--workflow={workflow}", "--", "true")
    text = hutch("cost", "--csv").out
    rows = list(csv.DictReader(io.StringIO(text)))
    assert len(rows) == len(hostile) + 1
    assert {'plain, "quoted"-é', "'=1+1"} < {row["workflow"] for row in rows}
    assert {(row["boxes"], row["usd_per_success"]) for row in rows} == {("1", "")}
    for cell in re.split(r"[,;\t\r\n]", text):
        assert not cell.lstrip('" ').startswith(("=", "+", "-", "@", "\uff1d")), cell


def test_a_key_rates_and_sees_only_its_own(hutch, api):
    remote.manifest(hutch)
    alice = remote.remote(hutch, "--principal", "alice")
    bob = remote.remote(hutch, "--principal", "bob")
    hers, his = (each.create(workflow="same", name="work") for each in (alice, bob))
    success = {"outcome": "success"}
    assert bob.refused("PUT", f"{hers.url}/outcome", success) == (404, "no_such_box")
    alice.call("DELETE", hers.url)
    assert bob.refused("PUT", f"{hers.url}/outcome", success) == (404, "no_such_box")
    assert alice.call("PUT", "/v1/boxes/work/outcome", success)["box"] == hers.id
    api.call("PUT", f"{his.url}/outcome", {"outcome": "failure"})

    assert counts(bob.get("/v1/cost")["total"]) == [1, 0, 1, 0, 0]
    assert counts(alice.get("/v1/cost", principal="alice")["total"]) == [1, 1, 0, 0, 0]
    assert bob.refused("GET", "/v1/cost", principal="alice") == (403, "forbidden")
    assert total(hutch, "--principal", "alice")["boxes"] == 1
    titles = [line.split()[0] for line in hutch("cost").out.splitlines()]
    assert titles == ["WORKFLOW", "alice/same", "bob/same", "(all)"]


def test_an_outcome_that_makes_no_sense_is_refused(hutch, api, box):
    hutch.refused("outcome", box.id, "fine", mentions="success, failure or infrastructure")
    hutch.refused("outcome", "nobody", "success", mentions="nobody")
    for score in "high", "nan", "1e999", "1e10":
        hutch.refused("outcome", box.id, "success", "--score", score, mentions="number")
    for body in {}, {"outcome": "success failure"}, {"outcome": "success", "score": "1"}:
        assert api.refused("PUT", f"{box.url}/outcome", body)[0] == 400
    assert "together" in hutch("cost", "--json", "--csv", code=125).err
    assert counts(total(hutch)) == [1, 0, 0, 0, 1]
