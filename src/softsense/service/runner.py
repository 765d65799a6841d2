"""One sensor in service. Whatever changes it is journalled, inside a transaction that the caller holds."""

import logging
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

from softsense.clock import SECOND
from softsense.engine import Decision
from softsense.service.faults import ConflictError
from softsense.service.journal import EARLIEST, LATEST, Event, Journal, Verdict
from softsense.service.jumps import JUMP, LONGEST_RUN, Referee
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
        self.name, self.journal, self.wall = journal.sensor, journal, wall
        self._referee, self._by_wall = Referee(journal, wall), settings.on_opcua(self.name)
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
        self.restore(model)

    @property
    def model(self) -> Model:
        return self.replica.model

    def restore(self, model: Model) -> None:
        """Take up the state that the journal holds."""
        self.replica = Replica.restored(model, self.journal)
        self.times = Timebase(model.sensor.clock, self._by_wall)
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
        self.replica, self.times = replica, Timebase(replica.clock, self._by_wall)
        self.tell(kind, details, source)

    def expect(self, readings: Sequence[Reading]) -> bool:
        """Note that these readings were sent, taken or not, and say whether they look sure to be taken."""
        if not readings:
            return True
        self._referee.hear(readings[-1][0], self.replica)
        has_text = any(str in map(type, values.values()) for _, values in readings)
        return readings[0][0] > self.replica.time and not has_text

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
                if self.journal.readings(tick - 1, tick, 1) == [(tick, values)]:
                    answers += self.journal.published(1, tick, tick)
                    continue
                self._untangle(tick)
            run.append((tick, values))
        return answers + self._advance(run)

    def tell(self, kind: str, details: dict[str, Any], source: str) -> Verdict | None:
        """Take in a lab report, for which there is a verdict, or an action."""
        if kind != "lab":
            said = "".join(f" {key} {value}" for key, value in details.items())
            log.info("%s: %s%s, by %s", self.name, kind, said, source)
        return self._take(Event(kind, details, source, self.wall.now()))

    def set_aside(self, after: int, source: str, ousted_by: int | None = None) -> None:
        """Go on as if no reading later than `after` had come. Lab reports and actions still count.

        The readings stay on record, among the actions.
        """
        journal, text, now = self.journal, self.times.text, self.wall.now()
        kept = at = max(journal.arrivals(1, after), default=EARLIEST)
        while readings := journal.readings(at, LATEST, LONGEST_RUN):
            # A run that fits in one part can be brought back, if what ousted it proves wrong in turn.
            journal.note("set aside", (ousted_by, readings) if at == kept else None)
            for at, values in readings:
                journal.add_event(Event("set aside", {"time": text(at), "values": values}, source, now, kept))
            log.warning("%s: readings from %s to %s are set aside", self.name, text(readings[0][0]), text(at))
        self.rewinds += 1
        events = journal.cut(kept)
        self.restore(self.model)
        for event in events:
            if event.source == "opcua":  # its reporting time came from the same wrong clock
                event.details["reported_at"] = None
            self._take(event)

    def _stands_out(self, tick: int, before: int) -> bool:
        return before != EARLIEST and not 0 < tick - before <= JUMP * self.replica.live.period

    def _untangle(self, tick: int) -> None:
        """Make room for a reading that does not simply follow the last one, or refuse it."""
        last, text = self.replica.time, self.times.text
        ousted_by, aside = self.journal.fact("set aside") or (None, [])
        if (sound := self._referee.last_sound(tick, self.replica)) < last:
            self.set_aside(sound, "service", tick)
        elif ousted_by == last and self._referee.was_right_after_all(aside[-1][0], tick, self.replica):
            self.set_aside(last - 1, "service")
            self._advance(aside)
        elif self.journal.published(1, tick, tick):
            raise ConflictError(
                f"time: {self.name} already has a reading at {text(tick)}, with other values."
            )
        elif tick < last:
            raise ConflictError(
                f"time: {text(tick)} is earlier than the last reading of {self.name}, at {text(last)}. Send "
                "readings in time order. If the later times are the wrong ones, use the route `rewind`."
            )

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
            # before this one. So both clocks must be wrong to prune too early, and even then it goes slowly.
            needed = earlier - live.memory - live.horizon
            self.journal.prune(needed, self.wall.now() - self._retention, 4 * SNAPSHOT_EVERY)

    def _take(self, event: Event) -> Verdict | None:
        event = event._replace(after=self.replica.time)
        decision = self.replica.apply(event._replace(id=self.journal.add_event(event)))
        if event.kind == "reset":
            used = [one for one in self.journal.standing(LATEST) if one.outcome in ("accepted", "corrected")]
            forgotten = [one._replace(outcome="withdrawn", reason="forgotten at a reset") for one in used]
            self.journal.add_verdicts(forgotten, event.after)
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
