"""A sensor fed one reading at a time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from softsense import modelfile
from softsense.engine.core import BLOCK, Engine, EngineState
from softsense.engine.fitted import Fitted
from softsense.engine.labs import Decision, Outcome, Report
from softsense.errors import DataError, ModelFileError
from softsense.names import fold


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
    engine: EngineState
    values: dict[str, float | str | None]


class Live:
    """A running sensor, from `SoftSensor.start`. Bad input raises DataError and changes nothing."""

    def __init__(self, fitted: Fitted, snapshot: bytes | None = None) -> None:
        recipe = fitted.recipe
        saved = modelfile.unpack(_Snapshot, snapshot, "The saved state") if snapshot else None
        if saved and set(saved.values) != set(recipe.all_tags):
            raise ModelFileError("The saved state belongs to another model.")
        self._engine = Engine(fitted, saved.engine if saved else None)
        self._fitted, self._clock = fitted, fitted.clock
        self._values = saved.values if saved else {tag: self._read(tag, None) for tag in recipe.all_tags}
        self._numeric = set(recipe.all_tags) - set(recipe.text_tags)
        self._spellings = {fold(tag): tag for tag in recipe.all_tags}
        self.period, self.horizon = fitted.timing.period, fitted.timing.horizon
        self.memory = int(fitted.model.edges[-1])

    @property
    def now(self) -> Any:
        """The time of the last reading, or None before the first."""
        now = self._engine.intake.now
        return None if now is None else self._clock.time(now)

    @property
    def frozen(self) -> bool:
        """While True, lab results are ignored."""
        return self._engine.frozen

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self._engine.frozen = frozen

    def reset(self) -> None:
        """Forget the lab results that have arrived since training."""
        self._engine.reset()

    def snapshot(self) -> bytes:
        """The whole state, for `SoftSensor.start` to resume from."""
        return modelfile.pack(_Snapshot(self._engine.state(), self._values))

    def step(self, time: Any, values: Mapping[str, Any]) -> Estimate:
        """Estimate from the readings at `time`. A tag left out is unchanged; None or NaN is a bad reading."""
        return self.step_many([time], [values])[0]

    def step_many(
        self, times: Sequence[Any], rows: Sequence[Mapping[str, Any]] | pd.DataFrame
    ) -> list[Estimate]:
        """The same as `step` on each row in turn, and faster."""
        if isinstance(rows, pd.DataFrame):
            rows = rows.to_dict("records")
        recipe, ticks = self._fitted.recipe, [self._clock.tick(time) for time in times]
        before, held = self._engine.intake.now, self._values
        states, heard = [], []
        for tick, row in zip(ticks, rows, strict=True):
            if before is not None and tick <= before:
                raise DataError(
                    f"The reading at {self._clock.time(tick)} is not later than the one at "
                    f"{self._clock.time(before)}. Send readings in time order."
                )
            heard.append(self._known(row))
            before, held = tick, held | heard[-1]
            states.append(held)
        self._values = held

        estimates = []
        for start in range(0, len(ticks), BLOCK):
            part = slice(start, start + BLOCK)
            readings = np.array([[state[tag] for tag in recipe.tags] for state in states[part]], float)
            columns = {
                tag: np.array(
                    [state[tag] for state in states[part]], object if tag in recipe.text_tags else float
                )
                for tag in recipe.named
            }
            unheard = None
            if any(len(row) < len(held) for row in heard[part]):
                unheard = np.array([[tag not in row for tag in recipe.tags] for row in heard[part]], bool)
            block = self._engine.run(np.array(ticks[part]), readings, columns, unheard)
            for tick, numbers, status, reason in zip(
                ticks[part], block.numbers.T.tolist(), block.status, block.reason, strict=True
            ):
                value, std, lower, upper, correction = [None] * 5 if status == "bad" else numbers
                time = self._clock.time(tick)
                estimates.append(Estimate(time, value, std, lower, upper, status, reason, correction))
        return estimates

    def observe(
        self, sampled_at: Any, value: float | None, reported_at: Any = None, sample_id: object = None
    ) -> Decision:
        """Take a lab result, known from `reported_at` or else from now.

        Another value for the same sample corrects it, and None withdraws it.
        """
        engine, sampled = self._engine, self._clock.tick(sampled_at)
        now, number = engine.intake.now, _number(value, "A lab result")
        if math.isinf(number):
            raise DataError(f"A lab result must be a finite number, but got {value!r}.")
        if pd.isna(reported_at):
            reported = sampled if now is None else max(sampled, now)
        elif (reported := self._clock.tick(reported_at)) < sampled:
            raise DataError(f"reported_at ({reported_at}) is before sampled_at ({sampled_at}).")
        if isinstance(sample_id, float) and sample_id.is_integer():  # as a column with a gap holds them
            sample_id = int(sample_id)
        name = None if pd.isna(sample_id) else str(sample_id).strip() or None
        report = engine.book.post(sampled, reported, None if math.isnan(number) else number, name)
        if now is None or reported > now:
            return self._decision(report, "pending", "it will be used once the readings reach its time")
        engine.settle(now)
        return self._decision(*engine.decided[-1])

    def decisions(self) -> list[Decision]:
        """What became of lab reports since the last call, those that were pending included."""
        made = [self._decision(*entry) for entry in self._engine.decided]
        self._engine.decided.clear()
        return made

    def _decision(self, report: Report, outcome: Outcome, reason: str) -> Decision:
        sampled, reported = self._clock.time(report.sampled), self._clock.time(report.reported)
        return Decision(sampled, reported, report.value, report.sample_id, outcome, reason)

    def _known(self, row: Mapping[str, Any]) -> dict[str, float | str | None]:
        """The readings in `row` of the tags that the sensor uses, under the sensor's own spelling."""
        known = {
            tag: value if type(value) is float and tag in self._numeric else self._read(tag, value)
            for tag, value in row.items()
            if tag in self._values
        }
        if len(known) < len(self._values):
            for name, value in row.items():
                if (tag := self._spellings.get(fold(name))) and tag not in known:
                    known[tag] = self._read(tag, value)
        return known

    def _read(self, tag: str, value: Any) -> float | str | None:
        if tag in self._fitted.recipe.text_tags:
            return None if pd.isna(value) else str(value).strip()
        return _number(value, f"The reading of {tag!r}")


def _number(value: Any, what: str) -> float:
    try:
        return math.nan if value is None or value is pd.NA else float(value)
    except (TypeError, ValueError, OverflowError):
        raise DataError(f"{what} must be a number, or None where there is none, but got {value!r}.") from None
