"""SoftSensor: a thin face over the reader, the engine and the model file."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from softsense import modelfile
from softsense.clock import Clock, Ticks
from softsense.engine import Fitted, Live
from softsense.engine.model import Progress
from softsense.engine.paper import Known
from softsense.errors import SoftSenseError
from softsense.names import fold
from softsense.plantdata import Sources, read_export
from softsense.sensor import explain
from softsense.sensor.inputs import read_columns
from softsense.sensor.records import Records, prepare
from softsense.sensor.replay import Replay, regime_weights, replay
from softsense.sensor.sampling import Filling
from softsense.settings.config import load_config
from softsense.settings.reading import ReadSettings
from softsense.settings.sensor import SensorSettings

_PLANT_WIDE = {"timezone", "lab_timezone", "sample_point", "sentinels", "good_quality", "grid"}
"""The reading settings that describe the plant and not one file, so that later files need them too."""


@dataclass(frozen=True)
class _Saved:
    """The content of a model file."""

    fitted: Fitted
    filling: Filling
    reading: ReadSettings
    units: dict[str, str]
    notes: tuple[str, ...]


class SoftSensor:
    """Estimates a lab quality from process tags.

    Parameters
    ----------
    target : str
        The name of the quality, in the lab table or among the process columns.
    config : path or SensorSettings
        A TOML file of settings.
    **settings
        Any setting of the config file, such as ``lab_delay="2h"`` or ``method="paper"``. These override it.

    Examples
    --------
    >>> from softsense.simulate import reactor
    >>> plant = reactor(days=15)
    >>> sensor = SoftSensor(target="phenol", until="2024-01-12").fit(plant.process, plant.lab)
    >>> list(sensor.predict(plant.process, plant.lab))
    ['estimate', 'std', 'lower', 'upper', 'status', 'reason']
    """

    def __init__(
        self, target: str | None = None, *, config: str | Path | SensorSettings | None = None, **settings: Any
    ) -> None:
        given = {name: value for name, value in {"target": target, **settings}.items() if value is not None}
        if isinstance(config, SensorSettings):
            given = config.model_dump(exclude_unset=True) | given
            config = None
        loaded = load_config(config, **given)
        self.settings, self.reading = loaded.sensor(), loaded.read
        self._saved: _Saved | None = None

    def fit(
        self, process: Sources | Records, lab: Sources | None = None, *, progress: Progress | None = None
    ) -> Self:
        """Train on process rows and lab results: tables, or the files that hold them.

        Without `lab`, the target is a column of `process`.
        """
        # Loaded here, so that running a saved sensor does not wait for the optimiser to be imported.
        from softsense.engine.training import TrainingData, train

        records = self.records(process, lab)
        recipe, notes = records.choice
        t = records.times[: records.times.searchsorted(records.until)]
        readings, columns = read_columns(records.process, recipe, len(t))
        data = TrainingData(t, readings, columns, records.process.sentinels, *_standing(records, t))
        fitted = train(self.settings, records.clock, recipe, data, progress or _silent)
        units = {tag: unit for tag, unit in records.process.units.items() if tag in recipe.all_tags}
        named = records.process.units | (records.lab.units if records.lab else {})
        if unit := {fold(tag): unit for tag, unit in named.items()}.get(fold(self.settings.target)):
            units[self.settings.target] = unit
        stated: dict[str, Any] = {}
        for export in filter(None, [records.process, records.lab]):
            stated |= export.settings.model_dump(include=_PLANT_WIDE, exclude_defaults=True)
        notes = [records.assumption, *records.notes, *notes, *explain.model_notes(fitted)]
        self._saved = _Saved(fitted, records.filling, ReadSettings.parse(stated), units, tuple(notes))
        return self

    def predict(
        self, process: Sources | Records, lab: Sources | None = None, *, progress: Progress | None = None
    ) -> pd.DataFrame:
        """The estimate at each process row, from what was known at its time.

        The columns are estimate, std, lower, upper (the 95% interval for a lab result), status and reason.
        """
        estimates = self.replay(process, lab, progress=progress).estimates
        return estimates[["estimate", "std", "lower", "upper", "status", "reason"]]

    def replay(
        self,
        process: Sources | Records,
        lab: Sources | None = None,
        *,
        progress: Progress | None = None,
        rows: Ticks | None = None,
    ) -> Replay:
        """`predict` in more detail, with what became of each lab report.

        To save time, `rows` can give the positions of the only rows whose estimates are wanted. In free
        run, each estimate needs those before it, so leave it out.
        """
        return replay(self.fitted, self.records(process, lab, trained=True), progress or _silent, rows)

    def records(
        self, process: Sources | Records, lab: Sources | None = None, *, trained: bool = False
    ) -> Records:
        """The tables as the sensor reads them: for training or, if `trained`, by the rules it has fixed."""
        if not isinstance(process, Records):
            process = read_export(process, self.reading, role="process")
            lab = None if lab is None else read_export(lab, self.reading, role="lab")
        return prepare(process, lab, self.settings, (self.clock, self._whole.filling) if trained else None)

    def start(self, snapshot: bytes | None = None) -> Live:
        """A running copy, to feed one reading at a time. A `Live.snapshot` resumes where that one was."""
        return Live(self.fitted, snapshot)

    def save(self, path: str | Path) -> None:
        """Write the model file, whole or not at all."""
        modelfile.save(self._whole, path)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """The sensor in a model file."""
        sensor = cls.__new__(cls)
        sensor._saved = modelfile.load(_Saved, path)
        sensor.settings, sensor.reading = sensor._saved.fitted.settings, sensor._saved.reading
        return sensor

    def gains(self) -> pd.DataFrame:
        """Each input's importance, steady-state gain, dead time and lag. Times are in seconds, or rows."""
        return explain.gains(self.fitted)

    def step_responses(self) -> pd.DataFrame:
        """How the estimate follows a step of one unit in each input."""
        return explain.step_responses(self.fitted)

    def regimes(self) -> pd.DataFrame:
        """Each regime's share of the training results, where it lies, and which inputs set it apart."""
        return explain.regimes(self.fitted)

    def regime_weights(self, process: Sources | Records, *, rows: Ticks | None = None) -> pd.DataFrame:
        """The gate's weight for each regime at each process row, or at the positions `rows`."""
        return regime_weights(self.fitted, self.records(process, trained=True), rows)

    def left_out(self) -> pd.DataFrame:
        """The training results that were not used, and why."""
        return explain.left_out(self.fitted)

    def summary(self) -> dict[str, Any]:
        """What the sensor was trained on and what it chose, as plain values."""
        return explain.summary(self.fitted)

    @property
    def notes(self) -> tuple[str, ...]:
        """What training assumed or left out, in sentences."""
        return self._whole.notes

    @property
    def units(self) -> dict[str, str]:
        """The units of the tags and the target, where the files gave them."""
        return self._whole.units

    @property
    def tags(self) -> tuple[str, ...]:
        """The tags that a reading should carry."""
        return self.fitted.recipe.all_tags

    @property
    def text_tags(self) -> tuple[str, ...]:
        return self.fitted.recipe.text_tags

    @property
    def clock(self) -> Clock:
        return self.fitted.clock

    @property
    def trained_until(self) -> Any:
        """The time of the last row or report that training saw."""
        return self.clock.time(self.fitted.trained.until)

    def __repr__(self) -> str:
        stated = self.settings.model_dump(exclude_defaults=True)
        return f"SoftSensor({', '.join(f'{name}={value!r}' for name, value in stated.items())})"

    @property
    def _whole(self) -> _Saved:
        if self._saved is None:
            raise SoftSenseError("This sensor is not trained yet. Call fit first, or SoftSensor.load.")
        return self._saved

    @property
    def fitted(self) -> Fitted:
        """All that training fixed, for the layers that build on the engine."""
        return self._whole.fitted


def _standing(records: Records, t: Ticks) -> tuple[Known, dict[str, int]]:
    """The version of each result that stood at the end of training, and their sample ids."""
    reports = records.results.sort_values("reported_at", kind="stable")
    # Training ends no later than the next row was due: the estimates from then on must owe it nothing new.
    end = min(records.until, int(t[-1] + np.median(np.diff(t))))
    reports = reports[(reports["reported_at"] <= end) & (reports["sampled_at"] <= t[-1])]
    named = reports["sample_id"].notna()
    key = reports["sample_id"].astype(object).where(named, reports["sampled_at"].astype(object))
    retry = reports["value"] == reports["value"].groupby(key, sort=False).shift()
    reports = reports[~retry][~key[~retry].duplicated(keep="last")].dropna(subset="value")
    reports = reports.sort_values("sampled_at", kind="stable")
    sampled, reported = (reports[name].to_numpy(np.int64) for name in ("sampled_at", "reported_at"))
    ids = {name: serial for serial, name in enumerate(reports["sample_id"]) if isinstance(name, str)}
    return Known(np.arange(len(reports)), sampled, reported, reports["value"].to_numpy(float)), ids


def _silent(fraction: float, what: str) -> None:
    """Progress that nobody is watching."""
