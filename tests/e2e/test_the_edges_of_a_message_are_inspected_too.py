"""Trailers, interim responses and HTTP/1.0 get the care that an ordinary head does."""

import pytest

from harness.talk import PLACEHOLDER, TOKEN, UNTIL_THE_END, box_with_secret, hear, read_until, talk

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

CHUNKED = "Transfer-Encoding: chunked\r\n\r\n"
EMPTY = "HTTP/1.1 204 No Content\r\n\r\n"


def recorder(world, response, blank_lines=1):
    """A mock, and the text of each request that it got."""
    received = []

    def serve(connection):
        if request := b"".join(read_until(connection) for _ in range(blank_lines)):
            received.append(request.decode())
            connection.sendall(response.encode())

    return world.tcp("api.test", 443, serve, world.authority.context("api.test")), received


def test_a_requests_trailers_carry_no_secret_and_no_other_credential(hutch, world):
    mock, received = recorder(world, EMPTY, blank_lines=2)
    start = f"POST / HTTP/1.1\r\nHost: api.test\r\n{CHUNKED}2\r\nup\r\n0\r\n"
    kept = f"Sum: 1\r\nX-Api-Key: {PLACEHOLDER}\r\n\r\n"
    dropped = (
        "Authorization: Bearer their-own\r\nCookie: sid=their-own\r\n"
        "Hutch-Identity: forged\r\nX-HTTP-Method-Override: DELETE\r\n"
    )
    box = box_with_secret(hutch, mock, members="methods: [POST]")
    talk(box, mock, [start + dropped + kept, hear(EMPTY)])
    assert received == [start + kept]


def test_trailers_and_interim_responses_are_masked(hutch, world):
    response = (
        f"HTTP/1.1 103 {TOKEN}\r\nLink: </{TOKEN}>\r\n\r\n"
        f"HTTP/1.1 200 OK\r\n{CHUNKED}3\r\n{TOKEN[:3]}\r\n0\r\n"
        f"Echo: {TOKEN}\r\n{TOKEN}: 1\r\nHutch-Gate: denied\r\nSum: 2\r\n\r\n"
    )
    mock, _ = recorder(world, response)
    steps = ["GET / HTTP/1.1\r\nHost: api.test\r\n\r\n", hear("Sum: 2\r\n\r\n")]
    (heard,), _ = talk(box_with_secret(hutch, mock), mock, steps)
    masked = response.replace(TOKEN, "*" * len(TOKEN))
    assert heard.text == masked.replace("Hutch-Gate: denied\r\n", "")


def test_a_request_without_host_is_given_one(hutch, world):
    mock, received = recorder(world, EMPTY)
    targets = ["/a", "https://api.test/a", "https://other.test/a"]
    requests = [f"GET {target} HTTP/1.0\r\nX-Key: {PLACEHOLDER}\r\n\r\n" for target in targets]
    heard, _ = talk(box_with_secret(hutch, mock), mock, *([r, UNTIL_THE_END] for r in requests))
    assert [each.status for each in heard] == [204, 204, 403]
    assert received == [f"GET /a HTTP/1.0\r\nX-Key: {TOKEN}\r\nHost: api.test\r\n\r\n"] * 2
