"""A kind of file: what it holds, how that is laid out, and how older versions are brought up to date."""

import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from softsense.atomic import replacing
from softsense.errors import ModelFileError
from softsense.modelfile import archive
from softsense.modelfile.layout import Codec, Layout

T = TypeVar("T")
Migration = Callable[[dict[str, Any]], None]
"""Changes a tree of stored names and arrays, in place, from one version to the next."""


class Format(Generic[T]):
    """Files that each hold one `root`. The first of the `migrations` turns version 1 into version 2."""

    def __init__(
        self, root: type[T], layouts: Iterable[Layout], migrations: Sequence[Migration] = ()
    ) -> None:
        self._root, self._codec, self._migrations = root, Codec(layouts), migrations
        self.version = len(migrations) + 1

    def pack(self, value: T) -> bytes:
        """`value` as the bytes of a file. Equal values give equal bytes."""
        return archive.write(self._codec.encode(value), self.version)

    def unpack(self, data: bytes, name: str) -> T:
        """The value that was packed into `data`. Errors call it `name`."""
        return self._read(io.BytesIO(data), name)

    def save(self, value: T, path: str | Path) -> None:
        """Write `value` to a file, whole or not at all."""
        data = self.pack(value)
        with replacing(path, like=".softsense") as temporary:
            temporary.write_bytes(data)

    def load(self, path: str | Path) -> T:
        """The value that was saved at `path`."""
        try:
            with Path(path).open("rb") as file:
                return self._read(file, str(path))
        except OSError as error:
            raise ModelFileError(
                f"Cannot read the model {path}: {error.strerror}. Give a file written by `softsense fit`."
            ) from None

    def _read(self, file: io.BufferedIOBase, name: str) -> T:
        try:
            tree, version = archive.read(file, name, self.version)
            for migrate in self._migrations[version - 1 :]:
                migrate(tree)
            return cast(T, self._codec.decode(self._root, tree))
        except ModelFileError:
            raise
        except (
            Exception
        ) as error:  # zipfile, zlib, json and NumPy each have their own ways to fail on damage.
            detail = str(error).strip('"').partition("\n")[0][:200] or type(error).__name__
            raise ModelFileError(
                f"{name} is damaged or is not a softsense model ({detail}). "
                "Restore it from a copy, or fit the sensor again."
            ) from error
