"""Two small process units whose tags, quality and lab can each be disturbed. `events` does the disturbing."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from softsense.settings.base import seconds
from softsense.simulate import signals
from softsense.simulate.plant import lab_table, row_times
from softsense.simulate.signals import Signal

TARGET = "quality"
_TRANSMITTER_NOISE = 0.05
"""As a share of each tag's spread."""


class Tag(NamedTuple):
    """One tag of a unit, and how the quality responds to it."""

    level: float
    spread: float
    gain: float = 0.0
    dead_hours: float = 0.0
    lag_hours: float = 0.0


@dataclass(frozen=True)
class Unit:
    """A process unit. Its quality has a spread of about one, and bends a little with the feed."""

    period: str
    lab_every: str
    lab_delay: str
    level: float
    """Of the quality."""
    tags: dict[str, Tag]
    """Every unit has feed, temperature, reflux, pressure and idle tags. The pressure is constant."""
    operator_moves: bool
    """Whether tags move in steps and follow a common load, or wander each on its own."""


UNITS = {
    "column": Unit(
        period="5min",
        lab_every="8h",
        lab_delay="3h",
        level=50.0,
        tags={
            "feed": Tag(120, 6, 0.08, 0.6, 0.7),
            "temperature": Tag(165, 2.5, -0.25, 1.0, 0.5),
            "reflux": Tag(35, 1.8, 0.22, 0.3, 0.9),
            "composition": Tag(9, 0.4, 1.0, 1.6, 0.4),
            "pressure": Tag(6, 0, 2.5, 0.2, 0.3),
            "idle_flow": Tag(60, 4),
            "idle_level": Tag(45, 3),
        },
        operator_moves=False,
    ),
    "stripper": Unit(
        period="10min",
        lab_every="4h",
        lab_delay="2h",
        level=12.0,
        tags={
            "feed": Tag(800, 50, -0.009, 0.3, 0.4),
            "temperature": Tag(95, 1.5, 0.45, 0.7, 1.0),
            "reflux": Tag(14, 0.9, -0.4, 0.2, 0.5),
            "steam": Tag(30, 2, 0.15, 1.2, 0.6),
            "pressure": Tag(2.4, 0, -5.0, 0.2, 0.3),
            "idle_flow": Tag(220, 15),
            "idle_level": Tag(55, 5),
            "idle_temperature": Tag(40, 2),
        },
        operator_moves=True,
    ),
}


class UnitRun:
    """One seeded run of a unit, in stages. Between two stages, a caller can change what has been made."""

    def __init__(self, unit: Unit, seed: int, days: float) -> None:
        self.unit, self.times, self.hour = unit, row_times(days, unit.period), 3600 / seconds(unit.period)
        tags_rng, drift_rng, self._noise_rng, self._lab_rng, self.rng = np.random.default_rng(seed).spawn(5)
        self.tags, self.lab_every = dict(unit.tags), unit.lab_every
        self.inputs = self._inputs(tags_rng)
        """The true value of each tag."""
        self.unmeasured = 0.1 * signals.disturbance(drift_rng, len(self.times), 120 * self.hour)
        """The part of the quality that no tag shows."""

    def response(self, name: str, departure: Signal | None = None) -> Signal:
        """A tag's departure from its level, or any other `departure`, after that tag's dead time and lag."""
        tag = self.tags[name]
        departure = self.inputs[name].to_numpy() - tag.level if departure is None else departure
        return signals.lagged(
            signals.delayed(departure, tag.dead_hours * self.hour), tag.lag_hours * self.hour
        )

    def truth(self) -> pd.Series:
        quality = (
            self.unit.level + self.unmeasured + 0.02 * (self.response("feed") / self.tags["feed"].spread) ** 2
        )
        for name, tag in self.tags.items():
            quality = quality + tag.gain * self.response(name)
        return pd.Series(quality, self.times, name=TARGET)

    def readings(self) -> pd.DataFrame:
        noise = {
            name: tag.spread * signals.noise(self._noise_rng, len(self.times))
            for name, tag in self.tags.items()
        }
        return self.inputs + _TRANSMITTER_NOISE * pd.DataFrame(noise, self.times)

    def lab(self, truth: pd.Series) -> pd.DataFrame:
        every, delay = seconds(self.lab_every) / 3600 * self.hour, seconds(self.unit.lab_delay)
        return lab_table(self._lab_rng, truth, every, delay, error=0.1, irregular=self.unit.operator_moves)

    def _inputs(self, rng: Generator) -> pd.DataFrame:
        n, hour = len(self.times), self.hour
        load, columns = signals.lagged(signals.set_point_steps(rng, n, 30 * hour), hour), {}
        for name, tag in self.tags.items():
            own = signals.disturbance(rng, n, rng.uniform(5, 15) * hour)
            if self.unit.operator_moves:
                moves = signals.lagged(signals.set_point_steps(rng, n, 10 * hour), hour / 2)
                own = 0.55 * load + 0.6 * moves + 0.55 * own
            columns[name] = tag.level + tag.spread * own
        return pd.DataFrame(columns, self.times)
