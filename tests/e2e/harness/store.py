"""The image store, as the host sees it."""

import gzip
import io
import json
import os
import tarfile
from pathlib import Path
from typing import Any

from . import oci
from .install import Hutch


def archive(image: oci.Image, name: str | None = None, **replaced: bytes) -> bytes:
    """An OCI archive. `replaced` gives other content for some of its paths."""
    return oci.tar(oci.file(*each) for each in (image.layout(name) | replaced).items())


def blob_path(digest: str) -> str:
    return "blobs/" + digest.replace(":", "/")


def add(hutch: Hutch, content: oci.Image | bytes, name: str) -> Any:
    content = content if isinstance(content, bytes) else archive(content)
    return hutch("image", "import", "--json", "-", name, stdin=content).json


def tree(hutch: Hutch, record: Any) -> Path:
    return hutch.home / "store/trees" / str(record["tree"])


def contents(hutch: Hutch) -> set[str]:
    return {f"{path.parent.name}/{path.name}" for path in hutch.home.glob("store/*/*")}


def names(top: Path) -> set[str]:
    found = [Path(at, name) for at, dirs, files in os.walk(top) for name in dirs + files]
    return {str(path.relative_to(top)) for path in found}


def members(content: bytes) -> dict[str, tuple[tarfile.TarInfo, bytes]]:
    with tarfile.open(fileobj=io.BytesIO(content)) as tar:
        files = [(each, tar.extractfile(each) if each.isfile() else None) for each in tar]
        return {each.name: (each, file.read() if file else b"") for each, file in files}


def manifest(exported: bytes) -> Any:
    files = members(exported)
    listed = json.loads(files["index.json"][1])["manifests"][0]
    return json.loads(files[blob_path(listed["digest"])][1])


def top_layer(exported: bytes) -> dict[str, tuple[tarfile.TarInfo, bytes]]:
    digest = manifest(exported)["layers"][-1]["digest"]
    return members(gzip.decompress(members(exported)[blob_path(digest)][1]))
