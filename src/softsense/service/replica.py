"""An engine that follows the journal. Live running, restarts and warming up a new model all go through it."""

import logging
from collections.abc import Sequence

from softsense.engine import Decision, Estimate
from softsense.errors import DataError, ModelFileError
from softsense.names import fold
from softsense.service.journal import EARLIEST, LATEST, Event, Journal, Snapshot, Values
from softsense.service.publishing import Jolt
from softsense.service.shelf import Model

Reading = tuple[int, Values]

CHUNK = 1000
_LAB_WORK = 10  # a lab result costs a replay about as much as this many readings, or more

log = logging.getLogger(__name__)


class Replica:
    """A model's state after the readings up to `time`, and the events up to the id `event`."""

    def __init__(self, model: Model, snapshot: Snapshot | None = None) -> None:
        self.model, self.clock = model, model.sensor.clock
        self.live = model.sensor.start(snapshot=snapshot.state if snapshot else None)
        self.time, self.event = (snapshot.time, snapshot.event) if snapshot else (EARLIEST, 0)
        self.saved_at = self.time
        self.work = 0
        """What a restart would have to repeat, in readings."""
        self.jolts: set[Jolt] = set()

    @classmethod
    def restored(cls, model: Model, journal: Journal) -> "Replica":
        """The state at the end of the journal."""
        snapshot = journal.snapshot()
        try:
            replica = cls(model, snapshot if snapshot and snapshot.model == model.digest else None)
        except ModelFileError as error:
            log.warning("%s: rebuilding from the journal. %s", journal.sensor, error)
            replica = cls(model)
        replica.catch_up(journal)
        return replica

    def snapshot(self) -> Snapshot:
        """The state as it stands, from which the work is counted afresh."""
        self.saved_at, self.work = self.time, 0
        return Snapshot(self.model.digest, self.time, self.event, self.live.snapshot())

    def step(self, readings: Sequence[Reading]) -> list[Estimate]:
        """Estimate at each of some readings in time order."""
        times = [self.clock.time(tick) for tick, _ in readings]
        estimates = self.live.step_many(times, [values for _, values in readings])
        self.time, self.work = readings[-1][0], self.work + len(readings)
        return estimates

    def apply(self, event: Event) -> Decision | None:
        """Take in a lab report or an action."""
        decision = None
        match event.kind, event.details:
            case "lab", {"sampled_at": sampled, "reported_at": reported, "value": value, "sample_id": name}:
                known = None if reported is None else self.clock.time(reported)
                decision = self.live.observe(self.clock.time(sampled), value, known, name)
            case (("freeze" | "unfreeze"), _):
                self.live.frozen = event.kind == "freeze"
            case "reset", _:
                self.live.reset()
                self.jolts.add("lab")
            case (("reload" | "rollback"), _):
                self.jolts.add("model")
        self.event, self.work = event.id, self.work + _LAB_WORK
        return decision

    def decisions(self) -> list[Decision]:
        """The engine's decisions since the last call."""
        made = self.live.decisions()
        if any(decision.outcome in ("accepted", "corrected", "withdrawn") for decision in made):
            self.jolts.add("lab")
        return made

    def catch_up(self, journal: Journal, until: int = LATEST) -> None:
        """Repeat what the journal holds beyond this state, as far as the reading at `until`."""
        for event in journal.events(self.event):
            if event.after > until:
                break
            self._read_on(journal, event.after)
            self.apply(event)
            self.decisions()
        self._read_on(journal, until)

    def _read_on(self, journal: Journal, until: int) -> None:
        while self.time < until and (readings := journal.readings(self.time, until, CHUNK)):
            if self.time == EARLIEST:
                readings[0] = readings[0][0], {**(journal.fact("standing") or {}), **readings[0][1]}
            try:
                self.step(readings)
            except DataError:
                self.step([(tick, self._without_stray_text(values)) for tick, values in readings])
            self.decisions()
            self.jolts.clear()

    def _without_stray_text(self, values: Values) -> Values:
        """Text in a tag that an earlier model ignored is a bad reading to one that takes it as a number."""
        text = set(map(fold, self.model.sensor.text_tags))
        return {tag: None if isinstance(v, str) and fold(tag) not in text else v for tag, v in values.items()}
