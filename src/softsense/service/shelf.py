"""Model files: the names that they give, the copies kept of them, and which may follow which."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from softsense.atomic import replacing
from softsense.errors import SettingsError
from softsense.names import fold
from softsense.sensor import SoftSensor
from softsense.service.faults import ConflictError, JournalError
from softsense.settings.serving import ServeSettings

_CLOCKS = {"rows": "row numbers", "naive": "times without a zone", "zoned": "times with a zone"}


@dataclass(frozen=True)
class Model:
    """A fitted sensor, and the digest of its file."""

    digest: str
    sensor: SoftSensor


class Shelf:
    """A copy of every model that has run, so that a rollback never depends on a file that was replaced."""

    def __init__(self, state: Path) -> None:
        self.folder = state / "models"

    def put(self, path: Path) -> Model:
        """Keep a copy of a model file."""
        SoftSensor.load(path)  # so that a fault is reported under the name that the user knows
        try:
            content = path.read_bytes()
            digest = hashlib.sha256(content).hexdigest()[:16]
            if not self._path(digest).exists():
                self.folder.mkdir(exist_ok=True)
                with replacing(self._path(digest)) as copy:
                    copy.write_bytes(content)
        except (OSError, SettingsError) as error:
            raise JournalError(f"Cannot keep a copy of {path} in the state folder. {error}") from error
        return self.get(digest)

    def get(self, digest: str) -> Model:
        """The model that was kept under `digest`."""
        return Model(digest, SoftSensor.load(self._path(digest)))

    def _path(self, digest: str) -> Path:
        return self.folder / f"{digest}.softsense"


def name_models(files: Iterable[Path], settings: ServeSettings) -> dict[str, Path]:
    """Each sensor's model file, under its name."""
    named: dict[str, Path] = {}
    for file in files:
        if named.setdefault(file.stem, file) != file:
            raise SettingsError(
                f"{named[file.stem]} and {file} would both be named {file.stem!r}. Rename one."
            )
    if not named:
        raise SettingsError("Name at least one model file to serve.")
    for name in settings.sensors.keys() - named.keys():
        raise SettingsError(
            f"The config has [serve.sensors.{name}], but no model file has that name. "
            f"They are: {', '.join(named)}."
        )
    return named


def check_successor(name: str, old: SoftSensor, new: SoftSensor) -> None:
    """The journal's times and lab results must mean the same to the new model."""
    if fold(old.settings.target) != fold(new.settings.target):
        change = f"estimates {new.settings.target!r}, not {old.settings.target!r}"
    elif old.clock.kind != new.clock.kind:
        change = f"counts in {_CLOCKS[new.clock.kind]}, not {_CLOCKS[old.clock.kind]}"
    else:
        return
    raise ConflictError(
        f"The new model of {name} {change}, so it cannot take over the journal. "
        "Give its file another name, or start it with another folder for --state."
    )
