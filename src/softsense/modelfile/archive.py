"""A tree of plain values and arrays, as one zip archive.

header.json    the format's name and version, and a SHA-256 of the rest
value.json     the tree, in which {"$array": n} stands for arrays/n.npy
arrays/n.npy   NumPy's own format, never of objects
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from softsense.errors import ModelFileError

MAX_BYTES = 4 * 2**30
MAX_JSON_BYTES = 128 * 2**20
MAX_EXPANSION = 100
"""We store without compression, but an archiver may have packed the file again."""

_Members = dict[str, bytes]


def write(tree: object, version: int) -> bytes:
    """The bytes of an archive. Equal trees give equal bytes."""
    members: _Members = {}

    def store_array(array: np.typing.NDArray[Any]) -> dict[str, int]:
        buffer, number = io.BytesIO(), len(members)
        np.save(buffer, array, allow_pickle=False)
        members[f"arrays/{number}.npy"] = buffer.getvalue()
        return {"$array": number}

    members["value.json"] = json.dumps(tree, default=store_array).encode()
    header = {"format": "softsense", "version": version, "sha256": _digest(members)}
    members = {"header.json": json.dumps(header).encode(), **members}
    if fault := _excess({name: len(data) for name, data in members.items()}, MAX_BYTES):
        raise ModelFileError(f"The model cannot be saved: {fault}. Train on fewer results or tags.")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return buffer.getvalue()


def read(file: io.BufferedIOBase, name: str, newest_version: int) -> tuple[Any, int]:
    """The tree in an archive, and its version. Damage can raise any exception."""
    if file.read(2) != b"PK":
        raise ModelFileError(f"{name} is not a softsense model. Give a file written by `softsense fit`.")
    limit = min(MAX_BYTES, MAX_EXPANSION * file.seek(0, io.SEEK_END))
    with zipfile.ZipFile(file) as archive:
        sizes = {entry.filename: entry.file_size for entry in archive.infolist() if not entry.is_dir()}
        if fault := _excess(sizes, limit):
            raise ValueError(fault)
        header = json.loads(_extract(archive, "header.json"))
        if header["version"] > newest_version:
            raise ModelFileError(
                f"{name} comes from a newer softsense: its format is version {header['version']}, "
                f"and this one reads up to {newest_version}. Upgrade softsense, or fit the sensor again."
            )
        members = {member: _extract(archive, member) for member in sizes if member != "header.json"}
    if _digest(members) != header["sha256"]:
        raise ValueError("its checksum does not match")

    def load_array(node: dict[str, Any]) -> Any:
        if len(node) != 1 or type(node.get("$array")) is not int:
            return node
        # Each array is taken out once, so that a small file cannot ask for a large one many times over.
        return np.lib.format.read_array(io.BytesIO(members.pop(f"arrays/{node['$array']}.npy")))

    return json.loads(members["value.json"], object_hook=load_array), header["version"]


def _excess(sizes: Mapping[str, int], limit: int) -> str | None:
    if sum(sizes.values()) > limit:
        return f"it unpacks to more than {limit:,} bytes"
    if any(size > MAX_JSON_BYTES for name, size in sizes.items() if name.endswith(".json")):
        return f"it holds more than {MAX_JSON_BYTES:,} bytes of JSON"
    return None


def _extract(archive: zipfile.ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("unknown compression")  # zipfile would unpack the other kinds without a bound.
    with archive.open(entry) as member:
        return member.read(entry.file_size)


def _digest(members: _Members) -> str:
    digest = hashlib.sha256()
    for name in sorted(members):
        digest.update(f"{name} {len(members[name])}\n".encode())
        digest.update(members[name])
    return digest.hexdigest()
