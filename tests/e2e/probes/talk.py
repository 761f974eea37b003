"""Runs in a box: holds the conversations of harness/talk.py, and prints what it heard."""

import json
import socket
import ssl
import sys

context = ssl.create_default_context()
context.options &= ~getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)


def listen(connection, heard, wanted):
    """Returns how the connection ended, unless `wanted` came first."""
    while wanted is None or wanted not in heard:
        try:
            data = connection.recv(65536)
        except ConnectionResetError:
            return "reset"
        except ssl.SSLError as error:
            if "EOF" not in str(error):
                raise
            return "cut"
        if not data:
            return "closed"
        heard += data
    return None


def converse(host, port, tls, steps):
    connection = socket.create_connection((host, port))
    if tls:
        connection = context.wrap_socket(
            connection, server_hostname=host, suppress_ragged_eofs=False
        )
    heard, end = bytearray(), None
    with connection:
        for verb, text in steps:
            data = None if text is None else text.encode("latin-1")
            if verb == "say":
                connection.sendall(data)
            elif verb == "finish":
                connection.shutdown(socket.SHUT_WR)
            elif end := listen(connection, heard, data):
                break
    return heard.decode("latin-1"), end


with open(sys.argv[1]) as plan:
    print(json.dumps([converse(*conversation) for conversation in json.load(plan)]))
