"""Writing a file so that it is either whole or not there."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from softsense.errors import SettingsError


def check_writable(path: str | Path) -> None:
    """Refuse a place where no file can go. Call it before long work, to fail early."""
    path = Path(path)
    if path.exists() and not path.is_file():
        what = "a folder" if path.is_dir() else "not an ordinary file"
        raise SettingsError(f"Cannot write {path}: it is {what}. Give the name of a file.")
    if not path.parent.is_dir():
        raise SettingsError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A temporary file to write, which takes the place of `path` if the block ends well."""
    final = Path(os.path.realpath(path))  # through a link, not over it
    temporary = final.parent / f".{secrets.token_hex(6)}.part{final.suffix}"
    try:
        check_writable(path)
        temporary.touch(exist_ok=False)
        if final.exists():
            shutil.copymode(final, temporary)
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(final)
    except OSError as error:
        cure = (
            "Close any program that has it open, or choose another place."
            if isinstance(error, PermissionError)
            else "Mend that, or choose another place."
        )
        raise SettingsError(f"Cannot write {path}: {error.strerror or error}. {cure}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
