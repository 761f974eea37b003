"""For `hutch agent`: the scripted model of examples/, and a caller who works in a repository."""

import base64
import json
import re
import subprocess
import sys

from .projects import make_repository, sh
from .settings import DEADLINE, REPO

KEY = "made-up-key-0123456789abcdef"
PROVIDERS = ("api.anthropic.com", "api.openai.com", "chatgpt.com")


class Model:
    """examples/mock_model.py, until the end of the test."""

    def __init__(self, world, script, key=KEY, names=PROVIDERS):
        """With no names, it has no TLS."""
        stem = world.directory / f"model-{len(list(world.directory.glob('model-*')))}"
        self.log = stem.with_suffix(".log")
        self.log.touch()
        stem.write_text(json.dumps(script))
        argv = [sys.executable, REPO / "examples/mock_model.py", stem, "--key", key]
        if names:
            certificate, private = world.authority.issue(*names)
            argv += ["--cert", certificate, "--cert-key", private]
        process = subprocess.Popen([*argv, "--log", self.log], stdout=subprocess.PIPE, text=True)
        world.cleanup.callback(process.communicate, timeout=DEADLINE)
        world.cleanup.callback(process.terminate)
        self.url = process.stdout.readline().strip()
        self.address = self.url.partition("//")[2]

    def pin(self, host):
        """Leads the host here. It opens no path that the agent's own rules do not."""
        return ["--allow", f'{{host: {host}, port: 443, paths: [/unused], to: "{self.address}"}}']

    def requests(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def turns(self):
        """The requests for the model, as opposed to those for settings."""
        return [request for request in self.requests() if request["method"] == "POST"]


def enter_repository(hutch, name="app"):
    """The CLI runs there from now on."""
    repository = make_repository(hutch, name, {"notes.txt": "teh plan\n", "src/keep": ""})
    sh(hutch, "git config --global user.name 'Test Author'")
    sh(hutch, "git config --global user.email author@example.org")
    hutch.wrapper = ["env", "-C", str(repository)]
    return repository


def box_to_apply(text):
    return re.search(r"`hutch apply (\w+)`", text)[1]


def jwt(**claims):
    body = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return f"eyJhbGciOiJub25lIn0.{body}.made-up-signature"
