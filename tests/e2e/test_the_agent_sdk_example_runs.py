import json
import os
import shutil

import pytest

from harness.client_sets import client_set
from harness.settings import REPO

pytestmark = [pytest.mark.clients, pytest.mark.one_tier, pytest.mark.plain_build]


@pytest.fixture(scope="module")
def agents():
    return client_set("agents")


def test_the_sdk_streams_its_work_and_never_has_the_key(hutch, agents):
    example = shutil.copytree(REPO / "examples", hutch.work / "examples") / "agent-in-a-box"
    wanted, pinned = (
        json.loads((folder / "package.json").read_text())["dependencies"]
        for folder in (example, agents.source)
    )
    assert wanted.items() <= pinned.items()
    # The agent is held up until we have seen its first words, so those cannot have been buffered.
    script = example / "script.json"
    hold = "until [ -e /tmp/seen ]; do sleep 0.05; done; "
    script.write_text(script.read_text().replace("python3 primes.py", f"{hold}python3 primes.py"))
    env = {
        "HUTCH": str(hutch.programs / "hutch"),
        "TMPDIR": str(hutch.work),
        "NODE_MODULES": str(agents.node_modules),
    }
    demo = hutch.spawn_program([example / "run.sh"], env=env, bufsize=0)
    assert any(line.startswith(b"I will write the script.") for line in demo.stdout)
    (home,) = hutch.work.glob("hutch-demo.*/home")
    (box,) = hutch("ls", "--json", env={"HUTCH_HOME": home}).json
    hutch("exec", box["id"], "--", "touch", "/tmp/seen", env={"HUTCH_HOME": home})

    done = hutch.finish(demo)
    assert done.code == 0, done
    assert "It printed: 2 3 5 7 11" in done.out
    assert "hutch-secret-ANTHROPIC_API_KEY-placeholder" in done.out
    assert done.out.count("200 with ANTHROPIC_API_KEY") == 3
    assert os.listdir(hutch.work) == ["examples"]
