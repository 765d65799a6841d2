"""The station's state in the shapes of `schemas`, as plain values that are quick to send."""

from typing import Any

from softsense.clock import SECOND
from softsense.service.journal import EARLIEST, Event, Verdict
from softsense.service.publishing import Published
from softsense.service.runner import Runner
from softsense.service.station import Station
from softsense.service.times import Timebase, moment

Json = dict[str, Any]

_TREND_POINTS = 600
_WAITING = Published(EARLIEST, 0, "bad", "no reading yet")


def estimate(row: Published, times: Timebase) -> Json:
    return {
        "time": None if row.time == EARLIEST else times.text(row.time),
        "estimate": row.estimate,
        "std": row.std,
        "lower": row.lower,
        "upper": row.upper,
        "status": row.status,
        "reason": row.reason,
        "correction": row.correction,
        "heartbeat": row.heartbeat,
    }


def decision(verdict: Verdict, times: Timebase) -> Json:
    reported = None if verdict.reported_at is None else times.text(verdict.reported_at)
    return {**verdict._asdict(), "sampled_at": times.text(verdict.sampled_at), "reported_at": reported}


def action(event: Event) -> Json:
    at = moment(event.received).astimezone().isoformat(timespec="seconds")
    return {"at": at, "action": event.kind, "by": event.source, "details": event.details}


def sensor(station: Station, name: str) -> Json:
    with station.database.lock:
        runner = station[name]
        model, live = runner.model.sensor, runner.replica.live
        return {
            "name": name,
            **estimate(station.current(name) or _WAITING, runner.times),
            "target": model.settings.target,
            "unit": model.units.get(model.settings.target),
            "tags": list(model.tags),
            "clock": model.clock.kind,
            "source": "opcua" if runner.times.by_wall else "http",
            "frozen": live.frozen,
            "model": runner.model.digest,
            "previous_model": runner.journal.fact("previous"),
            "trained_until": Timebase(model.clock, by_wall=False).text(model.clock.tick(model.trained_until)),
            "period": live.period / SECOND,
            "lab_interval": live.lab_interval / SECOND,
        }


def trend(runner: Runner, span: int) -> Json:
    """The last `span` ticks: every row if they are few, or else the last in each of many equal steps."""
    if (last := runner.last) is None:
        return {"estimates": [], "labs": [decision(v, runner.times) for v in runner.journal.standing(100)]}
    start = last.time - span
    rows = runner.journal.published(_TREND_POINTS + 1, start, last.time)
    if len(rows) > _TREND_POINTS:
        [first] = runner.journal.arrivals_from(start, 1)
        while span > 2 * (last.time - first):  # a young journal is drawn in detail, whatever the span
            span //= 2
        step = span // _TREND_POINTS + 1
        # The steps are fixed in time, so that the line does not shimmer from one look to the next.
        edges = range(first + -first % step, last.time + step, step)
        rows = [row for edge in edges for row in runner.journal.published(1, edge - step + 1, edge)]
    # The newest results are listed even where they lie before the trend's start.
    labs = max(runner.journal.standing(2000, start), runner.journal.standing(100), key=len)
    return {
        "estimates": [estimate(row, runner.times) for row in rows],
        "labs": [decision(verdict, runner.times) for verdict in labs],
    }


def health(station: Station) -> Json:
    faults = [*filter(None, [station.database.fault, station.link_fault]), *station.sensor_faults.values()]
    statuses = {name: (station.current(name) or _WAITING).status for name in station.runners}
    return {"status": "degraded" if faults else "ok", "faults": faults, "sensors": statuses}
