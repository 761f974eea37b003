import json
import shutil
import zipfile

import pytest

from harness.sdk import install
from harness.settings import REPO

pytestmark = [pytest.mark.clients, pytest.mark.one_tier, pytest.mark.plain_build]
EXAMPLE = REPO / "examples/tool-backend"


@pytest.fixture(scope="module")
def sdk(scratch):
    return install(scratch)


@pytest.fixture
def run(sdk, hutch):
    """On `host`, since building `code-interpreter` needs a registry."""
    packages = next(sdk.clients.path.glob("venv/lib/*/site-packages"))
    for name in "pypdf", "openpyxl", "et_xmlfile":
        shutil.copytree(packages / name, hutch.work / "libraries" / name)
    env = sdk.env(hutch) | {
        "PYTHON": str(sdk.clients.python),
        "HUTCH_BIN": str(hutch.programs / "hutch"),
    }
    return lambda **more: hutch.program(
        EXAMPLE / "run.sh", "--libraries", "libraries", env=env | more
    )


def test_the_agent_finds_primes_and_updates_the_workbook(hutch, run):
    done = run()
    assert done.code == 0, done.out + done.err
    results = hutch.work / "results"
    primes = [n for n in range(2, 230) if all(n % divisor for divisor in range(2, n))]
    assert (results / "primes.txt").read_text().split() == [str(n) for n in primes]
    assert "| Revenue | 5,130 | +14.0% |" in (results / "summary.md").read_text()
    with zipfile.ZipFile(results / "figures.xlsx") as workbook:
        sheet = workbook.read("xl/worksheets/sheet1.xml").decode()
    for cell in "<v>4500</v>", "<v>5130</v>", "<f>B4-C4-D4</f>":
        assert cell in sheet
    assert hutch.boxes("--all") == []


def test_the_users_own_key_stays_outside_and_idleness_is_a_failure(sdk, hutch, run):
    look = {"name": "execute", "input": {"command": "env; cat /proc/*/environ"}}
    script = {"first 50 primes": [{"calls": [look]}, {"expect": "PYTHONPATH", "text": "No."}]}
    mock = [sdk.clients.python, REPO / "examples/mock_model.py", "--key=own-key", "--log=log"]
    server = hutch.spawn_program([*mock, hutch.plant("script.json", json.dumps(script))])
    url = server.stdout.readline().decode().strip()
    done = run(ANTHROPIC_API_KEY="own-key", ANTHROPIC_BASE_URL=url)
    assert done.code == 1 and "did not write primes.txt" in done.err, done.err
    requests = [json.loads(line) for line in (hutch.work / "log").read_text().splitlines()]
    assert [request["status"] for request in requests] == [200] * 3
    assert "own-key" not in json.dumps([request["body"] for request in requests])
    assert hutch.boxes("--all") == []
