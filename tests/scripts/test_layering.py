"""The layering check refuses each kind of upward or sideways include, and allows its twin."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/layering.py"


def check(src, files):
    for name, text in files.items():
        (src / name).parent.mkdir(parents=True, exist_ok=True)
        (src / name).write_text(text)
    return subprocess.run([sys.executable, SCRIPT, src], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("file", "allowed", "refused"),
    [
        ("cli/a.c", "json/json.h", "daemon/core/box.h"),
        ("guest/a.c", "tree/pack.h", "launcher/keeper.h"),
        ("base/a.c", "base/buf.h", "wire/msg.h"),
        ("wire/a.c", "base/buf.h", "tree/pack.h"),
        ("tree/a.c", "wire/tar.h", "json/json.h"),
        ("json/a.c", "wire/msg.h", "cli/client.h"),
        ("launcher/a.c", "wire/launcher.h", "wire/http.h"),
        ("launcher/a.c", "wire/launcher.h", "wire/url.h"),
        ("launcher/a.c", "wire/launcher.h", "wire/tar.h"),
        ("launcher/a.c", "base/fd.h", "tree/pack.h"),
        ("launcher/a.c", "base/fd.h", "json/json.h"),
        ("wire/a.c", "base/err.h", "base/fd.h"),
        ("wire/a.c", "base/err.h", "base/packet.h"),
        ("wire/a.c", "base/err.h", "base/dir.h"),
        ("daemon/api/native/a.c", "daemon/core/box.h", "daemon/options.h"),
        ("daemon/core/a.c", "daemon/store/store.h", "daemon/api/server.h"),
        ("daemon/tier/a.c", "wire/launcher.h", "daemon/store/store.h"),
        ("daemon/store/a.c", "loop/timer.h", "daemon/tier/tier.h"),
        ("loop/a.c", "base/fd.h", "daemon/core/box.h"),
        ("gate/http/a.c", "policy/decide.h", "daemon/store/store.h"),
        ("policy/a.c", "wire/host.h", "base/fd.h"),
        ("launcher/a.c", "wire/gate.h", "policy/decide.h"),
    ],
)
def test_includes_point_down(tmp_path, file, allowed, refused):
    headers = {allowed: "", refused: ""}
    assert check(tmp_path, {**headers, file: f'#include "{allowed}"\n'}).returncode == 0
    result = check(tmp_path, {file: f'#include "{allowed}"\n#include "{refused}"\n'})
    assert result.returncode == 1
    assert result.stdout.startswith(f"{tmp_path / file}:2: includes {refused}, but ")


@pytest.mark.parametrize("line", ['#include "../cli/a.h"', "# include <cli/a.h>"])
def test_spelling_does_not_hide_an_include(tmp_path, line):
    assert "includes cli/a.h" in check(tmp_path, {"cli/a.h": "", "base/a.c": line}).stdout


def test_wire_includes_no_system_calls(tmp_path):
    assert check(tmp_path, {"wire/a.c": "#include <string.h>"}).returncode == 0
    assert "wire does no I/O" in check(tmp_path, {"wire/a.c": "#include <unistd.h>"}).stdout


def test_a_header_cannot_carry_another_across(tmp_path):
    files = {
        "wire/http.h": "",
        "wire/guest.h": '#include "wire/http.h"',
        "launcher/a.c": '#include "wire/guest.h"',
    }
    assert "wire/guest.h brings in wire/http.h" in check(tmp_path, files).stdout


@pytest.mark.parametrize("file", ["extra/a.c", "daemon/extra/a.c"])
def test_a_new_folder_needs_a_layer(tmp_path, file):
    assert "has no layer" in check(tmp_path, {file: ""}).stdout


def test_an_empty_tree_does_not_pass(tmp_path):
    assert check(tmp_path, {}).returncode == 1
