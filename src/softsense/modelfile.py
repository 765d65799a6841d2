"""The saved format: one zip archive of JSON and arrays, which can hold no code.

header.json    the format's name and version, and a SHA-256 of the rest
value.json     a tree of plain values, where {"$array": n} stands for arrays/n.npy
arrays/n.npy   NumPy's own format, never of objects

The file names no classes: the tree is rebuilt from the annotations of the class that the caller expects.
"""

import dataclasses
import hashlib
import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import BaseModel

from softsense.atomic import replacing
from softsense.errors import ModelFileError

VERSION = 1
MAX_BYTES = 4 * 2**30
MAX_JSON_BYTES = 128 * 2**20
MAX_EXPANSION = 100  # we store without compression, but an archiver may have packed the file again

T = TypeVar("T")
_Members = dict[str, bytes]


def save(value: object, path: str | Path) -> None:
    """Write `value` to a file, whole or not at all."""
    data = pack(value)
    with replacing(path, like=".softsense") as temporary:
        temporary.write_bytes(data)


def load(cls: type[T], path: str | Path) -> T:
    """The `cls` that was saved at `path`."""
    try:
        with Path(path).open("rb") as file:
            return _read(cls, file, str(path))
    except OSError as error:
        raise ModelFileError(
            f"Cannot read the model {path}: {error.strerror}. Give a file written by `softsense fit`."
        ) from None


def pack(value: object) -> bytes:
    """`value` as the bytes of an archive. Equal values give equal bytes."""
    members: _Members = {}
    members["value.json"] = json.dumps(_encode(value, members)).encode()
    header = {"format": "softsense", "version": VERSION, "sha256": _digest(members)}
    members = {"header.json": json.dumps(header).encode(), **members}
    if fault := _excess({name: len(data) for name, data in members.items()}, MAX_BYTES):
        raise ModelFileError(f"The model cannot be saved: {fault}. Train on fewer results or tags.")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return buffer.getvalue()


def unpack(cls: type[T], data: bytes, name: str) -> T:
    """The `cls` that was packed into `data`. Errors call it `name`."""
    return _read(cls, io.BytesIO(data), name)


def _read(cls: type[T], file: io.BufferedIOBase, name: str) -> T:
    if file.read(2) != b"PK":
        raise ModelFileError(f"{name} is not a softsense model. Give a file written by `softsense fit`.")
    limit = min(MAX_BYTES, MAX_EXPANSION * file.seek(0, io.SEEK_END))
    try:
        with zipfile.ZipFile(file) as archive:
            sizes = {entry.filename: entry.file_size for entry in archive.infolist() if not entry.is_dir()}
            if fault := _excess(sizes, limit):
                raise ValueError(fault)
            header = json.loads(_extract(archive, "header.json"))
            if header["version"] > VERSION:
                raise ModelFileError(
                    f"{name} comes from a newer softsense: its format is version {header['version']}, "
                    f"and this one reads up to {VERSION}. Upgrade softsense, or fit the sensor again."
                )
            members = {member: _extract(archive, member) for member in sizes if member != "header.json"}
        if _digest(members) != header["sha256"]:
            raise ValueError("its checksum does not match")
        return cast(T, _decode(cls, json.loads(members["value.json"]), members))
    except ModelFileError:
        raise
    except Exception as error:  # zipfile, zlib, json and NumPy each have their own ways to fail on damage
        detail = str(error).strip('"').partition("\n")[0][:200] or type(error).__name__
        raise ModelFileError(
            f"{name} is damaged or is not a softsense model ({detail}). "
            "Restore it from a copy, or fit the sensor again."
        ) from error


def _excess(sizes: Mapping[str, int], limit: int) -> str | None:
    if sum(sizes.values()) > limit:
        return f"it unpacks to more than {limit:,} bytes"
    if any(size > MAX_JSON_BYTES for name, size in sizes.items() if name.endswith(".json")):
        return f"it holds more than {MAX_JSON_BYTES:,} bytes of JSON"
    return None


def _extract(archive: zipfile.ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("unknown compression")  # zipfile unpacks the other kinds without a bound
    with archive.open(entry) as member:
        return member.read(entry.file_size)


def _digest(members: _Members) -> str:
    digest = hashlib.sha256()
    for name in sorted(members):
        digest.update(f"{name} {len(members[name])}\n".encode())
        digest.update(members[name])
    return digest.hexdigest()


def _encode(value: Any, members: _Members) -> Any:
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray():
            buffer, number = io.BytesIO(), len(members)
            np.save(buffer, value, allow_pickle=False)
            members[f"arrays/{number}.npy"] = buffer.getvalue()
            return {"$array": number}
        case tuple() | list():
            return [_encode(item, members) for item in value]
        case Mapping():
            return {str(key): _encode(item, members) for key, item in value.items()}
        case BaseModel():
            return value.model_dump(mode="json")
    fields = (field.name for field in dataclasses.fields(value) if field.init)
    return {name: _encode(getattr(value, name), members) for name in fields}


@cache
def _fields(cls: Any) -> dict[str, Any]:
    """The stored fields of a dataclass, with their annotations. Any other class has none."""
    if not dataclasses.is_dataclass(cls):
        return {}
    hints = get_type_hints(cls)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls) if field.init}


def _resolve(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    """The class that an annotation names, and its arguments."""
    origin = get_origin(hint) or hint
    if hasattr(origin, "__value__"):  # an alias made by the `type` statement, as NDArray may be
        return _resolve(origin.__value__)
    return {UnionType: Union, Mapping: dict, Sequence: tuple}.get(origin, origin), get_args(hint)


def _fits(hint: Any, node: Any) -> bool:
    """Whether `node` has the outward shape of `hint`, which picks the member of a union."""
    cls, args = _resolve(hint)
    if cls is Union:
        return any(_fits(arg, node) for arg in args)
    if cls is Literal:
        return node in args
    if cls in (NoneType, bool, str):
        return type(node) is cls
    if cls in (int, float):
        return isinstance(node, (int, cls))
    if cls in (tuple, list):
        return isinstance(node, list)
    if cls in (Any, object):
        return True
    if not isinstance(node, dict) or (cls is np.ndarray) != (isinstance(node.get("$array"), int)):
        return False
    kind = _fields(cls).get("kind")
    return kind is None or _fits(kind, node.get("kind"))


def _decode(hint: Any, node: Any, members: _Members) -> Any:
    if not _fits(hint, node):
        raise ValueError(f"expected {getattr(hint, '__name__', hint)}, found {type(node).__name__}")
    cls, args = _resolve(hint)
    if cls is Union:
        return _decode(next(arg for arg in args if _fits(arg, node)), node, members)
    if cls is np.ndarray:
        # Popped, so that a small file cannot ask for one large array many times over.
        return np.lib.format.read_array(io.BytesIO(members.pop(f"arrays/{node['$array']}.npy")))
    if cls in (tuple, list):
        fixed = get_origin(hint) is tuple and args[-1] is not Ellipsis
        hints = args if fixed else args[:1] * len(node)
        return cls(_decode(each, item, members) for each, item in zip(hints, node, strict=True))
    if cls is dict:
        key = int if args[0] is int else str
        return {key(name): _decode(args[1], item, members) for name, item in node.items()}
    if hasattr(cls, "model_validate"):
        return cls.model_validate(node)
    if fields := _fields(cls):
        return cls(**{name: _decode(fields[name], item, members) for name, item in node.items()})
    return node
