"""Other people's SDKs and programs, at the versions that tests/clients pins."""

import functools
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .settings import REPO, unavailable


@dataclass(frozen=True)
class ClientSet:
    source: Path  # its folder in tests/clients
    path: Path

    @property
    def python(self) -> Path:
        return self.path / "venv/bin/python"

    @property
    def node_modules(self) -> Path:
        return self.path / "node_modules"


@functools.cache
def client_set(name: str) -> ClientSet:
    """Installs it on first use. Only whoever runs pytest can read it."""
    done = subprocess.run([REPO / "scripts/clients", name], capture_output=True, text=True)
    if done.returncode:
        unavailable(f"could not install tests/clients/{name}: {done.stderr[-2000:]}")
    return ClientSet(REPO / "tests/clients" / name, Path(done.stdout.strip()))
