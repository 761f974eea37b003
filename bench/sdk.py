"""The Python SDK beside the raw API. sdk_driver.py does the calls, where the SDK is installed."""

import json
import sys
from pathlib import Path

from rig import PATH, REPO, BenchError, Rig, run
from table import Row, Series

CROWD = 100


def install(rig: Rig) -> Path:
    """As a user would, with the versions that the tests have. Returns the interpreter."""
    python = rig.scratch / "sdk/bin/python"
    run([sys.executable, "-m", "venv", python.parents[1]])
    pins = ["--constraint", str(REPO / "tests/clients/sdk/requirements.txt")]
    run([python, "-m", "pip", "install", "--quiet", "--no-cache-dir", *pins, REPO / "sdk/python"])
    return python


def measure(rig: Rig) -> list[Row]:
    python = install(rig)
    rounds, crowds = (15, 1) if rig.quick else (200, 5)
    with rig.home() as home:
        driver = [python, "-B", REPO / "bench/sdk_driver.py", *map(str, (rounds, crowds, CROWD))]
        env = home.env | {"PATH": f"{rig.build}:{PATH}"}
        samples = json.loads(run([str(word) for word in driver], env))
        if left := home.get("/v1/daemon")["boxes"]:
            raise BenchError(f"the SDK left {left} boxes behind")
    raw = Series("raw API", samples["raw"])
    return [
        Row(raw, notes="create, exec and kill"),
        Row(Series("Sandbox", samples["blocking"]), raw, at_most=2),
        Row(Series("AsyncSandbox", samples["asyncio"]), raw, at_most=2),
        Row(Series(f"{CROWD} async boxes at once", samples["crowd"]), notes="no errors"),
    ]
