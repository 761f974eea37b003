"""docs/openapi.yaml, as a judge of replies."""

import functools
import re
from typing import Any

import jsonschema
import yaml

from .settings import REPO

METHODS = ("get", "post", "put", "delete")


@functools.cache
def document() -> Any:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return yaml.load((REPO / "docs/openapi.yaml").read_text(), loader)


def operation_ids() -> set[str]:
    paths = document()["paths"].values()
    return {path[method]["operationId"] for path in paths for method in METHODS if method in path}


def find_operation(method: str, path: str) -> Any:
    for template, item in document()["paths"].items():
        if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path):
            return item.get(method.lower())
    return None


def _resolve(node: Any) -> Any:
    if "$ref" not in node:
        return node
    return functools.reduce(lambda at, key: at[key], node["$ref"].split("/")[1:], document())


def _to_json_schema(node: Any) -> Any:
    """Also closes every object, so that a member which the document omits is an error."""
    schema = dict(_resolve(node))
    if schema.pop("nullable", False):
        schema["type"] = [schema["type"], "null"]
    if schema.get("format") == "date-time":
        schema["pattern"] = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$"
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = _to_json_schema(schema[key])
    if "oneOf" in schema:
        schema["oneOf"] = [_to_json_schema(choice) for choice in schema["oneOf"]]
    if "properties" in schema:
        schema["properties"] = {k: _to_json_schema(v) for k, v in schema["properties"].items()}
        schema.setdefault("additionalProperties", False)
    return schema


def check_schema(name: str, value: Any) -> None:
    schema = _to_json_schema({"$ref": f"#/components/schemas/{name}"})
    jsonschema.Draft4Validator(schema).validate(value)


def reply_validator(operation: Any, status: int, media_type: str) -> Any:
    """Fails unless the reply is documented. Returns None for one without a body."""
    responses = operation["responses"] if operation else {}
    if status >= 400:
        response = document()["components"]["responses"]["Error"]
    else:
        assert str(status) in responses, f"status {status} is not documented"
        response = _resolve(responses[str(status)])
    if "content" not in response:
        return None
    assert media_type in response["content"], f"{media_type!r} is not documented for {status}"
    return jsonschema.Draft4Validator(_to_json_schema(response["content"][media_type]["schema"]))
