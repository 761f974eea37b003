"""A gRPC server (PORT CERTIFICATE KEY) whose messages are plain bytes."""

import hashlib
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc


def who(request, context):
    credential = dict(context.invocation_metadata())["authorization"]
    context.set_trailing_metadata([("seen", hashlib.sha1(credential.encode()).hexdigest())])
    return request


def missing(request, context):
    context.abort(grpc.StatusCode.NOT_FOUND, "no such thing")


methods = {
    "Who": grpc.unary_unary_rpc_method_handler(who),
    "Forbidden": grpc.unary_unary_rpc_method_handler(who),
    "Missing": grpc.unary_unary_rpc_method_handler(missing),
    "Chat": grpc.stream_stream_rpc_method_handler(lambda requests, context: iter(requests)),
}
server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("Echo", methods)])
certificate, key = (Path(path).read_bytes() for path in sys.argv[2:])
server.add_secure_port(
    f"127.0.0.1:{sys.argv[1]}", grpc.ssl_server_credentials([(key, certificate)])
)
server.start()
server.wait_for_termination()
