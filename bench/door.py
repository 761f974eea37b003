"""Traffic through the door, beside a direct connection and beside mitmproxy."""

import re
from dataclasses import replace

import upstream
from rig import BenchError, Command, Home, Rig, read_kib, run
from table import Row, Series
from transfer import GIB, MIB, size_name
from upstream import HOST, TOKEN, Https

DRAIN = """
import socket, sys, time
start, total, room = time.perf_counter(), 0, bytearray(1 << 20)
with socket.create_connection((sys.argv[1], int(sys.argv[2]))) as server:
    while count := server.recv_into(room):
        total += count
print(total, time.perf_counter() - start)
"""
CURL = ["curl", "-fsS", "--http1.1", "-o", "/dev/null", "-w", "%{size_download} %{time_total}"]
MS_PER_UNIT = {"us": 0.001, "ms": 1, "s": 1000}


def create_box(home: Home, server: Https, *options: str) -> Command:
    """Returns what runs a command in it."""
    env = home.env | {"SSL_CERT_FILE": str(server.certificate), "TOKEN": TOKEN}
    box = run([home.program, "create", "--allow", server.pin, *options], env)
    return [home.program, "exec", box, "--"]


def speed(command: Command, home: Home, size: int) -> float:
    received, seconds = run(command, home.env).split()
    if int(received) != size:
        raise BenchError(f"{received} bytes of {size} arrived")
    return size / MIB / float(seconds)


def direct_curl(server: Https, name: str) -> Command:
    return [*CURL, "--cacert", server.certificate, f"https://127.0.0.1:{server.port}/{name}"]


def measure_throughput(rig: Rig) -> list[Row]:
    size = 256 * MIB if rig.quick else 2 * GIB
    with (
        upstream.https_server(rig.scratch) as server,
        upstream.byte_source(size) as port,
        upstream.bare_relay(port) as relay,
        rig.home() as home,
    ):
        server.add_file("big", size)
        in_box = create_box(home, server, "--allow", f"{HOST}:9000=127.0.0.1:{port}")
        commands: dict[str, Command] = {
            "direct TCP": ["python3", "-c", DRAIN, "127.0.0.1", str(port)],
            "floor: one bare relay": ["python3", "-c", DRAIN, "127.0.0.1", str(relay)],
            "TCP passed through": [*in_box, "python3", "-c", DRAIN, HOST, "9000"],
            "direct TLS": direct_curl(server, "big"),
            "TLS passed through": [*in_box, *CURL, f"https://{HOST}/big"],
        }
        series = [Series(name, [], "MiB/s") for name in commands]
        for _ in range(2 if rig.quick else 7):
            for each in series:
                each.samples.append(speed(commands[each.name], home, size))
    tcp, floor, door_tcp, tls, door_tls = series
    return [
        Row(tcp),
        Row(floor, tcp),
        Row(door_tcp, tcp, at_least=0.6),
        Row(tls),
        Row(door_tls, tls, at_least=0.6),
    ]


def load(command: Command, home: Home, connections: int, seconds: int) -> tuple[float, float]:
    """Requests a second, and their median time in milliseconds."""
    shape = ["-t1", f"-c{connections}", f"-d{seconds}s", "--latency"]
    report = run([*command, *shape], home.env)
    rate = re.search(r"Requests/sec: +([\d.]+)", report)
    median = re.search(r" 50% +([\d.]+)(\w+)", report)
    if not rate or not median or "Non-2xx" in report or "Socket errors" in report:
        raise BenchError(f"not every request had the token and succeeded:\n{report}")
    return float(rate[1]), float(median[1]) * MS_PER_UNIT[median[2]]


def measure_injection(rig: Rig) -> list[Row]:
    rounds, seconds = (1, 1) if rig.quick else (5, 2)
    with (
        upstream.https_server(rig.scratch) as server,
        upstream.mitmproxy(server) as proxy_port,
        rig.home() as home,
    ):
        in_box = create_box(home, server, "--secret", f"TOKEN@{HOST}")
        placeholder = run([*in_box, "printenv", "TOKEN"], home.env)

        def wrk(token: str, place: str) -> Command:
            return ["wrk", "-H", f"Authorization: Bearer {token}", f"https://{place}/api"]

        commands: dict[str, Command] = {
            "direct": wrk(TOKEN, f"127.0.0.1:{server.port}"),
            "mitmproxy": wrk(placeholder, f"127.0.0.1:{proxy_port}"),
            "gate": [*in_box, *wrk(placeholder, HOST)],
        }
        rates = {name: Series(f"{name}, 8 connections", [], "req/s") for name in commands}
        times = {name: Series(f"{name}, one request", []) for name in commands}
        for _ in range(rounds):
            for name, command in commands.items():
                rates[name].samples.append(load(command, home, 8, seconds)[0])
                times[name].samples.append(load(command, home, 1, seconds)[1])
    pairs = zip(times["gate"].samples, times["direct"].samples, strict=True)
    added = Series("added by the gate", [gate - direct for gate, direct in pairs])
    return [
        Row(rates["direct"]),
        Row(rates["mitmproxy"]),
        Row(rates["gate"], replace(rates["mitmproxy"], name="mitmproxy"), at_least=10),
        *map(Row, times.values()),
        Row(added, at_most=1),
    ]


def measure_download(rig: Rig) -> list[Row]:
    """With a secret bound, so that TLS is opened and every byte is scrubbed."""
    sizes = {"small": 32 * MIB, "big": 256 * MIB if rig.quick else 2 * GIB}
    peaks, notes = [], []
    with upstream.https_server(rig.scratch) as server, rig.home() as home:
        in_box = create_box(home, server, "--secret", f"TOKEN@{HOST}")
        status = f"/proc/{home.get('/v1/daemon')['gate_pid']}/status"
        for name, size in sizes.items():
            server.add_file(name, size)
            notes.append(
                f"{speed([*in_box, *CURL, f'https://{HOST}/{name}'], home, size):.0f} MiB/s"
            )
            peak = read_kib(status)["VmHWM"] / 1024
            peaks.append(Series(f"gate's peak RSS after {size_name(size)}", [peak], "MiB"))
    before = replace(peaks[0], name="before")
    return [Row(peaks[0], notes=notes[0]), Row(peaks[1], before, at_most=1.1, notes=notes[1])]
