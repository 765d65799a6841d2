"""One sensor's record of everything that it was told, published and decided.

Readings are ordered by their times. Every other event notes the reading that it came `after`.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from softsense.engine.labs import Report, first_reports
from softsense.service.database import Database
from softsense.service.publishing import Published

EARLIEST, LATEST = -(2**63), 2**63 - 1
Values = Mapping[str, float | str | None]

_PUBLISHED = ", ".join(Published._fields)
_ADD_READING = f"INSERT INTO readings (sensor, received, tags, {_PUBLISHED}) VALUES (?, ?, ?{', ?' * 13})"
_ARRIVALS = "SELECT time, received FROM readings WHERE sensor = ? AND time"


class Event(NamedTuple):
    """A lab report (kind `lab`), or an action by an operator or the service."""

    kind: str
    details: dict[str, Any]
    source: str
    received: int
    after: int = EARLIEST
    id: int = 0


class Verdict(NamedTuple):
    """What the engine decided about a lab report."""

    sampled_at: int
    reported_at: int | None
    value: float | None
    sample_id: str | None
    outcome: str
    reason: str


_VERDICT = ", ".join(Verdict._fields)


class Snapshot(NamedTuple):
    """An engine's state, once it has taken in the readings up to `time` and the events up to `event`."""

    model: str
    time: int
    event: int
    state: bytes


class Journal:
    """The rows of the database that belong to one sensor."""

    def __init__(self, database: Database, sensor: str) -> None:
        self.database, self.sensor = database, sensor

    def _run(self, statement: str, *values: object) -> list[Any]:
        return self.database.run(statement, self.sensor, *values)

    def add_readings(self, values: Iterable[Values], rows: Iterable[Published], received: int) -> None:
        """Record readings with what was published for them."""
        pairs = zip(values, rows, strict=True)
        self.database.run_many(_ADD_READING, [(self.sensor, received, _text(v), *row) for v, row in pairs])

    def readings(self, after: int, until: int, limit: int) -> list[tuple[int, Values]]:
        """The first readings later than `after`, up to and including `until`."""
        query = "SELECT time, tags FROM readings WHERE sensor = ? AND time > ? AND time <= ?"
        rows = self._run(query + " ORDER BY time LIMIT ?", after, until, limit)
        return [(time, from_json(tags)) for time, tags in rows]

    def last_values(self) -> Values:
        """The tags of the last reading."""
        rows = self._run("SELECT tags FROM readings WHERE sensor = ? ORDER BY time DESC LIMIT 1")
        return from_json(rows[0][0]) if rows else {}

    def published(self, limit: int, since: int = EARLIEST, until: int = LATEST) -> list[Published]:
        """The last rows published between two times, oldest first."""
        query = f"SELECT {_PUBLISHED} FROM readings WHERE sensor = ? AND time BETWEEN ? AND ?"
        rows = self._run(query + " ORDER BY time DESC LIMIT ?", since, until, limit)
        return [Published(*row) for row in reversed(rows)]

    def arrivals(self, limit: int, until: int = LATEST) -> dict[int, int]:
        """The times of the last readings up to `until`, oldest first, each with when it was received."""
        return dict(reversed(self._run(f"{_ARRIVALS} <= ? ORDER BY time DESC LIMIT ?", until, limit)))

    def arrivals_from(self, since: int, limit: int) -> dict[int, int]:
        """Likewise for the first readings from `since` on."""
        return dict(self._run(f"{_ARRIVALS} >= ? ORDER BY time LIMIT ?", since, limit))

    def add_event(self, event: Event) -> int:
        """Record an event, and give its id."""
        query = (
            "INSERT INTO events (sensor, kind, details, source, received, after) VALUES (?, ?, ?, ?, ?, ?)"
        )
        self._run(query, event.kind, _text(event.details), event.source, event.received, event.after)
        return int(self.database.run("SELECT last_insert_rowid()")[0][0])

    def events(self, after_id: int) -> list[Event]:
        """The events that follow one, in order, but for the readings set aside."""
        return self._events("id > ? AND kind != 'set aside' ORDER BY id", after_id)

    def actions(self, limit: int) -> list[Event]:
        """The last events that are not lab reports, oldest first."""
        return self._events("kind != 'lab' ORDER BY id DESC LIMIT ?", limit)[::-1]

    def _events(self, condition: str, *values: object) -> list[Event]:
        query = f"SELECT {', '.join(Event._fields)} FROM events WHERE sensor = ? AND {condition}"
        return [Event(kind, from_json(details), *rest) for kind, details, *rest in self._run(query, *values)]

    def add_verdicts(self, verdicts: Iterable[Verdict], after: int) -> None:
        """Record decisions on lab reports."""
        query = f"INSERT INTO decisions (sensor, after, {_VERDICT}) VALUES (?, ?{', ?' * 6})"
        self.database.run_many(query, [(self.sensor, after, *verdict) for verdict in verdicts])

    def verdicts(self, limit: int, since: int = EARLIEST, until: int = LATEST) -> list[Verdict]:
        """The last decisions on samples taken between two times: by sample, then in the order made."""
        query = f"SELECT {_VERDICT} FROM decisions WHERE sensor = ? AND sampled_at BETWEEN ? AND ?"
        rows = self._run(query + " ORDER BY sampled_at DESC, id DESC LIMIT ?", since, until, limit)
        return [Verdict(*row) for row in reversed(rows)]

    def standing(self, limit: int, since: int = EARLIEST) -> list[Verdict]:
        """Of the last `limit` decisions, the one that stands on each sample, by sampling time."""
        last = (
            "SELECT * FROM decisions WHERE sensor = ? AND sampled_at >= ? ORDER BY sampled_at DESC, id DESC"
        )
        made = [
            Verdict(*row)
            for row in self._run(f"SELECT {_VERDICT} FROM ({last} LIMIT ?) ORDER BY id", since, limit)
        ]
        places = first_reports(
            Report(i, one.sampled_at, i, one.value, one.sample_id) for i, one in enumerate(made)
        )
        samples: dict[int, Verdict] = {}
        for new, place in zip(made, places.values(), strict=True):
            old = samples.get(place, new)
            if new.outcome != "repeated" or old.outcome in ("pending", "repeated"):
                samples[place] = new._replace(sample_id=new.sample_id or old.sample_id)
        return sorted(samples.values(), key=lambda verdict: verdict.sampled_at)

    def snapshot(self) -> Snapshot | None:
        """The latest snapshot."""
        rows = self._run("SELECT model, time, event, state FROM snapshots WHERE sensor = ?")
        return Snapshot(*rows[0]) if rows else None

    def save_snapshot(self, snapshot: Snapshot) -> None:
        """Replace the snapshot."""
        self._run("INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?, ?, ?)", *snapshot)

    def fact(self, name: str) -> Any:
        """A small value that was noted under `name`, or None."""
        rows = self._run("SELECT value FROM facts WHERE sensor = ? AND name = ?", name)
        return from_json(rows[0][0]) if rows else None

    def note(self, name: str, value: object) -> None:
        """Keep a small value under `name`."""
        self._run("INSERT OR REPLACE INTO facts VALUES (?, ?, ?)", name, _text(value))

    def cut(self, time: int) -> list[Event]:
        """Remove everything that followed the reading at `time`, and give back the events among it."""
        events = self._events("after > ? ORDER BY id", time)
        for table, column in [
            ("readings", "time"),
            ("snapshots", "time"),
            ("events", "after"),
            ("decisions", "after"),
        ]:
            self._run(f"DELETE FROM {table} WHERE sensor = ? AND {column} > ?", time)
        return events

    def prune(self, until: int, received_by: int, limit: int) -> None:
        """Forget at most `limit` readings that are old by both clocks, and the lab reports among them."""
        oldest = f"{_ARRIVALS} <= ? ORDER BY time LIMIT ?"
        [(last,)] = self._run(
            f"SELECT max(time) FROM ({oldest}) WHERE received <= ?", until, limit, received_by
        )
        if last is not None:
            # A tag that is reported on change may not appear again in what is left.
            standing = self.fact("standing") or {}
            for _, values in self.readings(EARLIEST, last, limit):
                standing.update(values)
            self.note("standing", standing)
            self._run("DELETE FROM readings WHERE sensor = ? AND time <= ?", last)
            self._run("DELETE FROM events WHERE sensor = ? AND kind = 'lab' AND after <= ?", last)
            self._run("DELETE FROM decisions WHERE sensor = ? AND sampled_at <= ?", last)


def _text(value: object) -> str:
    return to_json(value).decode()
