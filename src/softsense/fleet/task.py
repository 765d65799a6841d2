"""One sensor's work. Workers write no output, so one that dies leaves nothing half done."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

import softsense
from softsense.errors import DataError, SettingsError, SoftSenseError
from softsense.names import fold
from softsense.settings.config import Member

if TYPE_CHECKING:
    from softsense.plantdata import Export

Action = Literal["fit", "backtest"]


@dataclass(frozen=True)
class Task:
    name: str
    action: Action
    report: bool
    member: Member
    """Its settings, with absolute paths."""
    lab_columns: tuple[str, ...] = ()
    """The other sensors' targets in its process files: lab results, and so not known in time."""

    @property
    def report_name(self) -> str:
        return f"{self.name}.{self.action}.html"

    @property
    def outputs(self) -> list[str]:
        """The names of the files that it makes."""
        return [f"{self.name}.softsense"] * (self.action == "fit") + [self.report_name] * self.report

    def fingerprint(self, digest: Callable[[Path], str]) -> str:
        """A hash of all that decides the result: settings, the files' contents and the program's version."""
        settings = self.member.model_dump(mode="json", exclude={"process", "lab"})
        files = [[digest(file) for file in group] for group in (self.member.process, self.member.lab or ())]
        parts = [softsense.__version__, settings, self.lab_columns, files]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@dataclass(frozen=True)
class Product:
    """What a worker sends back: a summary and the output files, or the reason why not."""

    summary: dict[str, Any] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    error: str | None = None


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None


def work(task: Task, fingerprint: str) -> Product:
    """Do `task`, and never raise: one sensor's failure must not stop the rest."""
    try:
        with TemporaryDirectory() as folder:
            paths = [Path(folder, name) for name in task.outputs]
            summary = _compute(task, *_read(task, fingerprint), paths)
            return Product(summary, {path.name: path.read_bytes() for path in paths})
    except SoftSenseError as error:
        return Product(error=str(error))
    except Exception as error:
        return Product(error=f"Unexpected {type(error).__name__}: {error}")


_last_read: dict[str, tuple[object, "Export"]] = {}


def _read(task: Task, fingerprint: str) -> tuple["Export", "Export | None"]:
    from softsense.plantdata import read_export

    member = task.member
    digests = {file: file_digest(file) for file in member.files}
    if task.fingerprint(digests.__getitem__) != fingerprint:
        raise SettingsError(
            "Its files changed during the run, or the worker has other files or another version of softsense."
        )

    def read(files: tuple[Path, ...], role: Literal["process", "lab"]) -> "Export":
        # The sensors of one unit share their exports, which can take longer to read than to fit.
        key = [(file, digests[file]) for file in files], member.read
        last = _last_read.get(role)
        if last is None or last[0] != key:
            last = _last_read[role] = key, read_export(files, member.read, role=role)
        return last[1]

    return read(member.process, "process"), read(member.lab, "lab") if member.lab else None


def _compute(task: Task, process: "Export", lab: "Export | None", paths: list[Path]) -> dict[str, Any]:
    from softsense.scoring import backtest, review
    from softsense.sensor import SoftSensor

    settings = task.member.sensor()
    barred = set(map(fold, task.lab_columns)) - set(map(fold, settings.include or ()))
    if leaks := [name for name in process.table.columns if fold(name) in barred]:
        settings = settings.model_copy(update={"exclude": (*settings.exclude, *leaks)})
    if task.action == "fit":
        sensor = SoftSensor(config=settings).fit(process, lab)
        sensor.save(paths[0])
        result = review(sensor, process, lab) if task.report else None
        summary = sensor.summary() | {"notes": list(sensor.notes)}
    else:
        result = backtest(process, lab, config=settings)
        summary = result.to_dict()
    summary["notes"] += [f"{name} is not used: it is another sensor's lab result." for name in leaks]
    if task.report and result is not None:
        from softsense.report import write_report

        write_report(result, paths[-1])
    return summary
