"""Against a scripted gate, and under gVisor as well as Linux: the door needs only a byte stream."""

import hashlib
import random
import socket
import tempfile
from pathlib import Path

import pytest

from harness import bare_guest
from harness.bare_guest import ERROR_CODE, FRAME_COST, MAX_DATA, WINDOW, Field, Kind, Op
from harness.settings import MIB

pytestmark = pytest.mark.one_tier

DIAL = "s = socket.create_connection(('a.test', 80)); print('connected')\n"
OUTCOME = """
def outcome(call, *args):
    try:
        return call(*args)
    except OSError as error:
        return error.strerror
"""
on_both_kernels = pytest.mark.parametrize(
    "kernel", ["linux", pytest.param("runsc", marks=pytest.mark.unsanitized)]
)


@pytest.fixture
def kernel():
    return "linux"


@pytest.fixture
def start(kernel, programs, scratch):
    bundle = Path(tempfile.mkdtemp(prefix="g", dir=scratch))
    return lambda **options: bare_guest.run(kernel, programs / "hutch-guest", bundle, **options)


@pytest.fixture
def guest(start):
    with start() as started:
        started.door.greet()
        yield started


def pick_up(guest, program):
    guest.grant("a.test", 80)
    assert program.line() == "connected"
    return guest.admit("a.test", 80)


def dial(guest, code):
    program = guest.python(OUTCOME + DIAL + code)
    return program, pick_up(guest, program)


def fill(guest, stream, block):
    """Sends until the guest gives no more credit. Returns how many blocks that took."""
    count = 0
    while guest.door.has_credit(stream):
        guest.door.write(stream, block)
        count += 1
        assert count * len(block) < 256 * MIB, "the guest takes all that it is sent"
        if not guest.door.has_credit(stream):
            guest.forward()
    return count


@on_both_kernels
def test_either_side_may_speak_first_half_close_and_reset(guest):
    door = guest.door
    program, stream = dial(
        guest,
        f"""
print(s.makefile().read()); s.sendall(b'still heard'); s.close()
{DIAL}s.sendall(b'question'); s.shutdown(socket.SHUT_WR); print(s.makefile().read())
{DIAL}print(outcome(s.recv, 1))
{DIAL}s.recv(1); s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b'\\1' + bytes(7)); s.close()
""",
    )
    door.write(stream, b"greeting")
    door.send(Kind.EOF, stream)
    assert (program.line(), door.read_to_end(stream)) == ("greeting", b"still heard")

    stream = pick_up(guest, program)
    assert door.read_to_end(stream) == b"question"
    door.write(stream, b"answer")
    door.send(Kind.CLOSE, stream)
    assert program.line() == "answer"

    door.send(Kind.CLOSE, pick_up(guest, program), [(Field.RESET, 1)])
    assert program.line() == "Connection reset by peer"

    stream = pick_up(guest, program)
    door.write(stream, b"x")
    assert door.take(stream, Kind.CLOSE).number(Field.RESET)
    program.finish()


@on_both_kernels
def test_back_pressure_holds_both_ways_and_loses_nothing(guest):
    door, block = guest.door, random.randbytes(MAX_DATA)
    program, stream = dial(
        guest,
        """
import hashlib
s.sendall(bytes(range(256)) * 8192); s.shutdown(socket.SHUT_WR)
input()
print(hashlib.sha256(s.makefile('rb').read()).hexdigest())
""",
    )
    first, spent = b"", 0
    while spent < WINDOW - FRAME_COST:
        data = door.take(stream, Kind.DATA).payload
        first, spent = first + data, spent + len(data) + FRAME_COST
    guest.forward()
    assert spent <= WINDOW
    assert not door.has_frame(stream)
    door.give_credit(stream, spent)
    assert first + door.read_to_end(stream) == bytes(range(256)) * 8192

    count = fill(guest, stream, block)
    program.go_on()
    door.write(stream, block * 16)
    door.send(Kind.CLOSE, stream)
    assert program.line() == hashlib.sha256(block * (count + 16)).hexdigest()
    program.finish()


def be_denied(guest):
    program, stream = dial(
        guest, "print(outcome(s.recv, 1)); print(outcome(socket.gethostbyname, 'B.test'))"
    )
    guest.door.send(Kind.REPLY, stream, [(Field.DENIAL, b"request")])
    guest.deny(stream, b"request")
    guest.deny(guest.door.asked(Op.LOOKUP, "B.test"), b"name")
    assert program.line() == "Connection reset by peer"
    assert program.line() == "Name or service not known"
    return program.finish()


@on_both_kernels
def test_a_denial_is_a_reset_or_an_unknown_name(guest):
    be_denied(guest)


def test_a_denial_goes_once_to_the_command_that_holds_the_socket(guest):
    bystander = guest.python("input()")
    assert be_denied(guest) == [b"request", b"name"]
    bystander.go_on()
    assert bystander.finish() == []


def test_an_exit_waits_for_its_verdict_and_keeps_32_denials(guest):
    program = guest.python("import os\n" + DIAL + "print(os.getpid())")
    guest.grant("a.test", 80)
    stream = guest.door.asked(Op.CONNECT, "a.test", 80)
    assert program.line() == "connected"
    waits = f"import os, time\nwhile os.path.exists('/proc/{program.line()}'): time.sleep(0.01)"
    assert guest.python(waits + "\nprint('gone')").line() == "gone"
    denials = [b"%d" % i for i in range(40)]
    guest.door.send(Kind.CLOSE, stream, [(Field.DENIAL, each) for each in denials])
    assert program.finish() == denials[:32]


def test_an_answer_is_delivered_although_the_gate_closes_during_an_upload(guest):
    program, stream = dial(guest, "s.sendall(bytes(12 << 20)); print(s.makefile().read())")
    guest.door.take(stream, Kind.DATA)
    guest.door.write(stream, b"too large")
    guest.door.send(Kind.CLOSE, stream)
    assert program.line() == "too large"
    program.finish()


def test_connections_that_nobody_reads_cannot_fill_the_guest(start):
    with start(output_budget=2 * MIB) as guest:
        guest.door.greet()
        program, first = dial(
            guest, "rest = [socket.create_connection(s.getpeername()) for _ in range(15)]; input()"
        )
        streams = [first, *(guest.admit("a.test", 80) for _ in range(15))]
        for stream in streams:
            fill(guest, stream, bytes(MAX_DATA))
        *earlier, last = streams
        ends = [guest.door.take(x, Kind.CLOSE) for x in earlier if guest.door.has_frame(x)]
        assert {end.number(Field.RESET) for end in ends} == {1}
        assert not guest.door.has_frame(last)
        program.go_on()
        program.finish()


@on_both_kernels
def test_frames_of_any_size_arrive_whole_however_they_are_cut(guest):
    program, stream = dial(
        guest, "import hashlib; print(hashlib.sha256(s.makefile('rb').read()).hexdigest())"
    )
    chance, sent = random.Random(1), hashlib.sha256()
    guest.door.cut = lambda size: chance.choice([1, 9, 10, 11, size // 2, size - 1, size, size])
    for _ in range(400):
        data = chance.randbytes(chance.choice([1, 999, MAX_DATA // 2, MAX_DATA, MAX_DATA]))
        sent.update(data)
        guest.door.write(stream, data)
        guest.door.send(Kind.DATA, 99999, data)  # for a stream that is gone
    guest.door.send(Kind.EOF, stream)
    assert program.line() == sent.hexdigest()
    program.finish()


@pytest.mark.parametrize("size", [99, MAX_DATA])
def test_a_new_gate_resets_connections_and_is_asked_what_the_old_one_left(guest, size):
    door = guest.door
    program, stream = dial(
        guest,
        f"""
address = s.getpeername(); s.recv({size}, socket.MSG_WAITALL)
socket.gethostbyname('b.test'); print(outcome(s.recv, 1))
print(socket.create_connection(address).recv(9))
""",
    )
    door.write(stream, bytes(size))
    door.asked(Op.LOOKUP, "b.test")
    door.link.sendall(bare_guest.HEADER.pack(Kind.DATA, 0, stream, size) + b"torn" + bytes(300000))
    door.greet()
    guest.grant("b.test", 80)
    assert program.line() == "Connection reset by peer"
    door.write(guest.admit("a.test", 80), b"again")
    assert program.line() == "b'again'"
    program.finish()


@pytest.mark.parametrize("fate", ["absent", "closed", "garbled", "silent"])
def test_without_a_gate_names_fail_for_now_and_commands_still_run(start, fate):
    with start(door=fate != "absent") as guest:
        if fate == "closed":
            guest.door.link.shutdown(socket.SHUT_RDWR)
        if fate == "garbled":
            guest.door.link.sendall(b"\xff")
        once = "import os; os.environ['RES_OPTIONS'] = 'attempts:1'\n"
        program = guest.python(OUTCOME + once + "print(outcome(socket.gethostbyname, 'a.test'))")
        assert program.line() == "Temporary failure in name resolution"
        assert program.finish() == []


@on_both_kernels
def test_visitors_reach_servers_and_forwards_lead_out(guest):
    door = guest.door
    program = guest.python(
        OUTCOME
        + """
servers = [socket.create_server(('127.0.0.1', 81)), socket.create_server(('::1', 82), family=10)]
print('up')
for server in servers:
    visitor = server.accept()[0]
    visitor.sendall(visitor.makefile('rb').read().upper()); visitor.close()
for host in '127.0.0.1', '::1':
    input(); print(socket.create_connection((host, 83)).recv(9))
input(); print(outcome(socket.create_connection, ('127.0.0.1', 83)))
"""
    )
    assert program.line() == "up"
    assert guest.forward(("localhost", 81), ("localhost", 83)).all(ERROR_CODE) == [b"conflict"]
    for port in 83, 84:  # the guest's own, and nobody's
        assert door.take(door.open(Op.INBOUND, [(Field.PORT, port)]), Kind.CLOSE).all(Field.RESET)
    for port in 81, 82:
        stream = door.open(Op.INBOUND, [(Field.PORT, port)])
        door.take(stream, Kind.REPLY)
        door.write(stream, b"hello")
        door.send(Kind.EOF, stream)
        assert door.read_to_end(stream) == b"HELLO"
    for _ in range(2):
        program.go_on()
        door.write(guest.admit("localhost", 83), b"out")
        assert program.line() == "b'out'"
        assert guest.forward(("localhost", 83)).payload == b""
    guest.forward()
    program.go_on()
    assert program.line() == "Connection refused"
    program.finish()


def test_the_oldest_name_makes_room_and_its_address_is_not_reused(guest):
    program = guest.python(
        OUTCOME
        + """
addresses = [socket.gethostbyname(f'{i}.test') for i in range(17)]
print(len(set(addresses)), outcome(socket.gethostbyaddr, addresses[0]))
print(socket.gethostbyaddr(addresses[1])[0], socket.gethostbyname('1.TEST') == addresses[1])
print(socket.gethostbyname('0.test') in addresses)
"""
    )
    for i in range(17):
        guest.grant(f"{i}.test", *range(1000, 1100))
    assert program.line() == "17 Unknown host"
    guest.grant("1.TEST", 1000)
    assert program.line() == "1.test True"
    guest.grant("0.test", 1000)
    assert program.line() == "False"
    program.finish()
