import base64
import struct

import pytest

from harness.box import output_of
from harness.settings import GIB, MIB


def numbers(last, newline="\n"):
    return "".join(f"{n}{newline}" for n in range(1, last + 1)).encode()


def test_bytes_are_not_altered(hutch, box):
    assert box.ok(["printf", r"a\n\nb\r\nc"]) == "a\n\nb\r\nc"
    every_byte = bytes(range(256))
    box.write("bytes", every_byte)
    assert hutch("exec", box.id, "--", "cat", "bytes").raw == every_byte
    result = box.api.post(f"{box.url}/exec", {"argv": ["cat", "bytes"]}, encoding="base64")
    assert base64.b64decode(result["stdout"]) == every_byte
    assert box.ok(["printf", r"a\377b"]) == "a\ufffdb"


@pytest.mark.parametrize("runs", [10, pytest.param(100, marks=pytest.mark.full)])
def test_a_terminal_keeps_its_tail_and_the_exit_comes_last(box, runs):
    expected = numbers(200000, "\r\n")
    for _ in range(runs):
        process = box.start(["seq", "200000"], tty={"rows": 24, "cols": 80})
        lines = box.api.get(f"{process}/output", follow=True, stdout=0)
        output = output_of(lines)
        assert (len(output), output == expected) == (len(expected), True)
        assert lines[-1]["result"]["exit_code"] == 0


@pytest.mark.parametrize("size", [128 * MIB, pytest.param(2 * GIB, marks=pytest.mark.full)])
def test_a_flood_gives_head_tail_and_a_count_of_the_rest(hutch, box, size):
    script = f"echo START; yes | head -c {size}; echo END; exit 3"
    for result in box.exec(script), hutch("exec", box.id, "--json", "-c", script, code=3).json:
        assert (result["exit_code"], result["truncated"]) == (3, True)
        assert (result["stdout"][:8], result["stdout"][-6:]) == ("START\ny\n", "y\nEND\n")
        assert len(result["stdout"]) == MIB
        assert result["dropped_bytes"] == size + len("START\nEND\n") - MIB


def test_a_streaming_client_gets_all_of_a_flood(hutch, box):
    client = hutch.spawn("exec", box.id, "--", "head", "-c", str(64 * MIB), "/dev/zero")
    assert len(hutch.finish(client).raw) == 64 * MIB


def test_ten_dropped_connections_lose_and_repeat_nothing(box):
    script = (
        "n=0; while read -r _; do seq $((n + 1)) $((n + 20000)); n=$((n + 20000)); done; exit 6"
    )
    process = box.start(script, stdin=True)
    received = b""
    for _ in range(10):
        box.api.post(f"{process}/stdin", b"\n")
        with box.api.open("GET", f"{process}/output", follow=True, stdout=len(received)) as reply:
            line = next(reply.lines())
        assert line["offset"] == len(received)
        received += output_of([line])
    box.api.post(f"{process}/stdin", b"", close=True)
    received += output_of(box.api.get(f"{process}/output", follow=True, stdout=len(received)))
    identical = received == numbers(200000)
    assert identical
    assert box.result(process)["exit_code"] == 6


def test_an_expired_offset_is_an_error(box):
    process = box.start(f"head -c {12 * MIB} /dev/zero; printf END")
    box.result(process)
    assert box.api.refused("GET", f"{process}/output", stdout=0) == (416, "offset_expired")
    assert output_of(box.api.get(f"{process}/output", stdout=12 * MIB)) == b"END"
    kept = box.api.get(f"{process}/output")
    assert 0 < kept[0]["offset"] <= 8 * MIB + 3
    assert kept[0]["offset"] + len(output_of(kept)) == 12 * MIB + 3


def test_a_lossless_process_waits_for_its_reader(box):
    process = box.start(f"touch begun; head -c {12 * MIB} /dev/zero", lossless=True)
    box.until("test -e begun")
    assert len(output_of(box.api.get(f"{process}/output", follow=True, stdout=0))) == 12 * MIB


def test_a_reader_that_stalls_holds_up_nobody_else(box):
    process = box.start(["yes"])
    with box.api.open("GET", f"{process}/output", follow=True) as reply:
        next(reply.lines())
        for _ in range(20):
            assert box.ok("echo free") == "free\n"
        box.api.call("DELETE", process)


def test_binary_records_carry_the_same_streams(box):
    process = box.start("printf out; printf err >&2")
    box.result(process)
    data = box.api.get(f"{process}/output", headers={"Accept": "application/vnd.hutch.output"})
    records = []
    while data:
        kind, offset, length = struct.unpack(">BQI", data[:13])
        records.append((kind, offset, data[13 : 13 + length]))
        data = data[13 + length :]
    assert sorted(records[:-1]) == [(1, 0, b"out"), (2, 0, b"err")]
    assert records[-1][0] == 3
