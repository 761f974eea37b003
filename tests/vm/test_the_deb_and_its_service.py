"""The .deb on a machine with systemd and cgroup v2. conftest.py keeps it for `make test-full`."""

import base64
import os
import subprocess

import pytest

import machine

# Each line must succeed.
JOB = b"""
set -ex
trap 'journalctl --no-pager --identifier=hutch; systemctl --no-pager status hutch' ERR
daemon() { hutch daemon status --json | grep -oP '"launcher_pid": \\K[0-9]+'; }
service() { systemctl show --value --property=MainPID hutch; }
holds() { test "$(daemon)" = "$(service)"; hutch exec work -- pgrep -x sleep; }

dpkg --install /tmp/hutch.deb
test "$(systemctl is-enabled hutch)" = disabled
test "$(login-as tester "/usr/bin/hutch run -- python3 -c 'print(6 * 7)'")" = 42
hutch create --name work --memory 256M -- sleep 86400

echo 'HUTCH_OPTIONS=--listen 7070' >/etc/default/hutch
systemctl enable --now hutch
holds
test "$(curl -s -o /dev/null -w '%{http_code}' http://127.0.0.1:7070/v1/boxes)" = 401
hutch create --name second --memory 256M --json | grep '"memory": *"cgroup"'

for event in 'systemctl restart hutch' 'dpkg --install /tmp/hutch.deb' crash; do
    before=$(service)
    if [ "$event" = crash ]; then
        kill -KILL "$before"
        until [ "$(service)" != "$before" ] && systemctl is-active hutch; do sleep 1; done
    else
        $event
    fi
    test "$(service)" != "$before"
    holds
    hutch exec second -- true
    hutch run --memory 64M -- true
done
journalctl --identifier=hutch | grep serving

echo 'HUTCH_OPTIONS=--no-such-option' >/etc/default/hutch
if systemctl restart hutch; then false; fi
rm /etc/default/hutch
systemctl reset-failed hutch
systemctl restart hutch
holds

hutch rm work second
dpkg --purge hutch
test -z "$(pgrep -u 1879048192; find /etc/systemd -name 'hutch*')"
test -f /var/lib/hutch/state/state.db
"""


def test_the_service_keeps_boxes_through_restarts_upgrades_and_crashes(tmp_path):
    if reason := machine.obstacle():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    subprocess.run([machine.REPO / "packaging/deb", machine.BUILD, tmp_path], check=True)
    (package,) = tmp_path.glob("*.deb")
    delivery = b"base64 -d >/tmp/hutch.deb <<END\n%bEND\n"
    job = delivery % base64.encodebytes(package.read_bytes()) + JOB
    assert machine.run(job, tmp_path / "results", timeout=900) == 0
