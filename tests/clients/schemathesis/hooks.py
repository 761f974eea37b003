"""Aims Schemathesis's requests at things that exist, and keeps them from waiting for ever."""

import itertools
import json
import os

import schemathesis

SHARED, VICTIM, ENDED = os.environ["BOXES"].split()
ENDLESS = ("/wait", "/watch")
turns = itertools.count()


@schemathesis.serializer("application/x-tar")
def as_bytes(context, value):
    return value.data if hasattr(value, "data") else str(value).encode(errors="replace")


@schemathesis.deserializer("application/x-ndjson")
def first_line(context, response):
    if not response.content:
        raise NotImplementedError
    return json.loads(response.content.splitlines()[0])


@schemathesis.hook
def before_call(context, case, kwargs):
    path, definition = case.operation.path, case.operation.definition.raw
    names, query = case.path_parameters or {}, case.query or {}
    is_destructive = case.method == "DELETE" or path.endswith(
        ("/end", "/pause", "/rollback", "/renew")
    )
    if "id" in names and (next(turns) % 8 or is_destructive or path.endswith(ENDLESS)):
        is_for_the_box = is_destructive and "{process}" not in path and "/files" not in path
        names["id"] = ENDED if path.endswith(ENDLESS) else VICTIM if is_for_the_box else SHARED
    if definition["operationId"] == "listEvents" and "follow" in query:
        query["box"] = ENDED
    if str(names.get("process")).isdecimal() and int(names["process"]) > 0:
        names["process"] = 1
    if str(query.get("whole")).lower() in ("true", "1"):  # that packs all of /usr
        query["whole"] = "false"
    body = case.body if isinstance(case.body, dict) else {}
    if type(body.get("count")) is int and 2 < body["count"] <= 256:
        body["count"] = 2
    if path.endswith(("/exec", "/code")) and body and body.get("timeout") is None:
        body["timeout"] = 1
    if definition["operationId"] == "makeStop":  # the other requests need their boxes
        for scope in "session", "workflow":
            if isinstance(body.get(scope), str) and 0 < len(body[scope]) < 50:
                body[scope] = f"unused-{body[scope]}"
        if body.get("box") in (SHARED, VICTIM):
            body["box"] = ENDED
    # As described, a mirror is read only if its preset is allowed.
    for request in body, body.get("grants"):
        if isinstance(request, dict) and isinstance(request.get("mirrors"), dict):
            rules = request.get("allow") or []
            if isinstance(rules, list) and request["mirrors"]:
                request["allow"] = [*rules, *(f"@{preset}" for preset in request["mirrors"])]
