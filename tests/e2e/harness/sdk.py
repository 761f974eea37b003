"""Our Python SDK, as pip installs it, under the interpreter of tests/clients/sdk."""

import functools
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .client_sets import ClientSet, client_set
from .install import Hutch
from .settings import DEADLINE, REPO, SYSTEM_PATH


@dataclass(frozen=True)
class Sdk:
    clients: ClientSet
    installed: Path

    def env(self, hutch: Hutch) -> dict[str, str]:
        """One process does much, so this also gives it longer."""
        hutch.api.deadline = 8 * DEADLINE
        return {
            "PATH": f"{hutch.programs}:{SYSTEM_PATH}",
            "PYTHONPATH": str(self.installed),
            "LANGSMITH_TRACING": "false",
        }

    def passes(self, hutch: Hutch, *tests: str, env: dict[str, str] | None = None) -> str:
        """Runs files of tests/clients/sdk, and returns the summary. None may be skipped."""
        done = hutch.program(
            self.clients.python,
            *("-m", "pytest", "-q", "--basetemp", hutch.top / "pytest"),
            *(word if word[0] == "-" else self.clients.source / word for word in tests),
            env=self.env(hutch) | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | (env or {}),
        )
        assert done.code == 0, done.out + done.err
        summary = done.out.splitlines()[-1]
        assert "passed" in summary and "skipped" not in summary, done.out
        return summary


@functools.cache
def install(scratch: Path) -> Sdk:
    sdk = Sdk(client_set("sdk"), scratch / "sdk")
    pip = ["/usr/bin/python3", "-m", "pip", "--python", sdk.clients.python, "install", "--quiet"]
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, *offline, "--target", sdk.installed, REPO / "sdk/python"], check=True)
    return sdk
