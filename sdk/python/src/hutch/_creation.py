"""Making a box, and widening one: through the API where the CLI would add nothing."""

import asyncio
import contextlib
import functools
import json
import os
import secrets
from collections.abc import Mapping
from pathlib import Path

from . import _cli, _options
from ._client import Call, Client
from ._daemon import Local
from ._errors import HutchError, InvalidRequestError, invalid
from ._options import Rule
from ._values import Json, StrPath, given, segment

# With rules go the caller's mirrors, proxies and authorities; a profile may bring rules. The CLI
# notes `out` down, so that `hutch rm` still delivers it if this process dies.
NEED_THE_CLI = (*_options.LOCAL, "allow", "secrets", "secret_values", "profile", "out")
COPIED = ("inputs", "project", "show")
CLI_OBTAINS = ("no_such_image", "no_kernel")
CLEAN_UP_SECONDS = 5


def once() -> dict[str, str]:
    """The header that makes a request safe to repeat."""
    return {"Idempotency-Key": secrets.token_hex(16)}


def check_out(out: StrPath | None) -> Path | None:
    """Before there is a box whose work would have nowhere to go."""
    if out is None:
        return None
    path = Path(out).resolve()
    nearest = next(each for each in (path, *path.parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise invalid(f"`out`: {nearest} is not a writable directory", "Choose another.")
    return path


async def create(client: Client, options: Json) -> tuple[Json, Path | None]:
    """The new box, and where its /out is to go unless the CLI sees to that."""
    local = client.address
    if not isinstance(local, Local):
        out = check_out(options.get("out"))
        request = _remote_request(options)
        if not any(options.get(name) for name in COPIED):
            return await _post(client, request), out
        return await _create_by_cli(client, options), out
    if not any(options.get(name) for name in NEED_THE_CLI) and not _may_have_profiles(local):
        try:
            return await _post(client, _options.to_request(options)), None
        except HutchError as error:
            if error.code not in CLI_OBTAINS or not _cli.is_there():
                raise
    return await _create_by_cli(client, options), None


async def _create_by_cli(client: Client, options: Json) -> Json:
    words, values = _options.to_arguments(options)
    said = await _cli.run(client.io, client.address, ["create", "--json", *words], values)
    return _noting_warnings(json.loads(said))


async def allow(
    client: Client, box_id: str, rules: list[Rule], bindings: list[str], values: Mapping[str, str]
) -> None:
    if isinstance(client.address, Local):
        words = ["allow", "--json", *(f"--secret={each}" for each in bindings), "--", box_id]
        await _cli.run(client.io, client.address, [*words, *map(_options.to_word, rules)], values)
        return
    request = given(
        allow=rules or None,
        secrets=bindings or None,
        secret_values=_options.secret_values(bindings, values) or None,
    )
    await client.ask(Call("POST", f"/v1/boxes/{segment(box_id)}/allow", json=request))


def _remote_request(options: Json) -> Json:
    for name in _options.LOCAL:
        if options.get(name) and name not in COPIED:
            raise InvalidRequestError(
                "unsupported",
                f"`{name}` does not work with a remote daemon",
                "Send files with `filesystem.upload`; the key's profile decides the rest.",
            )
    values = _options.secret_values(options.get("secrets", []), options.get("secret_values", {}))
    return _options.to_request(options) | given(secret_values=values or None)


async def _post(client: Client, request: Json) -> Json:
    call = Call("POST", "/v1/boxes", json=request, headers=once(), repeatable=True)
    try:
        return _noting_warnings(await client.ask(call))
    except (asyncio.CancelledError, KeyboardInterrupt):
        await _take_back(client, call)
        raise


async def _take_back(client: Client, creation: Call) -> None:
    """A box that nobody waits for would stay until its ttl. Asking again tells its id."""
    creation.repeatable, creation.head_seconds = False, CLEAN_UP_SECONDS
    with contextlib.suppress(HutchError, TimeoutError):
        box = await client.ask(creation)
        path = f"/v1/boxes/{segment(box['id'])}"
        await client.ask(Call("DELETE", path, head_seconds=CLEAN_UP_SECONDS))


def _may_have_profiles(local: Local) -> bool:
    """A manifest's `default` profile applies unasked. When in doubt, the CLI decides."""
    manifest = Path(local.home, "manifest.yaml")
    if not os.path.lexists(manifest):
        return False
    try:
        return not manifest.is_file() or b"profiles" in manifest.read_bytes()
    except OSError:
        return True


def _noting_warnings(box: Json) -> Json:
    for warning in box["warnings"]:
        _warn_once(warning)
    return box


@functools.lru_cache(maxsize=256)
def _warn_once(warning: str) -> None:
    _cli.log.warning("hutch: warning: %s", warning)
