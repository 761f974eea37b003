"""The options of a new box, as a request to the API and as arguments for the CLI."""

import difflib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

from ._errors import invalid
from ._values import Command, Json, StrPath, given, to_command, to_env

Rule = str | Mapping[str, object]


class _Shared(TypedDict, total=False):
    name: str | None
    labels: Mapping[str, str] | None
    env: Mapping[str, str] | None
    isolation: str | None
    files_only: bool | None
    root: bool | None
    cpus: float | None
    memory: int | str | None
    disk: int | str | None
    disk_in_memory: bool | None
    pids: int | None
    ttl_seconds: float | None
    idle_seconds: float | None
    persistent: bool | None
    budget: Mapping[str, float | str] | None
    allow: Sequence[Rule] | None
    secrets: Sequence[str] | None
    out: StrPath | None


class ForkOptions(_Shared, total=False):
    """What is left out is as the parent has it. Nothing can be wider than there."""


class BoxOptions(_Shared, total=False):
    """The box options of `hutch create`. None counts as left out."""

    image: str | None
    template: str | None
    emulate: bool | None
    session: str | None
    workflow: str | None
    profile: str | None
    policy: StrPath | None
    mcp_config: StrPath | None
    on_behalf_of: str | None
    secret_values: Mapping[str, str] | None
    ca: Sequence[StrPath] | StrPath | None
    inputs: Sequence[StrPath] | StrPath | None
    mounts: Sequence[str] | None
    project: StrPath | None
    show: Sequence[StrPath] | StrPath | None
    toolchain: Sequence[StrPath] | StrPath | None
    command: Command | None
    entrypoint: bool | None


LISTS = ("allow", "secrets", "ca", "inputs", "mounts", "show", "toolchain")
LIMITS = ("cpus", "memory", "disk", "disk_in_memory", "pids", "ttl")
FLAGS = ("root", "files_only", "disk_in_memory", "persistent", "emulate", "entrypoint")
# These name files of this machine, which only the CLI can hand over.
LOCAL = ("inputs", "mounts", "project", "show", "toolchain", "policy", "ca", "mcp_config")
_RENAMED = {"template": "image", "ttl_seconds": "ttl", "idle_seconds": "idle"}
_CLI_NAMES = {"inputs": "in", "mounts": "mount", "secrets": "secret"}


def read(options: Mapping[str, Any], kind: type[_Shared]) -> Json:
    """Those that were given, under the API's names, with a list for each that repeats."""
    known = kind.__annotations__
    for name in options.keys() - known.keys():
        near = difflib.get_close_matches(name, known, n=1, cutoff=0.4)
        raise TypeError(f"unknown box option {name!r}" + (f"; try {near[0]!r}" if near else ""))
    options = given(**options)
    if "template" in options and options.get("image", options["template"]) != options["template"]:
        raise invalid("`template` is another name for `image`", "Give only one of them.")
    for name in options.keys() & FLAGS:
        if not isinstance(options[name], bool):
            raise TypeError(f"the box option {name!r} must be True or False")
    if "budget" in options:
        if not isinstance(options["budget"], Mapping):
            raise TypeError("the box option 'budget' must be a mapping, such as {'usd': 5}")
        options["budget"] = given(**options["budget"])
    return {
        _RENAMED.get(name, name): listed(value) if name in LISTS else value
        for name, value in options.items()
    }


def listed(value: Iterable[Any] | StrPath) -> list[Any]:
    """A lone string is one item, and not its characters."""
    return [value] if isinstance(value, str | os.PathLike | Mapping) else list(value)


def secret_values(bindings: Iterable[str], values: Mapping[str, str]) -> Json:
    """For the API. A secret without a value here or in our environment comes from the store."""
    names = [binding.partition("@")[0] for binding in bindings]
    found = {name: os.environ[name] for name in names if name in os.environ} | dict(values)
    return {name: {"value": value} for name, value in found.items()}


def to_request(options: Json) -> Json:
    """All but the secrets' values, which a fork does not take."""
    special = (*LIMITS, *LOCAL, "env", "labels", "out", "command", "entrypoint", "secret_values")
    request = {name: value for name, value in options.items() if name not in special}
    main = to_command(options["command"]) if "command" in options else None
    if options.get("entrypoint"):
        main = (main or {"argv": []}) | {"entrypoint": True}
    return request | given(
        limits={name: options[name] for name in LIMITS if name in options} or None,
        labels=dict(options.get("labels", {})) or None,
        env=to_env(options.get("env")),
        keep_out="out" in options or None,
        main=main,
    )


def to_arguments(options: Json) -> tuple[list[str], dict[str, str]]:
    """The words for `hutch create`, and the values that must stay out of them."""
    options = dict(options)
    env, secrets = options.pop("env", {}), options.pop("secret_values", {})
    labels, command = options.pop("labels", {}), options.pop("command", None)
    for name in (*env, *secrets, *labels):
        if not name or "=" in name:
            raise invalid(
                f"{name!r} cannot be a name", "Give one that is not empty and has no '='."
            )
    for name in env.keys() & secrets.keys():
        raise invalid(f"{name} is both a secret and in `env`", "Leave it out of `env`.")
    words = [f"--env={name}" for name in env] + [f"--label={k}={v}" for k, v in labels.items()]
    words += [f"--budget={k}={to_word(v, 9)}" for k, v in options.pop("budget", {}).items()]
    for name, value in options.items():
        option = "--" + _CLI_NAMES.get(name, name).replace("_", "-")
        if name in FLAGS:
            words += [option] * value
        else:
            words += [f"{option}={to_word(x)}" for x in (value if name in LISTS else [value])]
    if isinstance(command, str):
        words.append(f"--command={command}")
    elif command is not None:
        words += ["--", *map(os.fspath, command)]
    return words, {**env, **secrets}


def to_word(value: object, decimals: int = 3) -> str:
    """A rule's JSON is also the YAML that the CLI reads."""
    if isinstance(value, Mapping):
        return json.dumps(dict(value))
    if isinstance(value, float):
        return f"{value:.{decimals}f}".rstrip("0").removesuffix(".")
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
