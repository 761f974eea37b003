#!/usr/bin/python3
"""Check that every #include under src/ points down the layers. Usage: layering.py [SRC]"""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# What each folder may use besides itself. A file belongs to the longest folder that holds it.
SHARED = ("base", "wire", "tree", "json", "policy")
LOOPED = ("loop", *SHARED)
MAY_USE: dict[str, tuple[str, ...]] = {
    "base": (),
    "wire": ("base",),
    "tree": ("wire", "base"),
    "walls": ("wire", "base"),
    "json": ("wire", "base"),
    "policy": ("json", "wire", "base"),
    "loop": ("json", "wire", "base"),
    "cli": SHARED,
    "guest": ("tree", "walls", "wire", "base"),
    "launcher": ("walls", "wire", "base"),
    "warden": ("json", "walls", "wire", "base"),
    "gate": LOOPED,
    "image": LOOPED,
    "duct": ("loop", "wire", "base"),
    "pod": ("duct", "loop", "guest", "launcher", "tree", "walls", "wire", "base"),
    "cluster": ("duct", *LOOPED),
    "daemon": ("daemon/api", "daemon/core", "daemon/tier", "daemon/store", *LOOPED),
    "daemon/api": ("daemon/core", "daemon/furnish", "daemon/tier", "daemon/store", *LOOPED),
    "daemon/core": ("daemon/furnish", "daemon/tier", "daemon/store", *LOOPED),
    "daemon/furnish": SHARED,
    "daemon/tier": LOOPED,
    "daemon/store": LOOPED,
}

# Headers that a folder must not reach, although its layer could: a pattern, and the reason.
MUST_NOT_USE: dict[str, tuple[str, str]] = {
    "launcher": (
        r"wire/(http|url|tar).*|jansson\.h",
        "the privileged launcher parses no HTTP, URL, tar or JSON",
    ),
    "pod": (
        r"(?!guest/brand\.h|guest/steward/gvisor\.h|launcher/syscall_filter\.h)(guest|launcher)/.*",
        "hutch-pod shares only brands and the seccomp filter with the other programs",
    ),
    "wire": (
        r"base/(fd|packet|dir|capture|home|log|proctree)\.h|unistd\.h|sys/socket\.h",
        "wire does no I/O",
    ),
    "policy": (
        r"base/(fd|packet|dir|home|log|proctree)\.h|unistd\.h|sys/socket\.h",
        "policy does no I/O",
    ),
}

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')


@dataclass(frozen=True)
class Include:
    line: int
    target: str  # relative to src/, or as written if it is not ours
    ours: bool


def layer_of(path: str) -> str | None:
    layers = [layer for layer in MAY_USE if path.startswith(f"{layer}/")]
    layer = max(layers, key=len, default=None)
    # A new folder in the daemon must be given a place, rather than pass for the top level.
    return None if layer == "daemon" and path.count("/") > 1 else layer


def read_includes(src: Path, path: Path) -> Iterator[Include]:
    for number, line in enumerate(path.read_text(errors="replace").splitlines(), 1):
        if not (match := INCLUDE.match(line)):
            continue
        quote, name = match.groups()
        folders = [path.parent, src] if quote == '"' else [src]
        found = next((folder / name for folder in folders if (folder / name).is_file()), None)
        if found:
            yield Include(number, os.path.relpath(found, src), ours=True)
        else:
            yield Include(number, name, ours=layer_of(name) is not None)


def objection(layer: str | None, include: Include) -> str | None:
    if layer is None:
        return None
    if layer in MUST_NOT_USE:
        pattern, reason = MUST_NOT_USE[layer]
        if re.fullmatch(pattern, include.target):
            return reason
    if include.ours and layer_of(include.target) not in (layer, *MAY_USE[layer]):
        return f"{layer} may use only {', '.join(('itself', *MAY_USE[layer]))}"
    return None


def reached_through(header: str, includes: dict[str, list[Include]]) -> Iterator[Include]:
    """What a header brings along, leaving out what is already reported in the header itself."""
    pending, seen = [header], {header}
    while pending:
        current = pending.pop()
        for include in includes.get(current, []):
            if include.target not in seen and not objection(layer_of(current), include):
                seen.add(include.target)
                pending.append(include.target)
                yield include


def violations(src: Path) -> Iterator[str]:
    includes = {
        str(path.relative_to(src)): list(read_includes(src, path))
        for path in sorted(src.rglob("*.[ch]"))
    }
    if not includes:
        yield f"{src}: no C files here"
    for name, direct in includes.items():
        layer = layer_of(name)
        if layer is None:
            yield f"{src / name}: its folder has no layer; add one to scripts/layering.py"
        for include in direct:
            place = f"{src / name}:{include.line}"
            if reason := objection(layer, include):
                yield f"{place}: includes {include.target}, but {reason}"
            elif layer_of(include.target) != layer:
                for further in reached_through(include.target, includes):
                    if reason := objection(layer, further):
                        yield f"{place}: {include.target} brings in {further.target}, but {reason}"


def main() -> int:
    found = list(violations(Path(sys.argv[1] if len(sys.argv) > 1 else "src")))
    for violation in found:
        print(violation)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
