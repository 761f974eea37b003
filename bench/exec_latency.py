"""An exec of `true` in a live box over the API, beside a bare fork and exec."""

import os
import shlex
from pathlib import Path

from rig import Rig, run
from table import Row, Series


def measure(rig: Rig) -> list[Row]:
    driver = rig.scratch / "exec_driver"
    compiler = shlex.split(os.environ.get("CC", "cc"))
    source = Path(__file__).with_name("exec_driver.c")
    run([*compiler, "-O2", "-static", "-D_GNU_SOURCE", "-o", driver, source])
    with rig.home() as home:
        command = [str(driver), str(home.path / "hutch.sock"), home.hutch("create")]
        run([*command, "2"])  # to warm up
        output = run([*command, "15" if rig.quick else "150"])
    runs = [line.split() for line in output.splitlines()]
    names = {
        "bare": "fork and exec",
        "chain": "floor: through three idle processes",
        "api": "exec over the API",
    }
    bare, chain, api = (
        Series(name, [float(ms) for kind, ms in runs if kind == wanted])
        for wanted, name in names.items()
    )
    return [Row(bare), Row(chain, bare), Row(api, bare, at_most=2)]
