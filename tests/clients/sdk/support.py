import contextlib
import json
import os
import signal
import socket
import subprocess
import threading

import pytest

MIB = 1 << 20


@contextlib.contextmanager
def refused(kind, code, mentions=""):
    with pytest.raises(kind) as caught:
        yield caught
    error = caught.value
    assert error.code == code, error
    assert error.message and error.remedy and error.remedy in str(error)
    assert mentions in str(error)


def cli(*words):
    """As the owner."""
    env = {name: value for name, value in os.environ.items() if name != "HUTCH_URL"}
    done = subprocess.run(["hutch", *words], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def crash_daemon():
    os.kill(json.loads(cli("daemon", "status", "--json"))["pid"], signal.SIGKILL)


def until_started(box, text):
    for event in box.events(type="command.started", follow=True):
        if text in event.data["command"]:
            return


@contextlib.contextmanager
def server(serve):
    """Calls serve(socket) for each connection to the loopback port that it gives."""

    def run(client):
        with client, contextlib.suppress(OSError):
            serve(client)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=run, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def relay(client, port, cuts=lambda chunk: False):
    """To a loopback port, until cuts() says so of a piece of the answers."""

    def upwards():
        with contextlib.suppress(OSError):
            while chunk := client.recv(65536):
                far.sendall(chunk)
            far.shutdown(socket.SHUT_RDWR)

    with socket.create_connection(("127.0.0.1", port)) as far:
        threading.Thread(target=upwards, daemon=True).start()
        while (chunk := far.recv(65536)) and not cuts(chunk):
            client.sendall(chunk)
        client.shutdown(socket.SHUT_RDWR)
