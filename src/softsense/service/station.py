"""All the sensors of one process, and the transactions that keep their engines in step with the journal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from statistics import median_high
from typing import Any

from softsense.clock import SECOND
from softsense.errors import SoftSenseError
from softsense.sensor import SoftSensor
from softsense.service.database import Database
from softsense.service.faults import ConflictError, UnknownSensorError
from softsense.service.journal import Journal, Verdict
from softsense.service.opcua.wiring import check_wiring
from softsense.service.publishing import Published
from softsense.service.replica import Reading, Replica
from softsense.service.runner import Runner
from softsense.service.shelf import Model, Shelf, check_successor, name_models
from softsense.service.times import Wall, nanoseconds
from softsense.settings.serving import ServeSettings


class Station:
    """The service without its faces. Any thread may call it."""

    def __init__(
        self, files: Iterable[Path], state: Path, settings: ServeSettings, wall: Wall | None = None
    ) -> None:
        self.files, self.state = name_models(files, settings), state
        self.settings, self.wall = settings, wall or Wall()
        self.database, self._shelf = Database(state), Shelf(state)
        self.runners: dict[str, Runner] = {}
        self.link_fault: str | None = None
        self.sensor_faults: dict[str, str] = {}
        self._astray: set[str] = set()
        """Sensors whose engines ran ahead of a transaction that failed."""
        try:
            for name in self.files:
                self._open(name)
            check_wiring(self._sensors(), settings)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Let go of the state folder."""
        self.database.close()

    def __getitem__(self, name: str) -> Runner:
        if name not in self.runners:
            raise UnknownSensorError(f"There is no sensor {name!r}. GET /sensors lists them.")
        with self.database.lock:
            runner = self.runners[name]
            if name in self._astray:
                digest = runner.journal.fact("model")
                runner.restore(runner.model if digest == runner.model.digest else self._shelf.get(digest))
                self._astray.remove(name)
        return runner

    def feed(self, readings: Mapping[str, Sequence[Reading]]) -> dict[str, list[Published]]:
        """Give each sensor its readings. All are on the disk when this returns, or none are."""
        with self._changing(readings) as fed:
            # The doubtful go first, since every engine that stepped before a refusal has to be restored.
            runners = sorted(fed, key=lambda runner: runner.expect(readings[runner.name]))
            return {runner.name: runner.feed(readings[runner.name]) for runner in runners}

    def report(
        self, name: str, labs: Sequence[dict[str, Any]], source: str, **facts: object
    ) -> list[Verdict]:
        """Give a sensor lab reports, and note `facts` in the same transaction."""
        with self._changing([name]) as [runner]:
            for key, value in facts.items():
                runner.journal.note(key, value)
            return [verdict for lab in labs if (verdict := runner.tell("lab", lab, source))]

    def act(self, name: str, action: str, source: str) -> None:
        """Freeze, unfreeze or reset a sensor's lab updates."""
        with self._changing([name]) as [runner]:
            runner.tell(action, {}, source)

    def rewind(self, name: str, tick: int, source: str) -> None:
        """Set aside a sensor's readings later than `tick`."""
        with self._changing([name]) as [runner]:
            runner.set_aside(tick, source)
            runner.tell("rewind", {"to": runner.times.text(tick)}, source)

    def reload(self, name: str, source: str) -> None:
        """Run whatever model the sensor's file now holds."""
        self._swap(self[name], self._shelf.put(self.files[name]), "reload", source)

    def rollback(self, name: str, source: str) -> None:
        """Put back the model that the last reload replaced."""
        runner = self[name]
        if (digest := runner.journal.fact("previous")) is None:
            raise ConflictError(f"{name} has no earlier model to put back.")
        self._swap(runner, self._shelf.get(digest), "rollback", source)

    def current(self, name: str) -> Published | None:
        """A sensor's last value, marked down if its readings have stopped. None before the first."""
        with self.database.lock:
            runner = self[name]
            last, arrivals = runner.last, list(runner.journal.arrivals(6).values())
        if last is None:
            return None
        silence = self.wall.now() - arrivals[-1]
        if self.settings.opcua and runner.times.by_wall:
            if cause := self.link_fault or self.database.fault:
                return runner.rules.outage(last, silence, cause)
            patience = 3 * nanoseconds(self.settings.opcua.cycle) + 5 * SECOND * self.wall.speed
        else:
            usual = median_high([b - a for a, b in pairwise(arrivals)] or [0])
            patience = 3 * max(usual, runner.replica.live.period, 20 * SECOND)
        if silence <= patience:
            return last
        return runner.rules.outage(last, silence - patience, self.database.fault or "readings have stopped")

    def _sensors(self) -> dict[str, SoftSensor]:
        return {name: runner.model.sensor for name, runner in self.runners.items()}

    def _open(self, name: str) -> None:
        journal, filed = Journal(self.database, name), self._shelf.put(self.files[name])
        running = journal.fact("model")
        model = filed if running in (None, filed.digest) else self._shelf.get(running)
        runner = self.runners[name] = Runner(journal, model, self.settings, self.wall)
        # A file that has not changed must not undo a rollback.
        if running and journal.fact("file") != filed.digest:
            self._swap(runner, filed, "reload", "start")
        if not running:
            with self.database.transaction():
                journal.note("model", filed.digest)
                journal.note("file", filed.digest)

    def _swap(self, runner: Runner, model: Model, kind: str, source: str) -> None:
        check_successor(runner.name, runner.model.sensor, model.sensor)
        check_wiring(self._sensors() | {runner.name: model.sensor}, self.settings)
        with self.database.lock:
            rewinds, until = self[runner.name].rewinds, runner.replica.time
        replica = Replica(model)
        if model.digest != runner.model.digest:
            replica.catch_up(runner.journal, until)  # the long part, while the old model keeps running
        with self._changing([runner.name]):
            if kind == "reload":
                runner.journal.note("file", model.digest)
            if model.digest != runner.model.digest:
                replica = replica if runner.rewinds == rewinds else Replica(model)
                replica.catch_up(runner.journal)
                runner.take_over(replica, kind, source)

    @contextmanager
    def _changing(self, names: Iterable[str]) -> Iterator[list[Runner]]:
        with self.database.lock:
            runners = [self[name] for name in names]
            marks = [_mark(runner) for runner in runners]
            try:
                with self.database.transaction():
                    yield runners
            except BaseException as error:
                for runner, mark in zip(runners, marks, strict=True):
                    if _mark(runner) != mark or not isinstance(error, SoftSenseError):
                        self._astray.add(runner.name)
                raise


def _mark(runner: Runner) -> tuple[Replica, int, int]:
    return runner.replica, runner.replica.time, runner.replica.event
