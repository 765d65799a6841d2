"""A sensor fed one reading at a time."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from softsense import modelfile
from softsense.engine.core import Engine, EngineState
from softsense.engine.feed import Feed, Values, number
from softsense.engine.fitted import Fitted
from softsense.engine.labs import Decision, Outcome, Report
from softsense.errors import DataError, ModelFileError

MAX_REPORTS = 100_000
"""The most lab reports that can await their reporting time, or whose decisions are kept until asked for."""


@dataclass(frozen=True, slots=True)
class Estimate:
    """One estimate. Its numbers are None when, and only when, its status is bad."""

    time: Any
    estimate: float | None
    std: float | None
    lower: float | None
    """With `upper`, the 95% interval for a lab sample taken at `time`."""
    upper: float | None
    status: str
    reason: str
    correction: float | None
    """The part of the estimate that comes from recent lab results."""


@dataclass(frozen=True)
class _Snapshot:
    fingerprint: str
    engine: EngineState
    values: Values


class Live:
    """A running sensor, from `SoftSensor.start`. Bad input raises DataError and changes nothing."""

    def __init__(self, engine: Engine, values: Mapping[str, Any]) -> None:
        fitted = engine.fitted
        self._engine, self._desk, self._clock = engine, engine.desk, fitted.clock
        self._desk.decided = deque(maxlen=MAX_REPORTS)
        self._feed = Feed(fitted.recipe, values)
        self.period, self.horizon = fitted.timing.period, fitted.timing.horizon
        self.lab_interval = fitted.timing.lab_interval
        self.memory = int(fitted.model.edges[-1])

    @classmethod
    def resumed(cls, fitted: Fitted, snapshot: bytes) -> Self:
        saved = modelfile.unpack(_Snapshot, snapshot, "The snapshot")
        if saved.fingerprint != fitted.fingerprint:
            raise ModelFileError(
                "The snapshot belongs to another model. Start this one from the recent process rows and "
                "lab results: sensor.start(process, lab)."
            )
        return cls(Engine(fitted, saved.engine), saved.values)

    @property
    def now(self) -> Any:
        """The time of the last reading, or None before the first."""
        return None if (now := self._engine.now) is None else self._clock.time(now)

    @property
    def frozen(self) -> bool:
        """While True, lab results are ignored."""
        return self._desk.frozen

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self._desk.frozen = frozen

    def reset(self) -> None:
        """Forget the lab results that have arrived since training."""
        self._desk.reset()

    def snapshot(self) -> bytes:
        """The whole state, for `SoftSensor.start` to resume from."""
        engine = self._engine
        return modelfile.pack(_Snapshot(engine.fitted.fingerprint, engine.state(), self._feed.values))

    def step(self, time: Any, values: Mapping[str, Any]) -> Estimate:
        """Estimate from the readings at `time`. A tag left out is unchanged; None or NaN is a bad reading."""
        return self.step_many([time], [values])[0]

    def step_many(
        self, times: Sequence[Any], rows: Sequence[Mapping[str, Any]] | pd.DataFrame
    ) -> list[Estimate]:
        """The same as `step` on each row in turn, and faster."""
        clock, before = self._clock, self._engine.now
        if len(times) != len(rows):
            raise DataError(f"Give one time for each row: there are {len(times)} times and {len(rows)} rows.")
        ticks = [clock.tick(time) for time in times]
        for tick in ticks:
            if before is not None and tick <= before:
                raise DataError(
                    f"The reading at {clock.time(tick)} is not later than the one at "
                    f"{clock.time(before)}. Send readings in time order."
                )
            before = tick
        records = rows.to_dict("records") if isinstance(rows, pd.DataFrame) else rows
        estimates = []
        for part, readings in self._feed.take(np.array(ticks), records).blocks():
            block = self._engine.run(readings)
            for tick, numbers, status, reason in zip(
                ticks[part], block.numbers.T.tolist(), block.status, block.reason, strict=True
            ):
                value, std, lower, upper, correction = [None] * 5 if status == "bad" else numbers
                estimates.append(
                    Estimate(clock.time(tick), value, std, lower, upper, status, reason, correction)
                )
        return estimates

    def observe(
        self, sampled_at: Any, value: float | None, reported_at: Any = None, sample_id: object = None
    ) -> Decision:
        """Take a lab result, known from `reported_at` or else from now.

        Another value for the same sample corrects it, and None withdraws it.
        """
        desk, sampled = self._desk, self._clock.tick(sampled_at)
        now, y = self._engine.now, number(value, "A lab result")
        if math.isinf(y):
            raise DataError(f"A lab result must be a finite number, but got {value!r}.")
        if pd.isna(reported_at):
            reported = sampled if now is None else max(sampled, now)
        elif (reported := self._clock.tick(reported_at)) < sampled:
            raise DataError(f"reported_at ({reported_at}) is before sampled_at ({sampled_at}).")
        if len(desk.book.waiting) >= MAX_REPORTS:
            raise DataError(
                f"{MAX_REPORTS:,} lab results already await their reporting time. Send readings first."
            )
        report = desk.book.post(sampled, reported, y, sample_id)
        if now is None or reported > now:
            return self._decision(report, "pending", "it will be used once the readings reach its time")
        desk.settle(now, self._engine.memory.placement.shift, np.array([now]))
        return self._decision(*desk.decided[-1])

    def decisions(self) -> list[Decision]:
        """What became of lab reports since the last call, those that were pending included."""
        made = [self._decision(*entry) for entry in self._desk.decided]
        self._desk.decided.clear()
        return made

    def __repr__(self) -> str:
        where = "before its first reading" if self.now is None else f"at {self.now}"
        return f"<Live sensor of {self._engine.fitted.settings.target!r}, {where}>"

    def _decision(self, report: Report, outcome: Outcome, reason: str) -> Decision:
        sampled, reported = self._clock.time(report.sampled), self._clock.time(report.reported)
        return Decision(sampled, reported, report.value, report.sample_id, outcome, reason)
