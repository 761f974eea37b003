"""An HTTP/2 server as a mock. It answers each request once that has arrived whole."""

import socket
import ssl
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import h2.config
import h2.connection
import h2.events
from hpack import NeverIndexedHeaderTuple

from .mocks import TcpMock


@dataclass
class Stream:
    session: h2.connection.H2Connection
    id: int
    headers: dict[str, str]
    never_indexed: set[str]
    body: bytearray = field(default_factory=bytearray)
    trailers: dict[str, str] = field(default_factory=dict)
    reset_with: int | None = None
    sent: int = 0
    _chunks: Iterator[bytes] | None = None
    _unsent: bytes = b""
    _then: Callable[[], Any] | None = None

    def reply(
        self, chunks: Iterable[bytes], then: Callable[[], Any] | None = None, **headers: str
    ) -> None:
        """`then` takes the place of the stream's end."""
        self.session.send_headers(self.id, [(":status", "200"), *headers.items()])
        self._chunks, self._then = iter(chunks), then or (lambda: self.session.end_stream(self.id))

    def pump(self) -> None:
        while self._chunks and self.reset_with is None:
            self._unsent = self._unsent or next(self._chunks, b"")
            if not self._unsent:
                self._chunks = None
                self._then()
                return
            size = min(self.session.local_flow_control_window(self.id), len(self._unsent), 16384)
            if size <= 0:
                return
            self.session.send_data(self.id, self._unsent[:size])
            self._unsent = self._unsent[size:]
            self.sent += size


class Http2Mock(TcpMock):
    """`streams` has every request whose head arrived."""

    def __init__(
        self, name: str, answer: Callable[[Stream], Any], tls: ssl.SSLContext | None = None
    ) -> None:
        self.streams: list[Stream] = []
        self.answer = answer
        self.url = f"{'https' if tls else 'http'}://{name}"
        if tls:
            tls.set_alpn_protocols(["h2"])
        super().__init__(name, 443 if tls else 80, self._converse, tls)

    def _converse(self, connection: socket.socket) -> None:
        settings = h2.config.H2Configuration(
            client_side=False,
            header_encoding="latin-1",
            normalize_inbound_headers=False,
            normalize_outbound_headers=False,
        )
        session = h2.connection.H2Connection(settings)
        session.initiate_connection()
        streams: dict[int, Stream] = {}
        while data := connection.recv(65536):
            events = session.receive_data(data)
            for event in events:
                self._note(session, streams, event)
            for event in events:
                if isinstance(event, h2.events.ConnectionTerminated):
                    return
                ended = isinstance(event, h2.events.StreamEnded)
                if ended and streams[event.stream_id].reset_with is None:
                    self.answer(streams[event.stream_id])
            for stream in streams.values():
                stream.pump()
            connection.sendall(session.data_to_send())
            if session.state_machine.state == h2.connection.ConnectionState.CLOSED:
                connection.shutdown(socket.SHUT_WR)
                while connection.recv(65536):  # so that the close is no reset
                    pass

    def _note(self, session: Any, streams: dict[int, Stream], event: Any) -> None:
        if isinstance(event, h2.events.RequestReceived):
            hidden = {h[0] for h in event.headers if isinstance(h, NeverIndexedHeaderTuple)}
            streams[event.stream_id] = Stream(session, event.stream_id, dict(event.headers), hidden)
            self.streams.append(streams[event.stream_id])
        elif isinstance(event, h2.events.DataReceived):
            streams[event.stream_id].body += event.data
            session.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, h2.events.TrailersReceived):
            streams[event.stream_id].trailers = dict(event.headers)
        elif isinstance(event, h2.events.StreamReset):
            streams[event.stream_id].reset_with = event.error_code
