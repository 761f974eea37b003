"""The tier follows from the request, the host and the manifest, and is reported as it is."""

import json

import pytest

from harness import host
from harness.box import FOREVER, Box
from harness.forks import fork
from harness.settings import need

pytestmark = [pytest.mark.one_tier, pytest.mark.once, pytest.mark.static_guest]

RISKS = {
    "version": 1,
    "risk": {"low": "container", "medium": "gvisor", "high": "microvm"},
    "profiles": {level: {"risk": level} for level in ("low", "medium", "high")},
}


def write_manifest(hutch, manifest):
    hutch.configure("manifest.yaml", json.dumps(manifest))


def tiers_of(hutch):
    hutch.daemon()
    return {tier["name"]: tier for tier in hutch.api.items("/v1/tiers")}


def tier_given(hutch, **request):
    return hutch.api.post("/v1/boxes", request)["isolation"]


@pytest.fixture
def no_microvm(hutch):
    need("runsc")
    hutch.env["HUTCH_QEMU"] = "/nonexistent/qemu"
    hutch.daemon()


def test_a_tier_that_is_missing_is_refused_and_passed_over(hutch):
    hutch.env |= {"HUTCH_RUNSC": "/nonexistent/runsc", "HUTCH_QEMU": "/nonexistent/qemu"}
    found = tiers_of(hutch)
    assert [tier["usable"] for tier in found.values()] == [True, False, False]
    for name in "gvisor", "microvm":
        refusal = hutch.refused("create", "--isolation", name, "--emulate")
        refusal.assert_refusal(found[name]["cause"], found[name]["remedy"])
    assert hutch.boxes("--all") == hutch.box_remains() == []
    assert tier_given(hutch, isolation="strongest") == "container"


def test_risk_chooses_the_tier_and_bounds_strongest(hutch, no_microvm):
    write_manifest(hutch, RISKS)
    assert tier_given(hutch, profile="low") == "container"
    assert tier_given(hutch, profile="medium") == "gvisor"
    assert tier_given(hutch, profile="medium", isolation="strongest") == "gvisor"
    hutch.refused("create", "--profile", "medium", mentions="at least gvisor")
    strongest = ("--isolation", "strongest")
    hutch.refused("create", "--profile", "high", *strongest, mentions="at least microvm")
    assert hutch.api.refused("POST", "/v1/boxes", {"profile": "high"}) == (422, "unsupported")
    assert len(hutch.boxes("--all")) == 3


def test_files_pass_between_containers_and_gvisor_but_no_fork_is_weaker(hutch, no_microvm):
    plain = hutch.create()
    plain.ok("echo first > note")
    hutch.refused("pause", plain.id, "--to-disk", mentions="gvisor")
    hutch.refused("fork", plain.id, "--isolation", "microvm", mentions="export")
    (walled,) = fork(hutch, plain, "--isolation", "gvisor")
    assert walled.show()["enforced"]["kernel"] == "gvisor"
    walled.ok("echo second >> note")
    hutch.refused("fork", walled.id, "--isolation", "container", "--files-only", mentions="weak")
    hutch("snapshot", walled.id, "live")
    hutch.refused("rollback", plain.id, "live", mentions="--files-only")
    hutch.refused("run", "--image", "live", "true", mentions="--files-only")
    assert hutch("run", "--image", "live", "--files-only", "cat", "note").out == "first\nsecond\n"


@pytest.mark.cgroups
def test_a_snapshot_takes_no_box_past_the_ceiling(hutch, no_microvm):
    hutch("snapshot", hutch.create("--isolation", "gvisor", "--memory", "4G").id, "large")
    assert tier_given(hutch, image="large") == "gvisor"
    for ceiling in {"limits": {"memory": "3G"}}, {"limits": {"memory": "1G"}}:
        write_manifest(hutch, {"version": 1, "ceiling": ceiling})
        assert hutch.api.refused("POST", "/v1/boxes", {"image": "large"})[0] in (403, 409)
        assert tier_given(hutch, image="large", files_only=True) == "container"


@pytest.mark.full
def test_emulation_is_asked_for_reported_and_counts_for_nothing(hutch):
    options = hutch.isolation("microvm")
    need("runsc")
    if not hutch.emulated:
        assert hutch.create(*options, "--emulate").show()["emulated"] is False
        assert tier_given(hutch, isolation="strongest") == "microvm"
        mounted = hutch.create("--isolation", "strongest", "--mount", ".:/mnt")
        assert mounted.show()["isolation"] == "gvisor"
        return
    cause = tiers_of(hutch)["microvm"]["cause"]
    hutch.refused("create", "--isolation", "microvm").assert_refusal(cause, "--emulate")
    assert tier_given(hutch, isolation="strongest", emulate=True) == "gvisor"

    box = hutch.create(*options)
    snapshot = hutch("snapshot", box.id, "disk", "--files-only", "--json").json
    created = box.events("box.created")[0]["data"]
    for told in box.show(), box.show()["enforced"], box.exec("true"), created, snapshot:
        assert told["emulated"] is True
    assert "microvm (emulated)" in hutch("ls").out
    hutch.refused("create", "--image", "disk", mentions="export")
    assert tier_given(hutch, image="disk", emulate=True) == "microvm"

    write_manifest(hutch, RISKS)
    hutch("run", *options, "--profile", "low", "true")
    for level in "medium", "high":
        hutch.refused("create", *options, "--profile", level, mentions="emulated")
    write_manifest(hutch, {"version": 1, "ceiling": {"isolation": "gvisor"}})
    hutch.refused("fork", box.id, mentions="emulated")


@pytest.mark.plain_build
def test_one_daemon_runs_all_three_and_they_outlive_it(hutch):
    options = [hutch.isolation(tier) for tier in ("container", "gvisor", "microvm")]
    boxes = [hutch.create(*each) for each in options]
    waiting = "until [ -e /tmp/go ]; do sleep 0.1; done; uname -r; exit 3"
    processes = [box.start(waiting) for box in boxes]
    before = [box.show() for box in boxes]
    assert [x["enforced"]["kernel"] for x in before] == ["host", "gvisor", "own"]
    assert [x["emulated"] for x in before] == [False, False, hutch.emulated]
    assert ["pids" in x["usage_by_guest"] for x in before] == [False, True, True]
    versions = [tier["version"] for tier in tiers_of(hutch).values()]
    assert [x["enforced"]["version"] for x in before[1:]] == versions[1:]

    hutch.crash()
    hutch.daemon()
    for box, process, shown in zip(boxes, processes, before, strict=True):
        assert box.show()["enforced"] == shown["enforced"]
        box.ok("touch /tmp/go")
        result = box.result(process)
        assert (result["exit_code"], result["isolation"]) == (3, shown["isolation"])
    assert len({box.ok("cat /proc/version") for box in boxes}) == 3


@pytest.mark.sandboxes
def test_a_sandbox_that_is_killed_is_named_as_the_cause(hutch, api):
    box = Box(api, api.post("/v1/boxes", {})["id"])
    process = box.start(FOREVER)
    for each in host.descendants():
        if each.name == "qemu-system-x86" or "boot" in each.argv:
            host.kill(each.pid)
    result = box.result(process)
    assert (result["reason"], result["exit_code"]) == ("infrastructure", 125)
    assert {"gvisor": "gVisor", "microvm": "QEMU"}[hutch.tier] in result["message"]
    assert box.wait()["detail"] in result["message"]
