"""The real guest as PID 1 with no hutch around it: a test plays both the daemon and the gate.

The numbers are those of src/wire/{frame,guest,door}.h.
"""

import collections
import contextlib
import enum
import json
import os
import queue
import shutil
import socket
import struct
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .settings import DEADLINE, KIB, SYSTEM_PATH, need

Kind = enum.IntEnum("Kind", "HELLO OPEN REPLY DATA EOF CREDIT CANCEL CLOSE")
Op = enum.IntEnum("Op", "LOOKUP CONNECT INBOUND FORWARDS")
Field = enum.IntEnum("Field", "NONCE PROTOCOL HOST PORT RESET DENIAL FORWARD")
Fields = Iterable[tuple[int, int | str | bytes]]

HEADER = struct.Struct(">BBII")
WINDOW, MAX_DATA, FRAME_COST = 512 * KIB, 64 * KIB, 64
ERROR_CODE = 250
GUEST_START, GUEST_OUTPUT, GUEST_INPUT = 1, 3, 4
GF_OUTPUT_BUDGET, GF_PROCESS, GF_ARG, GF_STDIN = 5, 16, 17, 22
GF_EXIT_CODE, GF_FOLLOW, GF_DENIAL = 27, 35, 40

# Debian's runsc passes no descriptor but stdio.
START = "exec /guest 3<&0 {door} 0<&2 1>&2"
STOWAWAY = "python3 -ISuc 'import socket, sys; exec(eval(input())); print(\"done\")' <&2 >&2 &"
IN_NAMESPACES = """
mount --rbind /usr root/usr && mount -t proc proc root/proc && ip link set lo up &&
echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start &&
exec unshare --map-user=1000 --map-group=1000 --root=root sh -c "$0"
"""


def message(fields: Fields) -> bytes:
    out = b""
    for tag, value in fields:
        raw = value.to_bytes(8, "big") if isinstance(value, int) else os.fsencode(value)
        out += struct.pack(">BI", tag, len(raw)) + raw
    return out


@dataclass
class Frame:
    kind: int
    lane: int
    stream: int
    payload: bytes

    def all(self, wanted: int) -> list[bytes]:
        rest, values = self.payload, []
        while rest:
            tag, size = struct.unpack_from(">BI", rest)
            values += [rest[5 : 5 + size]] if tag == wanted else []
            rest = rest[5 + size :]
        return values

    def number(self, tag: int) -> int:
        (value,) = self.all(tag)
        return int.from_bytes(value, "big")


class Channel:
    def __init__(self, link: socket.socket) -> None:
        self.link = link
        self.cut: Callable[[int], int] = lambda size: size  # where a frame's first write ends
        self._last_stream = 0
        self._opens: queue.Queue[Frame] = queue.Queue()
        self._streams: dict[int, queue.Queue[Frame]] = {}
        self.credit: dict[int, int] = collections.defaultdict(lambda: WINDOW)
        self._credit_changed = threading.Condition()
        threading.Thread(target=self._read, daemon=True).start()

    def _queue(self, stream: int) -> "queue.Queue[Frame]":
        return self._streams.setdefault(stream, queue.Queue())

    def _read(self) -> None:
        with contextlib.suppress(OSError, struct.error), self.link.makefile("rb") as source:
            while True:
                kind, lane, stream, size = HEADER.unpack(source.read(HEADER.size))
                frame = Frame(kind, lane, stream, source.read(size + 1)[:-1])
                if kind == Kind.CREDIT:
                    self._add_credit(stream, int.from_bytes(frame.payload, "big"))
                else:
                    (self._opens if kind == Kind.OPEN else self._queue(stream)).put(frame)

    def _add_credit(self, stream: int, amount: int) -> None:
        with self._credit_changed:
            self.credit[stream] += amount
            self._credit_changed.notify()

    def send(self, kind: int, stream: int, payload: bytes | Fields = b"", lane: int = 0) -> None:
        raw = payload if isinstance(payload, bytes) else message(payload)
        frame = HEADER.pack(kind, lane, stream, len(raw)) + raw + b"\xa5"
        at = self.cut(len(frame))
        self.link.sendall(frame[:at])
        self.link.sendall(frame[at:])

    def take(self, stream: int, *kinds: int) -> Frame:
        frame = self._queue(stream).get(timeout=DEADLINE)
        assert frame.kind in kinds, frame
        return frame

    def has_frame(self, stream: int) -> bool:
        return not self._queue(stream).empty()

    def greet(self, *settings: tuple[int, int]) -> None:
        nonce = os.urandom(16)
        self.credit.clear()
        self.send(Kind.HELLO, 0, [(Field.NONCE, nonce), (Field.PROTOCOL, 1), *settings])
        assert self.take(0, Kind.HELLO).all(Field.NONCE) == [nonce]

    def open(self, op: int, fields: Fields = ()) -> int:
        self._last_stream += 2
        self.send(Kind.OPEN, self._last_stream, fields, op)
        return self._last_stream

    def asked(self, op: int, host: str, port: int | None = None) -> int:
        """The stream of the guest's next request, which must be this one."""
        frame = self._opens.get(timeout=DEADLINE)
        assert (frame.lane, frame.all(Field.HOST)) == (op, [host.encode()])
        assert port is None or frame.number(Field.PORT) == port
        return frame.stream

    def has_credit(self, stream: int) -> bool:
        return self.credit[stream] >= MAX_DATA + FRAME_COST

    def write(self, stream: int, data: bytes) -> None:
        for start in range(0, len(data), MAX_DATA):
            piece = data[start : start + MAX_DATA]
            with self._credit_changed:
                assert self._credit_changed.wait_for(lambda: self.has_credit(stream), DEADLINE)
                self.credit[stream] -= len(piece) + FRAME_COST
            self.send(Kind.DATA, stream, piece)

    def give_credit(self, stream: int, amount: int) -> None:
        self.send(Kind.CREDIT, stream, amount.to_bytes(4, "big"))

    def read_to_end(self, stream: int, end: int = Kind.EOF) -> bytes:
        pieces = []
        while (frame := self.take(stream, Kind.DATA, end)).kind == Kind.DATA:
            pieces.append(frame.payload)
            self.give_credit(stream, len(frame.payload) + FRAME_COST)
        return b"".join(pieces)


class Program:
    """Python in the box, with `socket` and `sys` imported."""

    def __init__(self, control: Channel, number: int, code: str) -> None:
        self._control, self._process = control, (GF_PROCESS, number)
        argv = ["python3", "-ISuc", f"import socket, sys\n{code}"]
        fields = [self._process, (GF_STDIN, 1), *((GF_ARG, word) for word in argv)]
        self._start = control.open(GUEST_START, fields)
        control.take(self._start, Kind.REPLY)
        self._output = control.open(GUEST_OUTPUT, [self._process, (GF_FOLLOW, 1)])
        control.take(self._output, Kind.REPLY)
        self._unread = b""

    def line(self) -> str:
        while b"\n" not in self._unread:
            self._unread += self._control.take(self._output, Kind.DATA).payload
        line, self._unread = self._unread.split(b"\n", 1)
        return line.decode()

    def go_on(self) -> None:
        """Answers its input()."""
        stream = self._control.open(GUEST_INPUT, [self._process])
        self._control.send(Kind.DATA, stream, b"\n")
        self._control.send(Kind.EOF, stream)
        self._control.take(stream, Kind.CLOSE)

    def finish(self) -> list[bytes]:
        """It must succeed. Returns the denials in its exit."""
        ending = self._control.take(self._start, Kind.CLOSE)
        rest = self._unread + self._control.read_to_end(self._output, Kind.CLOSE)
        assert (ending.number(GF_EXIT_CODE), rest.decode()) == (0, "")
        return ending.all(GF_DENIAL)


class Stowaway:
    """The one program of a box under runsc, started beside the guest: that gVisor has no
    subreapers, and the guest runs no command without."""

    def __init__(self, console: socket.socket, code: str) -> None:
        console.settimeout(DEADLINE)
        console.sendall(f"{code!r}\n".encode())
        self._console = console

    def line(self) -> str:
        line = b""
        while (byte := self._console.recv(1)) not in b"\n":
            line += byte
        return line.decode()

    def go_on(self) -> None:
        self._console.sendall(b"\n")

    def finish(self) -> None:
        assert self.line() == "done"


class BareGuest:
    def __init__(self, control: socket.socket, door: socket.socket, output_budget: int) -> None:
        self.control, self.door = Channel(control), Channel(door)
        self.console: socket.socket | None = None
        self._programs = 0
        self.control.greet((GF_OUTPUT_BUDGET, output_budget))

    def python(self, code: str) -> Program | Stowaway:
        if self.console:
            return Stowaway(self.console, code)
        self._programs += 1
        return Program(self.control, self._programs, code)

    def grant(self, host: str, *ports: int) -> None:
        stream = self.door.asked(Op.LOOKUP, host)
        self.door.send(Kind.CLOSE, stream, [(Field.PORT, port) for port in ports])

    def admit(self, host: str, port: int) -> int:
        stream = self.door.asked(Op.CONNECT, host, port)
        self.door.send(Kind.REPLY, stream)
        return stream

    def deny(self, stream: int, denial: bytes) -> None:
        self.door.send(Kind.CLOSE, stream, [(Field.RESET, 1), (Field.DENIAL, denial)])

    def forward(self, *places: tuple[str, int]) -> Frame:
        """Its answer also shows that the guest has dealt with every earlier frame."""
        forwards = [message([(Field.HOST, host), (Field.PORT, port)]) for host, port in places]
        stream = self.door.open(Op.FORWARDS, [(Field.FORWARD, each) for each in forwards])
        return self.door.take(stream, Kind.CLOSE)


def _make_root(root: Path, guest: Path) -> None:
    for name in "usr", "proc", "etc":
        (root / name).mkdir(parents=True)
    for name in "bin", "lib", "lib64":
        (root / name).symlink_to(f"usr/{name}")
    (root / "etc/resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:30\n")
    shutil.copy(guest, root / "guest")


def _under_runsc(bundle: Path, start: str) -> list[str]:
    need("runsc")
    held = ["CAP_NET_BIND_SERVICE"]
    process = {
        "args": ["/bin/sh", "-c", f"{STOWAWAY} {start}"],
        "cwd": "/",
        "user": {"uid": 0, "gid": 0},
        "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), held),
    }
    mounts = [
        {"destination": "/proc", "type": "proc", "source": "proc"},
        {"destination": "/usr", "type": "bind", "source": "/usr", "options": ["rbind", "ro"]},
    ]
    config = {"ociVersion": "1.0.2", "process": process, "root": {"path": "root"}, "mounts": mounts}
    (bundle / "config.json").write_text(json.dumps(config))
    flags = ["--root=state", "--ignore-cgroups", "--network=none"]
    return ["runsc", *flags, *(["--rootless"] if os.geteuid() else []), "run", bundle.name]


def _under_linux(start: str) -> list[str]:
    need("unshare", "ip")
    namespaces = ["--map-root-user", "--mount", "--net", "--pid", "--kill-child"]
    return ["unshare", *namespaces, "sh", "-c", IN_NAMESPACES, start]


@contextlib.contextmanager
def run(
    kernel: str, guest: Path, bundle: Path, door: bool = True, output_budget: int = 1 << 26
) -> Iterator[BareGuest]:
    """On "linux" or "runsc", in an empty directory. Neither redirects."""
    bundle.chmod(0o755)
    _make_root(bundle / "root", guest)
    start = START.format(door="4<&1" if door else "")
    argv = _under_runsc(bundle, start) if kernel == "runsc" else _under_linux(start)
    with contextlib.ExitStack() as stack:
        ours, its = zip(*(socket.socketpair() for _ in range(3)), strict=True)
        for end in *ours, *its:
            stack.enter_context(end)
        control, link, console = ours
        stdio = {"stdin": its[0], "stdout": its[1], "stderr": its[2] if kernel == "runsc" else None}
        process = subprocess.Popen(argv, cwd=bundle, env={"PATH": SYSTEM_PATH}, **stdio)
        stack.callback(process.wait, DEADLINE)
        stack.callback(control.shutdown, socket.SHUT_WR)
        started = BareGuest(control, link, output_budget)
        started.console = console if kernel == "runsc" else None
        yield started
    assert process.returncode == 0
