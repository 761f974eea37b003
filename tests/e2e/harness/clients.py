"""Clients that Debian does not have, fetched once by the caller's own package manager."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .settings import unavailable

UV = "uv==0.8.22"
SETTING_PREFIXES = ("PIP_", "NPM_CONFIG_", "XDG_CONFIG_", "SSL_CERT_")
SETTING_SUFFIXES = ("_PROXY", "_CA_BUNDLE", "_CA_CERTS", "NETRC")


def callers_settings() -> dict[str, str]:
    """What the package managers of whoever runs the tests go by."""
    return {
        name: value
        for name, value in os.environ.items()
        if name == "HOME"
        or name.upper().startswith(SETTING_PREFIXES)
        or name.upper().endswith(SETTING_SUFFIXES)
    }


def uv_program(scratch: Path) -> Path:
    """A copy that every identity can read."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hutch-test"
    kept, copy = cache / UV.replace("==", "-"), scratch / "uv"
    if not kept.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as venv:
            subprocess.run([sys.executable, "-m", "venv", venv], check=True)
            if subprocess.run([f"{venv}/bin/pip", "install", "-q", UV], check=False).returncode:
                unavailable(f"pip could not install {UV}")
            Path(venv, "bin/uv").replace(kept)
    if not copy.exists():
        shutil.copy(kept, copy)
    return copy
