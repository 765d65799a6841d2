"""The things that happen to a plant and its lab, and that a soft sensor must come through."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from softsense.errors import SettingsError
from softsense.simulate import signals
from softsense.simulate.plant import Plant
from softsense.simulate.signals import Signal
from softsense.simulate.units import TARGET, UNITS, UnitRun


@dataclass(frozen=True, eq=False)
class EventPlant(Plant):
    """A simulated plant in which one event happens. Its truth is NaN while the unit is down."""

    until: pd.Timestamp
    """The end of the period to train on."""
    start: pd.Timestamp
    """When the event begins."""
    shown: pd.Timestamp
    """When a tag or a reported result first shows it."""
    during: pd.Series
    """Whether the event is at work at each row. Most last from their start to the end."""


class _Scene:
    """A run of a unit, with the row at which the event starts."""

    def __init__(self, run: UnitRun, until: int, start: int) -> None:
        self.run, self.until, self.start = run, until, start
        self.hours = (np.arange(len(run.times)) - start) / run.hour
        """The time since the start, at each row."""
        self.during = self.after = self.hours >= 0
        self.shown = run.times[start]

    def finish(self) -> None:
        """Work out the truth, the readings and the lab results, which an event can then spoil."""
        self.truth, self.process = self.run.truth(), self.run.readings()
        self.lab = self.run.lab(self.truth)
        self.first = int(self.lab.index.searchsorted(self.run.times[self.start]))
        """The position of the first result sampled after the start."""

    def move(self, tag: str, by: float | Signal, hours: float = 2.0) -> None:
        """Move a tag's true value along a ramp."""
        self.run.inputs[tag] += by * (self.hours / hours).clip(0, 1)

    def spread(self, tag: str) -> float:
        return self.run.tags[tag].spread

    def shown_by_the_lab(self) -> None:
        self.shown = self.lab["reported_at"].iloc[self.first]

    def stop(self, at_hour: float, hours: float) -> None:
        """Stop the unit: the flows fall within half an hour, and it cools. It restarts over three hours."""
        since = self.hours - at_hour
        down = (2 * since).clip(0, 1) * ((hours + 3 - since) / 3).clip(0, 1)
        for tag in ("feed", "reflux"):
            self.process[tag] *= 1 - down
        cooling = signals.lagged(down, self.run.hour)
        self.process["temperature"] -= 0.8 * self.run.tags["temperature"].level * np.minimum(cooling, down)
        self.truth = self.truth.mask(down > 0)
        self.lab = self.lab[self.truth[self.lab.index].notna().to_numpy()]

    def spoil_results(self, change: Callable[[pd.Series], pd.Series]) -> None:
        """Change three results in a row."""
        spoiled = self.lab.index[self.first : self.first + 3]
        self.lab.loc[spoiled, TARGET] = change(self.lab.loc[spoiled, TARGET])


def _quiet(scene: _Scene) -> None:
    scene.finish()


def _dead_idle_tag(scene: _Scene) -> None:
    scene.finish()
    scene.process.loc[scene.after, "idle_level"] = np.nan


def _closed_line(scene: _Scene) -> None:
    scene.finish()
    scene.process.loc[scene.after, "idle_flow"] = 0.0


def _catalyst(scene: _Scene, step: float = 2.0) -> None:
    scene.run.unmeasured += step * scene.after
    scene.finish()
    scene.shown_by_the_lab()


def _recalibration(scene: _Scene) -> None:
    scene.finish()
    scene.process.loc[scene.after, "temperature"] += 1.5 * scene.spread("temperature")


def _drift(scene: _Scene) -> None:
    scene.finish()
    scene.process["temperature"] += 0.15 * scene.spread("temperature") * scene.hours.clip(0) / 24
    scene.shown_by_the_lab()


def _new_range(scene: _Scene) -> None:
    scene.finish()
    scene.process.loc[scene.after, "reflux"] *= 1.25


def _missing_tag(scene: _Scene) -> None:
    scene.finish()
    scene.process.loc[scene.after, "temperature"] = np.nan


def _stuck_tag(scene: _Scene) -> None:
    scene.finish()
    noise = 0.02 * scene.spread("temperature") * signals.noise(scene.run.rng, int(scene.after.sum()))
    scene.process.loc[scene.after, "temperature"] = scene.process["temperature"].iloc[scene.start] + noise


def _throughput(scene: _Scene) -> None:
    scene.move("feed", 8 * scene.spread("feed"))
    scene.finish()


def _new_grade(scene: _Scene) -> None:
    scene.move("temperature", 5 * scene.spread("temperature"))
    scene.move("reflux", -4 * scene.spread("reflux"))
    other_gain = scene.run.response("temperature") / scene.spread("temperature") - 5
    scene.run.unmeasured += (scene.hours / 2).clip(0, 1) * (2 + 0.5 * other_gain)
    scene.finish()


def _set_point(scene: _Scene) -> None:
    scene.move("pressure", 2 / abs(scene.run.tags["pressure"].gain))
    scene.finish()


def _shutdown(scene: _Scene, hours: float = 48.0) -> None:
    since_restart = scene.hours - hours - 3
    scene.run.unmeasured -= np.where(
        since_restart >= 0, 3 * np.exp(-since_restart.clip(0) / min(6, hours)), 0
    )
    scene.finish()
    scene.stop(0, hours)


def _zeros(scene: _Scene) -> None:
    scene.finish()
    scene.spoil_results(lambda values: 0 * values)


def _slipped_decimals(scene: _Scene) -> None:
    scene.finish()
    scene.spoil_results(lambda values: 10 * values)


def _triplicate(scene: _Scene) -> None:
    scene.finish()
    repeats = scene.lab.iloc[[scene.first] * 3].assign(sample_id=["A", "B", "C"])
    repeats[TARGET] += np.array([3.0, 3.05, 2.95])
    scene.lab = pd.concat([scene.lab.iloc[: scene.first], repeats, scene.lab.iloc[scene.first + 1 :]])


def _outliers(scene: _Scene) -> None:
    scene.finish()
    rng, n = scene.run.rng, len(scene.lab)
    wrong = (rng.random(n) < 0.05) & (np.arange(n) >= scene.first)
    scene.lab[TARGET] += np.where(wrong, rng.choice([-1, 1], n) * rng.uniform(1, 5, n), 0)


def _minor_tag(scene: _Scene) -> None:
    """The pressure hardly moves in training, so it seems unimportant."""
    pressure = scene.run.tags["pressure"]
    spread = 0.03 / abs(pressure.gain)
    scene.run.tags["pressure"] = pressure._replace(spread=spread)
    scene.run.inputs["pressure"] += spread * signals.disturbance(
        scene.run.rng, len(scene.hours), scene.run.hour
    )
    scene.move("pressure", 40 * spread)
    scene.finish()


def _compressed_history(scene: _Scene) -> None:
    """The historian kept a reading only when it had moved by half a spread, and drew lines between those."""
    scene.finish()
    rows = np.arange(scene.until)
    for name, tag in scene.run.tags.items():
        values, kept = scene.process[name].to_numpy(copy=True), [0]
        for row in range(scene.until):
            if abs(values[row] - values[kept[-1]]) > tag.spread / 2:
                kept.append(row)
        values[rows] = np.interp(rows, [*kept, scene.until], values[[*kept, scene.until]])
        scene.process[name] = values


def _shutdowns_in_history(scene: _Scene) -> None:
    """Afterwards a transmitter reads five spreads low, which the shutdowns must not make look normal."""
    scene.finish()
    for share in (0.3, 0.7):
        scene.stop(share * scene.hours[0], 48)
    scene.process.loc[scene.after, "temperature"] -= 5 * scene.spread("temperature")


def _daily_cycle(scene: _Scene) -> None:
    """The one sample of each day is taken at the same point of a cycle that moves the quality."""
    run = scene.run
    run.lab_every, run.tags["idle_level"] = "24h", run.tags["idle_level"]._replace(gain=0.2, lag_hours=0.1)
    cycle = -5 * np.cos(2 * np.pi * np.arange(len(run.times)) / (24 * run.hour))
    run.inputs["idle_level"] = run.tags["idle_level"].level + cycle
    scene.finish()


def _grade_changes(scene: _Scene) -> None:
    """Two known grades differ in a tag that also has a gain. The event is each change between them."""
    run = scene.run
    grade = signals.ramped(
        signals.campaigns(run.rng, len(run.times), 2, 72 * run.hour).astype(float), 4 * run.hour
    )
    run.inputs["temperature"] += 10 * scene.spread("temperature") * grade
    own_gain = 0.5 * run.response("reflux") / scene.spread("reflux")
    level = -16 * scene.spread("temperature") * run.tags["temperature"].gain
    run.unmeasured += level * run.response("temperature", grade) + grade * own_gain
    scene.finish()
    changing = signals.ramped(((grade > 0.01) & (grade < 0.99)).astype(float), 2 * run.hour) > 1e-9
    scene.during = scene.after & changing


def _long_dead_time(scene: _Scene) -> None:
    """A tag acts a day later, as through a tank."""
    tag = scene.run.tags["idle_flow"]
    scene.run.tags["idle_flow"] = tag._replace(gain=1 / tag.spread, dead_hours=24.0, lag_hours=0.5)
    scene.finish()


def _detection_limit(scene: _Scene) -> None:
    """The quality is an impurity that is often absent, and the lab reports half its limit then."""
    scene.finish()
    zero = scene.truth.iloc[: scene.until].quantile(0.3)
    scene.truth, impurity = (scene.truth - zero).clip(0), scene.lab[TARGET] - zero
    scene.lab[TARGET] = impurity.where(impurity > 0.1, 0.05)


EVENTS: dict[str, Callable[[_Scene], None]] = {
    "quiet": _quiet,
    "dead idle tag": _dead_idle_tag,
    "closed line": _closed_line,
    "compressed history": _compressed_history,
    "catalyst": _catalyst,
    "small step": lambda scene: _catalyst(scene, 0.7),
    "recalibration": _recalibration,
    "drift": _drift,
    "new range": _new_range,
    "missing tag": _missing_tag,
    "stuck tag": _stuck_tag,
    "throughput": _throughput,
    "new grade": _new_grade,
    "set point": _set_point,
    "minor tag": _minor_tag,
    "shutdown": _shutdown,
    "trip": lambda scene: _shutdown(scene, 2.0),
    "shutdowns in history": _shutdowns_in_history,
    "zeros": _zeros,
    "slipped decimals": _slipped_decimals,
    "triplicate": _triplicate,
    "outliers": _outliers,
    "daily cycle": _daily_cycle,
    "grade changes": _grade_changes,
    "long dead time": _long_dead_time,
    "detection limit": _detection_limit,
}


def event_plant(
    event: str, unit: str = "column", seed: int = 0, training_days: float = 45, later_days: float = 15
) -> EventPlant:
    """A unit that runs normally through training, and meets one of `EVENTS` about a day later."""
    for name, choices in (event, EVENTS), (unit, UNITS):
        if name not in choices:
            raise SettingsError(f"{name!r} cannot be simulated. Choose from: {', '.join(choices)}.")
    run = UnitRun(UNITS[unit], seed, training_days + later_days)
    until = round(24 * training_days * run.hour)
    scene = _Scene(run, until, start=until + round(run.rng.uniform(24, 32) * run.hour))
    EVENTS[event](scene)
    return EventPlant(
        scene.process,
        scene.lab,
        scene.truth,
        run.times[until],
        run.times[scene.start],
        scene.shown,
        pd.Series(scene.during, run.times),
    )
