import os
import re

import pytest

from harness import spec
from harness.box import FOREVER
from harness.settings import GIB, MIB

pytestmark = pytest.mark.one_tier

COMMANDS = (
    *("run", "attach", "wait", "create", "exec", "ps", "kill", "shell", "logs", "cp", "ls"),
    *("inspect", "rm", "renew", "events", "doctor", "serve", "daemon"),
    *("allow", "revoke", "secret", "policy", "kernel"),
)
ACTIONS = (
    *("secret set", "secret ls", "secret rm"),
    *("policy check", "policy explain", "policy suggest", "policy schema"),
    *("kernel prepare", "kernel show"),
)
COLOUR = re.compile(rb"\x1b\[[0-9;]*m")

# What is typed, and what the message must quote.
BAD_INPUT = [
    ("frobnicate", "frobnicate"),
    ("run --memroy 1G -- true", "--memroy"),
    ("run --memory", "--memory"),
    ("run --memory lots -- true", "lots"),
    ("run --disk 2X -- true", "2X"),
    ("run --disk -1G -- true", "-1G"),
    ("run --disk 99999999999999999999G -- true", "--disk"),
    ("run --timeout soon -- true", "soon"),
    ("run --ttl 1h30x -- true", "1h30x"),
    ("run --ttl 0 -- true", "ttl"),
    ("run --cpus many -- true", "many"),
    ("run --cpus nan -- true", "cpus"),
    ("run --pids 1 -- true", "pids"),
    ("run --in missing -- true", "missing"),
    ("run --in a/same --in b/same -- true", "same"),
    ("run --mount missing:/mnt -- true", "missing"),
    ("run --mount a -- true", "--mount"),
    ("run --mount a:/mnt:rx -- true", "rx"),
    ("run --out a/same -- true", "a/same"),
    ("run --out fresh --in missing -- true", "missing"),
    ("run --name a/b -- true", "name"),
    ("run --image nonesuch -- true", "nonesuch"),
    ("run --isolation nonesuch -- true", "nonesuch"),
    ("run -e =x -- true", ""),
    ("run", ""),
    ("exec", ""),
    ("exec nobody -- true", "nobody"),
    *((f"{name} nobody", "nobody") for name in ("inspect", "rm", "ps", "logs", "wait", "attach")),
    ("rm", ""),
    ("renew nobody", "--ttl"),
    ("cp a b", ""),
    ("ls surplus", "surplus"),
    ("daemon dance", "dance"),
    ("run --allow https://a.test/x -- true", "a.test"),
    ("run --allow a.test:99999 -- true", "99999"),
    ("run --allow @pipp -- true", "@pip"),
    ("run --allow= -- true", "--allow"),
    ("run --secret KEY -- true", "NAME@HOST"),
    ("run --policy missing -- true", "missing"),
    ("run --policy a -- true", "a"),
    ("run --policy a/same --policy b/same -- true", "more than once"),
    ("run --profile nonesuch -- true", "nonesuch"),
    ("run --ca missing -- true", "missing"),
    ("allow nobody", "a rule"),
    ("allow nobody a.test", "nobody"),
    ("revoke nobody", "a rule"),
    ("revoke nobody a.test", "nobody"),
    ("secret", "set|ls|rm"),
    ("secret rm NOTHING", "NOTHING"),
    ("policy explian a.test", "hutch policy explain"),
    ("policy explain a..test", "a..test"),
    ("policy explain a.test --address soon", "soon"),
    ("policy explain a.test --path x", "--path"),
    ("policy explain a.test --box nobody", "nobody"),
    ("policy explain a.test --box nobody --allow a.test", "--allow"),
]


def test_every_command_has_help_with_an_example_and_starts_nothing(hutch):
    overview = hutch("--help").out
    for name in COMMANDS:
        assert re.search(rf"^\s+{name}\b", overview, re.MULTILINE), name
    for name in ACTIONS:
        assert name in hutch(name.split()[0], "--help").out
    for name in COMMANDS + ACTIONS:
        done = hutch(*name.split(), "--help")
        assert f"hutch {name}" in done.out.partition("Example")[2], name
        assert done.err == ""
    assert re.search(r"\d+\.\d+\.\d+", hutch("--version").out)
    assert not hutch.api.path.exists()


def test_every_command_refuses_an_unknown_flag(hutch):
    for name in COMMANDS + ACTIONS:
        hutch.refused(*name.split(), "--no-such-flag", mentions="--no-such-flag")


def test_bad_input_gets_one_message_and_leaves_nothing(hutch):
    hutch.plant("a/same")
    hutch.plant("b/same")
    for line, quoted in BAD_INPUT:
        hutch.refused(*line.split(), mentions=quoted)
    assert hutch.boxes("--all") == hutch.box_remains() == []
    assert sorted(os.listdir(hutch.work)) == ["a", "b"]


def test_a_bad_home_or_setting_gets_one_message(hutch):
    shared = hutch.plant("shared/f").parent
    shared.chmod(0o777)
    for variable, value in [
        ("HUTCH_HOME", str(shared)),
        ("HUTCH_HOME", str(shared / "f")),
        ("HUTCH_IDLE", "soon"),
        ("HUTCH_STORAGE", "floppy"),
    ]:
        hutch("run", "--", "true", env={variable: value}, code=125).assert_refusal(variable)
    hutch("run", "--", "true")


def test_a_missing_program_is_named(hutch):
    programs = hutch.private_programs()
    for name in "hutch-launcher", "hutchd", "hutch-guest":
        (programs / name).rename(programs / "away")
        hutch.refused("run", "--", "true", mentions=name)
        (programs / "away").rename(programs / name)
    hutch("run", "--", "true")


def test_sizes_and_durations_are_read_as_people_write_them(hutch):
    for size, ttl, expected in [
        ("2G", "90s", (2 * GIB, 90)),
        ("2GiB", "1h30m", (2 * GIB, 5400)),
        ("2gb", "15m", (2 * GIB, 900)),
        ("512m", "1d", (512 * MIB, 86400)),
    ]:
        limits = hutch.create("--disk", size, f"--ttl={ttl}").show()["limits"]
        assert (limits["disk"], limits["ttl"]) == expected


def test_listings_are_for_people_or_json(hutch):
    assert hutch("ls", "--json").json == []
    box = hutch.create("--name", "worker", "--", *FOREVER.split())
    for args, schema, shown in [(["ls"], "Box", "worker"), (["ps", box.id], "Process", FOREVER)]:
        (item,) = hutch(*args, "--json").json
        spec.check_schema(schema, item)
        assert shown in hutch(*args).out
    spec.check_schema("Box", hutch("inspect", box.id, "--json").json)
    spec.check_schema("Result", hutch("exec", box.id, "--json", "--", "true").json)
    assert box.id in hutch("inspect", box.id).out
    assert "box.created" in hutch("events").out


def test_colour_is_only_for_a_terminal(hutch, box):
    for args in ["ls"], ["doctor"], ["inspect", "nobody"]:
        piped = hutch(*args, code=None)
        assert "\x1b" not in piped.out + piped.err
        assert COLOUR.search(hutch.on_terminal(hutch.argv(*args)).read()), args
        assert not COLOUR.search(hutch.on_terminal(hutch.argv(*args), NO_COLOR="1").read()), args
    assert not COLOUR.search(hutch.on_terminal(hutch.argv("ls", "--json")).read())


@pytest.mark.no_spares
def test_doctor_passes_where_boxes_run_and_leaves_none(hutch):
    assert hutch("doctor").out
    checks = {check["name"]: check for check in hutch("doctor", "--json").json["checks"]}
    assert "seccomp" in checks["gate"]["detail"]
    assert checks["redirect"]["status"] in ("ok", "warn")
    assert hutch.boxes() == []
    hutch.assert_no_box_remains()


@pytest.mark.once
def test_the_daemon_prints_its_public_keys(hutch):
    (key,) = hutch("daemon", "jwks").json["keys"]
    assert key == hutch.api.get("/v1/jwks")["keys"][0]
    assert "d" not in key
