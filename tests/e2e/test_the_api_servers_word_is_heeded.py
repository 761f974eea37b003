"""hutch-cluster against a mock API server, for answers that a real one cannot be made to give."""

import base64
import contextlib
import http.server
import json
import threading
from urllib.parse import parse_qs, urlsplit

import pytest

from harness.authority import Authority
from harness.remote import manifest
from harness.settings import until

pytestmark = [pytest.mark.one_tier, pytest.mark.once]

GOING = {"deletionTimestamp": "2024-01-01T00:00:00Z", "deletionGracePeriodSeconds": 0}
LONGEST_PAUSE = "32"  # that a real one asks for, which is longer than one of our calls lasts


class Exchange(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body, retry_after=None):
        text = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        if retry_after:
            self.send_header("Retry-After", retry_after)
        self.end_headers()
        self.wfile.write(text)

    def do_GET(self):
        query = parse_qs(urlsplit(self.path).query)
        if "watch" in query:
            self.server.closing.wait()
            return
        labels = dict([query["labelSelector"][0].split("=")])
        items = [
            {"metadata": {"name": k, "labels": labels} | v} for k, v in self.server.pods.items()
        ]
        self.answer(200, {"metadata": {"resourceVersion": "1"}, "items": items})

    def do_DELETE(self):
        name = urlsplit(self.path).path.rpartition("/")[2]
        self.server.deletions.append(name)
        self.answer(*self.server.on_deletion(name))


@pytest.fixture
def server(hutch):
    authority = Authority(hutch.top)
    mock = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Exchange)
    mock.socket = authority.context("127.0.0.1").wrap_socket(mock.socket, server_side=True)
    mock.pods, mock.deletions, mock.closing = {}, [], threading.Event()
    mock.on_deletion = lambda name: (200, {})
    cluster = {
        "server": f"https://127.0.0.1:{mock.server_port}",
        "certificate-authority-data": base64.b64encode(authority.file.read_bytes()).decode(),
    }
    config = {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": cluster}],
        "users": [{"name": "a", "user": {"token": "mock"}}],
    }
    section = {
        "namespace": "boxes",
        "runtime_image": "hutch.test/hutch",
        "image": "hutch.test/box",
        "kubeconfig": str(hutch.plant("kubeconfig", json.dumps(config))),
        "canary": {"address": "127.0.0.1"},
    }
    manifest(hutch, json.dumps({"version": 1, "backend": "kubernetes", "kubernetes": section}))
    threading.Thread(target=mock.serve_forever, args=(0.05,), daemon=True).start()
    with contextlib.closing(mock.socket):
        yield mock
        mock.closing.set()
        mock.shutdown()


def test_a_deletion_that_stopped_halfway_is_finished(hutch, server):
    server.pods = {"held": GOING | {"finalizers": ["hutch.test/hold"]}, "stuck": GOING, "stray": {}}
    hutch.daemon()
    until("both are deleted", lambda: {"stuck", "stray"} <= set(server.deletions))
    hutch.stop_daemon()
    assert "held" not in server.deletions


@pytest.mark.waits
def test_a_long_retry_after_outlasts_the_call_that_got_it(hutch, server):
    server.pods = {"throttled": {}, "refused": {}}
    server.on_deletion = lambda name: (429, {}, LONGEST_PAUSE) if name == "throttled" else (400, {})
    hutch.daemon()
    until("the other is tried thrice", lambda: server.deletions.count("refused") >= 3)
    assert server.deletions.count("throttled") == 1
