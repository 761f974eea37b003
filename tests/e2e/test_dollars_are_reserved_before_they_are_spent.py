"""No call to a metered host goes out unless the most that it can cost fits the budget."""

import gzip
import json

import pytest

from harness import host, models
from harness.forks import fork
from harness.http2 import Http2Mock
from harness.models import asking, budget, calls, curl, spent, status_of
from harness.remote import ON_HOST, remote
from harness.settings import until

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

MESSAGES, CHAT = "https://llm.test/v1/messages", "https://llm.test/v1/chat/completions"
RESPONSES = "https://llm.test/v1/responses"


@pytest.fixture
def llm(hutch, world):
    models.price(hutch)
    return world.https("llm.test", models.answer)


def call(box, url=MESSAGES, body=None, *options):
    return box.exec(curl(url, body or asking(), *options))


def test_twenty_forks_in_parallel_never_pass_their_one_cap(hutch, llm):
    parent = hutch.create("--allow", llm.pin, "--budget", "usd=0.5")
    forks = fork(hutch, parent, "-n", "20")
    # Each call reserves three cents, so not all fit at once, and costs one.
    loop = f"while curl -fsS -o /dev/null -d '{asking(max_tokens=300)}' {MESSAGES}; do :; done"
    running = [(box, box.start(loop)) for box in forks]
    assert {box.result(process)["reason"] for box, process in running} == {"budget"}
    assert len(llm.requests) == 48
    assert budget(parent)["usd"] == {"limit": 0.5, "used": 0.48, "reserved": 0, "left": 0.02}
    assert sum(map(spent, forks)) == pytest.approx(0.48)
    exhausted = [event["data"] for event in forks[0].events("budget.exhausted")]
    assert exhausted == [{"cap": "usd", "scope": "box", "name": parent.id, "limit": 0.5}]


def test_a_fork_has_a_cap_within_its_parents_and_a_rollback_gives_nothing_back(hutch, llm):
    parent = hutch.create("--allow", llm.pin, "--budget", "usd=0.03")
    snapshot = hutch("snapshot", parent.id).out.strip()
    hutch.refused("fork", parent.id, "--budget", "usd=1", mentions="usd=0.03")
    (child,) = fork(hutch, parent, "--budget", "usd=0.01")
    (grandchild,) = fork(hutch, child)
    assert [status_of(call(box)) for box in (grandchild, child, parent)] == [200, 402, 200]
    hutch("rm", child.id)
    assert status_of(call(grandchild)) == 402
    hutch("rollback", parent.id, snapshot)
    assert [status_of(call(parent)) for _ in range(2)] == [200, 402]
    assert parent.exec("true")["reason"] == "exited"

    hutch("budget", parent.id, "usd=0.04")
    hutch("budget", child.id, "usd=none")
    assert [status_of(call(box)) for box in (grandchild, parent)] == [200, 402]
    assert len(llm.requests) == 4


def test_one_box_cannot_keep_the_gate_reading(hutch, llm):
    box, other = (hutch.create("--allow", llm.pin, "--budget", "usd=0.1") for _ in range(2))
    box.write("/tmp/large", b"?" * (30 << 20))
    statuses = []
    while 429 not in statuses and len(statuses) < 50:
        statuses.append(status_of(call(box, body="@/tmp/large")))
    assert statuses[:4] == [400] * 4
    assert statuses[-1] == 429
    assert status_of(call(other)) == 200


def test_a_call_waits_for_others_to_settle_and_an_aborted_stream_is_charged(hutch, llm):
    box = hutch.create("--allow", llm.pin, "--budget", "usd=0.1")
    llm.answer = stalling = models.Stalling()
    first = box.start(curl(MESSAGES, asking(stream=True, max_tokens=800)))
    box.until_printed(first, b"message_start")
    assert budget(box)["usd"] == {"limit": 0.1, "used": 0, "reserved": 0.08, "left": 0.02}
    second = box.start(curl(MESSAGES, asking(max_tokens=500)))
    until("the second has connected", lambda: llm.connections == 2)
    assert status_of(call(box, body=asking(max_tokens=1001))) == 402
    assert len(llm.requests) == 1
    stalling.released.set()
    assert [box.result(process)["exit_code"] for process in (first, second)] == [0, 0]
    assert (len(llm.requests), spent(box)) == (2, 0.02)

    llm.answer = stalling = models.Stalling()
    aborted = box.start(curl(MESSAGES, asking(stream=True, max_tokens=500)))
    box.until_printed(aborted, b"message_start")
    hutch("rm", box.id)
    stalling.released.set()
    assert spent(box) == 0.07
    assert calls(box)[-1].items() >= {"usd": 0.05, "estimated": True, "input_tokens": 7}.items()


@pytest.mark.parametrize("victim", ["daemon", "gate"])
def test_spend_and_reservations_survive_a_crash(hutch, llm, victim):
    box = hutch.create("--allow", llm.pin, "--budget", "usd=0.07")
    assert status_of(call(box)) == 200
    llm.answer = stalling = models.Stalling()
    process = box.start(curl(MESSAGES, asking(stream=True, max_tokens=500)))
    box.until_printed(process, b"message_start")
    if victim == "daemon":
        hutch.crash()
    else:
        host.kill(hutch.daemon()["gate_pid"])
    hutch.daemon()
    until("the call is on record", lambda: len(calls(box)) == 2)
    stalling.released.set()
    assert [(each["usd"], each["estimated"]) for each in calls(box)] == [
        (0.01, False),
        (0.05, True),
    ]
    assert budget(box)["usd"] == {"limit": 0.07, "used": 0.06, "reserved": 0, "left": 0.01}
    llm.answer = models.answer
    box.until("curl -fsS https://llm.test/v1/models")
    assert [status_of(call(box)) for _ in range(2)] == [200, 402]


def test_a_reply_without_usage_costs_its_reservation_and_a_refusal_nothing(hutch, llm):
    box = hutch.create("--allow", llm.pin, "--budget", "usd=100")

    def cost(url, body, answer=models.answer, *options):
        llm.answer, before = answer, len(calls(box))
        call(box, url, body, *options)
        until("it is settled", lambda: len(calls(box)) > before)
        return calls(box)[-1]["usd"], calls(box)[-1]["estimated"]

    large = asking(max_tokens=400)
    assert cost(CHAT, asking(max_tokens=400, n=3, stream=True)) == (0.12, True)
    assert cost(MESSAGES, large, lambda r: r.reply('{"content": []}')) == (0.04, True)
    assert cost(MESSAGES, large, lambda r: r.reply("timed out", 504)) == (0.04, True)
    assert cost(MESSAGES, large, lambda r: r.reply("{}", 429)) == (0, False)
    echoed = {"usage": {"input_tokens": 0, "output_tokens": 0}}
    assert cost(MESSAGES, large, lambda r: r.reply(json.dumps({"input": echoed}))) == (0.04, True)

    def silent(request):
        request.reply("{}")

    # The size of the request as input, at the dearest rate that it could get.
    plain = json.dumps({"model": "dear", "messages": [], "max_tokens": 10})
    assert cost(MESSAGES, plain, silent) == (pytest.approx(len(plain) / 1000 + 0.02), True)
    cached = json.dumps(json.loads(plain) | {"cache_control": {"type": "ephemeral", "ttl": "1h"}})
    assert cost(MESSAGES, cached, silent) == (pytest.approx(len(cached) / 500 + 0.02), True)
    # An earlier response could fill the whole window.
    continued = call(box, RESPONSES, json.dumps({"model": "dear", "previous_response_id": "r"}))
    assert "could cost $126." in continued["stdout"]

    # However it is framed, the server gets the same body.
    padded = asking(system="x" * 3_000_000)
    box.write("/tmp/large", padded.encode())
    for framing in "Transfer-Encoding: chunked", "Expect: 100-continue":
        assert cost(MESSAGES, "@/tmp/large", models.answer, "-H", framing) == (0.01, False)
        assert llm.requests[-1].body == padded.encode()


def test_what_cannot_be_bounded_is_refused_unsent(hutch, llm):
    box = hutch.create("--allow", llm.pin, "--budget", "usd=100")
    box.write("/tmp/packed", gzip.compress(asking().encode()))
    searching = [{"type": "web_search_20250305", "name": "web_search"}]
    document = [{"role": "user", "content": [{"type": "document", "source": {"file_id": "f"}}]}]
    late_tools = [{"type": "additional_tools", "tools": [{"type": "code_interpreter"}]}]
    responding = {"model": "penny", "max_output_tokens": 100, "input": "Hello"}
    for mention, url, body, *options in [
        ("has no price", MESSAGES, asking(model="unheard-of")),
        ("has no price", MESSAGES, asking(model="penny\0")),
        ("duplicate", MESSAGES, asking()[:-1] + ', "max_tokens": 100000}'),
        ("Max_Tokens", MESSAGES, asking(Max_Tokens=100000)),
        # A server that ignores case would take it to lift the limit.
        ("MAX_TOKENS", CHAT, asking(MAX_TOKENS=None)),
        ("whole number", MESSAGES, asking(max_tokens="100000")),
        ("whole number", CHAT, asking(n=-1)),
        ("no limit on its output", CHAT, asking(max_tokens=None)),
        ("web_search", MESSAGES, asking(tools=searching)),
        ("mcp_servers", MESSAGES, asking(mcp_servers=[{}])),
        ("service_tier", CHAT, asking(service_tier="priority")),
        ("is not known", MESSAGES, asking(messages=document)),
        ("code_interpreter", RESPONSES, json.dumps(responding | {"input": late_tools})),
        ("background", RESPONSES, json.dumps(responding | {"background": True})),
        ("background", RESPONSES, json.dumps(responding | {"background": "true"})),
        ("/v1/messages/batches", MESSAGES + "/batches", asking()),
        ("no known bound", "https://llm.test/v1//messages", asking()),
        ("query", MESSAGES + "?max_tokens=100000", asking()),
        ("compressed", MESSAGES, "@/tmp/packed", "-H", "Content-Encoding: gzip"),
        ("WebSocket", RESPONSES, "", "-G", "-H", "Upgrade: websocket", "-H", "Connection: upgrade"),
        ("method", MESSAGES, "", "-G", "-H", "X-HTTP-Method-Override: POST"),
    ]:
        result = call(box, url, body or "a=b", *options)
        assert status_of(result) in (400, 403), mention
        assert mention in result["stdout"]
    box.ok("head -c 40000000 /dev/zero > /tmp/huge")
    assert status_of(call(box, MESSAGES, "@/tmp/huge")) == 413
    assert (llm.requests, spent(box)) == ([], 0)

    unset = {"background": False, "not_yet_known": None}
    own_tool = [{"name": "add", "input_schema": {"type": "object"}}]
    assert status_of(call(box, MESSAGES + "?beta=true", asking(tools=own_tool))) == 200
    assert status_of(call(box, RESPONSES, json.dumps(responding | unset))) == 200
    assert status_of(call(box, MESSAGES + "/count_tokens")) == 200
    box.ok("curl -fsS https://llm.test/v1/models")
    assert spent(box) == 0.02


def test_http2_is_metered_alike(hutch, world):
    def answer(stream):
        kind, parts = models.reply_to(stream.headers[":path"], bytes(stream.body))
        stream.reply([gzip.compress(b"".join(parts))], **{"content-encoding": "gzip"}, kind=kind)

    models.price(hutch)
    llm = Http2Mock("llm.test", answer, world.authority.context("llm.test"))
    search = Http2Mock(
        "search.test", lambda s: s.reply([bytes(s.body)]), world.authority.context("search.test")
    )
    for mock in llm, search:
        world.cleanup.callback(mock.close)
    box = hutch.create("--allow", llm.pin, "--allow", search.pin, "--budget", "usd=0.074")
    assert box.ok("curl -fsS --http2 -d echoed https://search.test") == "echoed"
    padded = asking(system="x" * 1_000_000, stream=True, max_tokens=300)
    box.write("/tmp/large", padded.encode())
    statuses = box.exec(
        f"curl -sS --http2 -Z -d @/tmp/large -w '%{{http_code}} ' -o '/tmp/got#1' "
        f"'{MESSAGES}?beta=[1-8]'"
    )["stdout"]
    assert sorted(statuses.split()) == ["200"] * 5 + ["402"] * 3
    assert [bytes(stream.body) for stream in llm.streams] == [padded.encode()] * 5
    assert (llm.connections, spent(box)) == (1, 0.054)


def test_other_apis_have_a_price_per_request_and_unmetered_hosts_are_named(hutch, world, llm):
    search, other = world.http("search.test"), world.https("other.test")
    allowed = [word for mock in (llm, search, other) for word in ("--allow", mock.pin)]
    made = hutch("create", "--json", *allowed, "--budget", "usd=0.01")
    (warning,) = [line for line in made.err.splitlines() if "not metered" in line]
    assert ("other.test" in warning, "llm.test" in warning) == (True, False)
    box_id = made.json["id"]
    assert "not metered: other.test" in hutch("budget", box_id).out
    loop = "for i in 1 2 3; do curl -s -o /dev/null -w '%{http_code} ' -d q search.test; done"
    done = hutch("exec", box_id, "-c", loop)
    assert (done.out, [request.body for request in search.requests]) == ("200 200 402 ", [b"q"] * 2)
    assert done.notes[0].startswith("hutch: budget: the budget usd=0.01")
    charged = hutch.api.items("/v1/events", type="api.charged")
    assert [event["data"] for event in charged] == [{"host": "search.test", "usd": 0.004}] * 2
    assert "hello" in hutch("exec", box_id, "--", "curl", "-fsS", other.url).out


def test_calls_are_counted_without_a_cap_and_one_can_be_set_later(hutch, world):
    mock = world.https("api.anthropic.com", models.answer)
    hutch.env["KEY"] = "a-real-key-of-ours"
    box = hutch.create("--allow", mock.pin, "--secret", "KEY@api.anthropic.com", "--session", "s")
    url, shipped = f"{mock.url}/v1/messages", asking(model="claude-haiku-4-5", stream=True)
    assert [status_of(call(box, url, body)) for body in (shipped, asking())] == [200, 200]
    assert [(each["model"], each["usd"], each["estimated"]) for each in calls(box)] == [
        ("claude-haiku-4-5", 0.000519, False),
        ("penny", 0, True),
    ]

    # It shares the session, and has had no reason to have its TLS opened.
    other = hutch.create("--allow", mock.pin, "--session", "s")
    apart = hutch.create("--allow", mock.pin)
    assert hutch("budget", "--session", "s", "usd=0.0017", "--json").json["usd"]["used"] == 0.000519
    assert [status_of(call(each, url, shipped)) for each in (other, box, apart)] == [200, 200, 200]
    refused = call(other, url, shipped)
    assert (status_of(refused), refused["reason"]) == (402, "budget")
    assert "of session s" in refused["message"]


def test_a_key_that_replaces_its_rules_keeps_its_cap_and_its_prices(hutch, world):
    search = world.http("search.test")
    models.price(hutch, ON_HOST)
    key = remote(hutch, "--allow", search.pin)
    box = key.create(budget={"usd": 0.009})
    statuses = []
    for _ in range(3):
        statuses.append(status_of(call(box, search.url)))
        key.post(f"{box.url}/allow", {"replace": True})
    assert (statuses, spent(box)) == ([200, 200, 402], 0.008)


# Gives up each request that is not answered at once, and tells other.test when one is put off.
IMPATIENT = r"""
import select, socket, struct, urllib.request
urllib.request.urlopen("http://other.test/ready")
while True:
    with socket.create_connection(("search.test", 80)) as s:
        s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        s.send(b"GET / HTTP/1.1\r\nHost: search.test\r\n\r\n")
        if select.select([s], [], [], 0.0003)[0] and b"is behind" in s.recv(4096):
            break
urllib.request.urlopen("http://other.test/put-off")
"""


@pytest.mark.full
def test_requests_do_not_pile_up_in_the_gate_while_the_daemon_is_behind(hutch, world):
    models.price(hutch)
    search, other = world.http("search.test"), world.http("other.test")
    box = hutch.create("--allow", search.pin, "--allow", other.pin, "--budget", "usd=0")
    process = box.start(["python3", "-c", IMPATIENT])
    until("it has begun", lambda: other.requests)
    with host.stopped(hutch.daemon()["pid"]):
        until("a request is put off", lambda: len(other.requests) == 2)
    assert box.result(process)["exit_code"] == 0
    hutch("budget", box.id, "usd=0.004")
    box.until("curl -fsS search.test")
