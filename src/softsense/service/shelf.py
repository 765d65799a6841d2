"""Copies of every model that has run, so that a restart or a rollback never depends on a file that moved."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from softsense.atomic import replacing
from softsense.errors import ModelFileError, SettingsError
from softsense.sensor import SoftSensor
from softsense.service.faults import JournalError


@dataclass(frozen=True)
class Model:
    """A fitted sensor, and the digest of its file."""

    digest: str
    sensor: SoftSensor


class Shelf:
    """The folder `models` inside the state folder."""

    def __init__(self, state: Path) -> None:
        self.folder = state / "models"

    def put(self, path: Path) -> str:
        """Keep a copy of a model file, and give its digest."""
        SoftSensor.load(path)  # so that a fault is reported under the name that the user knows
        digest = _digest(path)
        if not self._path(digest).exists():
            try:
                self.folder.mkdir(exist_ok=True)
                with replacing(self._path(digest)) as copy:
                    shutil.copyfile(path, copy)
                    if _digest(copy) != digest:
                        raise ModelFileError(f"{path} changed while it was being read. Try again.")
            except (OSError, SettingsError) as error:
                raise JournalError(f"Cannot keep a copy of {path} in the state folder. {error}") from error
        return digest

    def get(self, digest: str) -> Model:
        """The model that was kept under `digest`."""
        return Model(digest, SoftSensor.load(self._path(digest)))

    def _path(self, digest: str) -> Path:
        return self.folder / f"{digest}.softsense"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
