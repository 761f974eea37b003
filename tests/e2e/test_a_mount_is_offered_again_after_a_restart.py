"""An offer lasts only as long as the launcher that took it."""

import contextlib
import os
from pathlib import Path

import pytest

from harness import host
from harness.box import Box
from harness.settings import until

pytestmark = pytest.mark.one_tier


def awaits_the_launcher(pid):
    """Its first socket is to the daemon."""
    try:
        links = [os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()]
    except OSError:
        return False
    is_asleep = host.status(pid)["State"].startswith("S")
    return is_asleep and sum(link.startswith("socket:") for link in links) == 2


def test_a_restart_between_the_offer_and_the_request_goes_unnoticed(hutch):
    source = hutch.plant("shared/note", "from the host").parent
    launcher = hutch.daemon()["launcher_pid"]
    with contextlib.ExitStack() as client_stopped:
        with host.stopped(launcher):
            client = hutch.spawn("create", "--name", "late", "--mount", f"{source}:/data")
            until("it has made its offer", lambda: awaits_the_launcher(client.pid))
            client_stopped.enter_context(host.stopped(client.pid))
        hutch("run", "--mount", f"{source}:/data", "--", "true")  # so that offer has been answered
        hutch.stop_daemon()
    done = hutch.finish(client)
    assert done.code == 0, done.err
    assert Box(hutch.api, done.out.strip()).ok("cat /data/note") == "from the host"
    assert hutch.boxes() == [done.out.strip()]
