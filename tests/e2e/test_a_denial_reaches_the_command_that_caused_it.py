import pytest

from harness.box import FOREVER

# Each waits for the other before and after, so that both run for all of the denials.
IN_COMPANY = """
touch {me}.ready; until [ -e {other}.ready ]; do sleep 0.01; done
curl -s {me}.test; curl -s {me}.test; curl -s allowed.test:{port}; curl -s allowed.test
touch {me}.done; until [ -e {other}.done ]; do sleep 0.01; done
"""


def denied(result):
    return [(each["host"], each["port"]) for each in result["denied"]]


@pytest.mark.smoke
def test_commands_that_run_together_get_only_their_own(hutch, world):
    box = hutch.create("--allow", world.http("allowed.test").pin)
    first = box.start(IN_COMPANY.format(me="a", other="b", port=81))
    second = box.exec(IN_COMPANY.format(me="b", other="a", port=82), shell="main")
    for result, host, port in (box.result(first), "a.test", 81), (second, "b.test", 82):
        assert denied(result) == [(host, None)] + [("allowed.test", port)] * hutch.redirects
    assert second["stdout"] == "hello from allowed.test"


@pytest.mark.once
def test_leftovers_do_not_speak_for_a_command_and_haste_hides_nothing(hutch, world):
    box = hutch.create("--allow", world.http("allowed.test").pin)
    for port in range(81, 91):
        hasty = box.exec(f": </dev/tcp/allowed.test/{port}")
        assert denied(hasty) == [("allowed.test", port)] * hutch.redirects
    many = box.exec("getent hosts {1..40}.test")
    assert denied(many) == [(f"{i}.test", None) for i in range(1, 33)]

    box.ok("mkfifo go done; (cat go; curl -s leftover.test; echo >done) &>/dev/null &")
    assert denied(box.exec("echo >go; cat done; curl -s own.test")) == [("own.test", None)]


@pytest.mark.as_root
def test_a_denial_under_sudo_is_the_callers(hutch):
    box = hutch.create("--root")
    neighbour = box.start(FOREVER.split())
    result = box.exec("sudo curl -s root.test; sudo -u nobody curl -s nobody.test")
    assert denied(result) == [("root.test", None), ("nobody.test", None)]
    # The guest needs CAP_SYS_PTRACE to tell that, and must keep it to itself.
    held = box.ok("sudo grep -E '^Cap(Prm|Bnd)' /proc/self/status").split()[1::2]
    assert [int(mask, 16) >> 19 & 1 for mask in held] == [0, 0]
    box.ok(["pkill", "-xf", FOREVER])
    assert denied(box.result(neighbour)) == []
