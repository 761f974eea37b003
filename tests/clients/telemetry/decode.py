"""Reads what hutch exports with the official parsers. JSON on stdin, and JSON on stdout."""

import base64
import json
import sys

from google.protobuf.unknown_fields import UnknownFieldSet
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.semconv._incubating.attributes import (
    error_attributes,
    gen_ai_attributes,
    host_attributes,
    process_attributes,
    server_attributes,
    service_attributes,
)
from prometheus_client.parser import text_string_to_metric_families

CONVENTIONAL = {
    value
    for module in (
        error_attributes,
        gen_ai_attributes,
        host_attributes,
        process_attributes,
        server_attributes,
        service_attributes,
    )
    for value in vars(module).values()
    if isinstance(value, str)
}


def plain(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [plain(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return {pair.key: plain(pair.value) for pair in value.kvlist_value.values}
    return getattr(value, kind) if kind else None


def attributes(message):
    assert not len(UnknownFieldSet(message)), message
    for pair in message.attributes:
        assert pair.key.startswith("hutch.") or pair.key in CONVENTIONAL, pair.key
    return {pair.key: plain(pair.value) for pair in message.attributes}


def spans(body):
    for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
        for span in (span for scope in resource.scope_spans for span in scope.spans):
            assert (len(span.trace_id), len(span.span_id)) == (16, 8)
            assert 0 < span.start_time_unix_nano <= span.end_time_unix_nano
            yield {
                "name": span.name,
                "kind": span.SpanKind.Name(span.kind),
                "trace": span.trace_id.hex(),
                "span": span.span_id.hex(),
                "parent": span.parent_span_id.hex(),
                "links": [[link.trace_id.hex(), link.span_id.hex()] for link in span.links],
                "start": span.start_time_unix_nano,
                "end": span.end_time_unix_nano,
                "failed": span.status.code == span.status.STATUS_CODE_ERROR,
                "attributes": attributes(span),
                "resource": attributes(resource.resource),
            }


def logs(body):
    for resource in ExportLogsServiceRequest.FromString(body).resource_logs:
        for record in (record for scope in resource.scope_logs for record in scope.log_records):
            yield {
                "name": record.event_name,
                "time": record.time_unix_nano,
                "severity": record.severity_text,
                "trace": record.trace_id.hex(),
                "span": record.span_id.hex(),
                "body": plain(record.body),
                "attributes": attributes(record),
            }


def metrics(body):
    for family in text_string_to_metric_families(body.decode()):
        assert family.documentation
        assert family.type != "unknown"
        for sample in family.samples:
            yield {"name": sample.name, "labels": sample.labels, "value": sample.value}


READERS = {"traces": spans, "logs": logs, "metrics": metrics}
read = {
    kind: [item for body in bodies for item in READERS[kind](base64.b64decode(body))]
    for kind, bodies in json.load(sys.stdin).items()
}
json.dump(read, sys.stdout)
