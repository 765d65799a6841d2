"""One sensor in service. Whatever changes it is journalled, inside a transaction that the caller holds."""

import logging
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

from softsense.clock import SECOND
from softsense.engine import Decision
from softsense.service import jumps
from softsense.service.faults import ConflictError
from softsense.service.journal import EARLIEST, LATEST, Event, Journal, Verdict
from softsense.service.publishing import Published, Rules
from softsense.service.replica import CHUNK, Reading, Replica
from softsense.service.shelf import Model
from softsense.service.times import Timebase, Wall, nanoseconds
from softsense.settings.serving import ServeSettings

SNAPSHOT_EVERY = 1000
_MINUTE = 60 * SECOND

log = logging.getLogger(__name__)


class Runner:
    """A model, its journal and its publishing rules."""

    def __init__(self, journal: Journal, model: Model, settings: ServeSettings, wall: Wall) -> None:
        self.name, self.journal, self.model, self.wall = journal.sensor, journal, model, wall
        self.times = Timebase(model.sensor.clock, settings.on_opcua(self.name))
        own = settings.sensor(self.name)
        minute = SECOND if model.sensor.clock.kind == "rows" else _MINUTE  # with no clock, a row is a minute
        hold, ramp = own.hold or settings.hold, own.ramp or settings.ramp or "0s"
        self.rules = Rules(
            nanoseconds(hold) * minute // _MINUTE,
            nanoseconds(ramp) * minute // _MINUTE,
            (own.max_rate or 0) / minute,
        )
        self._retention = nanoseconds(settings.retention)
        self.outcomes: Counter[str] = Counter()
        self.rewinds = 0
        self.restore()

    def restore(self) -> None:
        """Take up the state that the journal holds."""
        self.replica = Replica.restored(self.model, self.journal)
        self.last = next(iter(self.journal.published(1)), None)
        if self.last is None:
            # Sensors that start together would otherwise all take their snapshots in the same cycle.
            self.replica.work += zlib.crc32(self.name.encode()) % SNAPSHOT_EVERY

    def take_over(self, replica: Replica, kind: str, source: str) -> None:
        """Let a model that has caught up with the journal run from here on."""
        details = {"from": self.model.digest, "to": replica.model.digest}
        self.journal.note("previous", self.model.digest if kind == "reload" else None)
        self.journal.note("model", replica.model.digest)
        self.journal.save_snapshot(replica.snapshot())
        self.model, self.replica = replica.model, replica
        self.tell(kind, details, source)

    def feed(self, readings: Sequence[Reading]) -> list[Published]:
        """What is published for each reading. One that was sent before gets the same answer again."""
        answers: list[Published] = []
        run: list[Reading] = []
        in_order = 0
        for tick, values in readings:
            before = run[-1][0] if run else self.replica.time
            in_order = in_order + 1 if tick > before else 0
            # Once two readings have followed in order, none before them is in doubt, whatever the gaps.
            if in_order <= 2 and self._stands_out(tick, before):
                answers += self._advance(run)
                run = []
                if answer := self._repeated(tick, values):
                    answers.append(answer)
                    continue
                self._untangle(tick)
            run.append((tick, values))
        return answers + self._advance(run)

    def tell(self, kind: str, details: dict[str, Any], source: str) -> Verdict | None:
        """Take in a lab report, for which there is a verdict, or an action."""
        if kind != "lab":
            log.info("%s: %s %s (%s)", self.name, kind, details or "", source)
        return self._take(Event(kind, details, source, self.wall.now()))

    def rewind(self, tick: int) -> None:
        """Go on as if no reading later than `tick` had come. Lab reports and actions still count."""
        self.rewinds += 1
        events = self.journal.cut(tick)
        self.restore()
        for event in events:
            self._take(event)

    def _stands_out(self, tick: int, before: int) -> bool:
        return before != EARLIEST and not 0 < tick - before <= jumps.JUMP * self.replica.live.period

    def _repeated(self, tick: int, values: object) -> Published | None:
        if not (known := self.journal.readings(tick - 1, tick, 1)):
            return None
        if known[0][1] != values:
            raise ConflictError(
                f"time: {self.name} already has a reading at {self.times.text(tick)}, with other values."
            )
        return self.journal.published(1, tick, tick)[0]

    def _untangle(self, tick: int) -> None:
        """Make room for a reading that does not simply follow the last one, or refuse it."""
        if not self.times.by_wall:
            reach = jumps.RECENT + jumps.LONGEST_RUN * (tick < self.replica.time)
            arrivals, fitted = self.journal.arrivals(reach), self.model.sensor.fitted
            recent = list(arrivals)
            ousted_by, aside = self.journal.fact("set aside") or (None, [])
            if wild := jumps.count_wild(arrivals, tick, fitted):
                self._set_aside(recent[:-wild], tick)
            elif ousted_by == recent[-1] and jumps.was_right_after_all(aside[-1][0], recent, tick, fitted):
                self._set_aside(recent[:-1], None)
                self._advance(aside)
        if tick <= self.replica.time:
            raise ConflictError(
                f"time: {self.times.text(tick)} is earlier than the last reading of {self.name}, at "
                f"{self.times.text(self.replica.time)}. Send readings in time order. If the later times are "
                "the wrong ones, take them back with the route `rewind`."
            )

    def _set_aside(self, kept: list[int], ousted_by: int | None) -> None:
        last = kept[-1] if kept else EARLIEST
        readings = self.journal.readings(last, LATEST, jumps.LONGEST_RUN)
        self.rewind(last)
        self.journal.note("set aside", (ousted_by, readings))
        for tick, values in readings:
            self.tell("set aside", {"time": self.times.text(tick), "values": values}, "service")

    def _advance(self, run: list[Reading]) -> list[Published]:
        rows: list[Published] = []
        while len(rows) < len(run):
            # The last reading goes alone, to be taken back alone. A ramp must see each lab result come.
            size = 1 if self.rules.ramp else max(1, min(CHUNK, len(run) - len(rows) - 1))
            rows += self._publish(run[len(rows) : len(rows) + size])
        return rows

    def _publish(self, readings: list[Reading]) -> list[Published]:
        replica, rows = self.replica, []
        if replica.work >= SNAPSHOT_EVERY:
            self._checkpoint()  # before the step, when the last reading has been followed and so is not wild
        estimates = replica.step(readings)
        self._record(replica.decisions())
        for (tick, _), estimate in zip(readings, estimates, strict=True):
            self.last = self.rules.publish(tick, estimate, self.last, replica.jolts)
            rows.append(self.last)
            if estimate.estimate is not None:
                replica.jolts.clear()
        self.journal.add_readings((values for _, values in readings), rows, self.wall.now())
        return rows

    def _checkpoint(self) -> None:
        live, earlier = self.replica.live, self.replica.saved_at
        self.journal.save_snapshot(self.replica.snapshot())
        if earlier != EARLIEST:
            # Retention runs on the wall clock, and a new model's needs on the data's, from the snapshot
            # before this one. So neither wrong timestamps nor a clock set wrong can wipe the journal.
            needed = earlier - live.memory - live.horizon
            self.journal.prune(needed, self.wall.now() - self._retention, 4 * SNAPSHOT_EVERY)

    def _take(self, event: Event) -> Verdict | None:
        event = event._replace(after=self.replica.time)
        decision = self.replica.apply(event._replace(id=self.journal.add_event(event)))
        if decision is None:
            return None
        self._record([decision] if decision.outcome == "pending" else self.replica.decisions())
        return self._verdict(decision)

    def _record(self, decisions: list[Decision]) -> None:
        if decisions:
            self.journal.add_verdicts(map(self._verdict, decisions), self.replica.time)
            self.outcomes.update(decision.outcome for decision in decisions)

    def _verdict(self, made: Decision) -> Verdict:
        sampled, reported = map(self.times.clock.tick, (made.sampled_at, made.reported_at))
        return Verdict(sampled, reported, made.value, made.sample_id, made.outcome, made.reason)
