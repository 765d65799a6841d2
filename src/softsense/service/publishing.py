"""From the model's estimate to the value that the plant sees: hold, ramps, rate limit and heartbeat."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple

from softsense.engine import Estimate

STATUS_CODES = {"good": 0, "uncertain": 1, "bad": 2}

Jolt = Literal["lab", "model"]
"""What made the estimate jump since the last one, other than the process."""


class Published(NamedTuple):
    """One published value, with all that is needed to work out the next. Times are in ticks."""

    time: int
    heartbeat: int
    status: str
    reason: str
    estimate: float | None = None
    std: float | None = None
    lower: float | None = None
    upper: float | None = None
    correction: float | None = None
    computed_at: int = 0
    """When the model last gave a value: earlier than `time` during a hold."""
    lab_offset: float = 0.0
    """The part of a lab correction that the ramp is still keeping back."""
    model_offset: float = 0.0
    """Likewise for a change of model."""
    ramp_ends: int = 0


@dataclass(frozen=True)
class Rules:
    """How a sensor is published. Lengths are in ticks, and 0 switches one off."""

    hold: int
    ramp: int = 0
    max_rate: float = 0.0
    """In the target's unit per tick."""

    def publish(
        self, time: int, raw: Estimate, last: Published | None, jolts: Collection[Jolt] = ()
    ) -> Published:
        """What to publish at `time`, given the model's estimate and what was published last."""
        beat = last.heartbeat + 1 if last else 1
        new = Published(
            time,
            beat,
            raw.status,
            raw.reason,
            raw.estimate,
            raw.std,
            raw.lower,
            raw.upper,
            raw.correction,
            time,
        )
        if last is None or last.estimate is None:
            return new
        if new.estimate is None:
            if time - last.computed_at > self.hold:
                return new
            reason = f"holding the last value: {raw.reason}"
            return last._replace(time=time, heartbeat=beat, status="uncertain", reason=reason)
        if self.ramp:
            new = self._ramped(new, last, jolts)
        if self.max_rate:
            new = self._limited(new, last)
        return new

    def outage(self, last: Published, silence: int, cause: str) -> Published:
        """What the last value is worth after `silence` with no reading at all."""
        if last.estimate is None or last.time + silence - last.computed_at > self.hold:
            return Published(last.time, last.heartbeat, "bad", cause)
        return last._replace(status="uncertain", reason=f"holding the last value: {cause}")

    def _ramped(self, new: Published, last: Published, jolts: Collection[Jolt]) -> Published:
        assert new.estimate is not None and last.estimate is not None
        left = max(last.ramp_ends - new.time, 0) / max(last.ramp_ends - last.computed_at, 1)
        lab, model = last.lab_offset * left, last.model_offset * left
        split = new.correction is not None and last.correction is not None
        if "lab" in jolts and split:
            lab += (last.correction or 0) - last.lab_offset - (new.correction or 0)
        if "model" in jolts or (jolts and not split):
            model = last.estimate - new.estimate - lab
        if not lab and not model:
            return new
        return _moved(new, new.estimate + lab + model, "a change is being ramped in")._replace(
            correction=None if new.correction is None else new.correction + lab,
            lab_offset=lab,
            model_offset=model,
            ramp_ends=new.time + self.ramp if jolts else last.ramp_ends,
        )

    def _limited(self, new: Published, last: Published) -> Published:
        assert new.estimate is not None and last.estimate is not None
        reach = self.max_rate * (new.time - last.time)
        value = min(max(new.estimate, last.estimate - reach), last.estimate + reach)
        return new if value == new.estimate else _moved(new, value, "held back by the rate limit")


def _moved(row: Published, value: float, why: str) -> Published:
    """`row` with another value. The band still says where a lab result would fall, so it only widens."""
    assert row.lower is not None and row.upper is not None
    return row._replace(
        estimate=value,
        lower=min(row.lower, value),
        upper=max(row.upper, value),
        status=row.status if row.lower <= value <= row.upper else "uncertain",
        reason="; ".join(filter(None, [row.reason, why])),
    )
