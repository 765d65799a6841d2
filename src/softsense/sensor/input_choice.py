"""Choosing a sensor's inputs from a process table."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from softsense.arrays import Floats
from softsense.clock import Clock, Ticks
from softsense.engine.inputs import InputSpec
from softsense.errors import DataError, SettingsError
from softsense.formula import Formula
from softsense.names import find_name, fold
from softsense.plantdata import Export
from softsense.sensor.readings import readings_of
from softsense.sensor.sampling import is_copy
from softsense.settings.sensor import SensorSettings

MAX_INPUTS = 300
_LEAST_PRESENT = 0.5
_COPY = (
    "it is a copy of the lab result, or made from one, so it shows each result before the lab has "
    "reported it. If the tag is a measurement of its own, name it under `include`"
)


def choose_inputs(
    process: Export, settings: SensorSettings, clock: Clock, times: Ticks, until: int, results: pd.DataFrame
) -> tuple[InputSpec, list[str]]:
    """The inputs that the settings and the training rows call for, and a note on each tag left out."""
    table, where = process.table, process.named("the process table")
    seen = int(times.searchsorted(until))
    if seen < 2:
        raise DataError(
            f"There is nothing to train on: the process data runs from {clock.time(times[0])} to "
            f"{clock.time(times[-1])}"
            + (f", and `until` is {settings.until}." if settings.until is not None else ".")
        )
    full = _spec(_wanted(table, settings, where), process, settings, _excluded(settings, clock, times[0]))
    readings = readings_of(process, times, full, slice(seen))
    X, down = full.apply(readings)
    if np.count_nonzero(~down) < 2:
        raise DataError("The unit is down, or the period excluded, in every training row. Check `down_when`.")
    columns = dict(zip(full.channels, X.T, strict=True))
    reasons = {name: _reason_unusable(columns[name][~down], name, settings) for name in full.inputs}
    known = results[results["reported_at"] <= until]
    reasons |= dict.fromkeys(_copies(full, readings.t, X, known, settings.include or ()), _COPY)
    if counter := _counter(table.columns[0], full, X):
        reasons[counter] = "it counts the rows"
    inputs = [name for name, reason in reasons.items() if not reason]

    notes = [f"{name} is not used: {reason}." for name, reason in reasons.items() if reason]
    if settings.down_when and not replace(full, excluded_periods=()).apply(readings)[1].any():
        notes.append(
            f"`down_when` ({settings.down_when!r}) holds in no training row. Check it, if the unit did stop."
        )
    notes += [
        f"{name} has no value in the last training rows. If it was renamed, give it one name."
        for name in inputs
        if np.isnan(columns[name][~down][-max(10, seen // 20) :]).all()
    ]
    if not inputs:
        raise DataError(" ".join([f"No column of {where} can serve as an input.", *notes[:5]]))
    if len(inputs) > MAX_INPUTS:
        raise DataError(
            f"{len(inputs)} inputs is more than {MAX_INPUTS}. List the likely ones under `include`."
        )
    return _spec(inputs, process, settings, full.excluded_periods), notes


def _wanted(table: pd.DataFrame, settings: SensorSettings, where: str) -> list[str]:
    """The inputs that the settings ask for, sorted so that the order of a file's columns changes nothing."""
    target, names = fold(settings.target), [*table.columns, *settings.derived]
    for name, text in settings.derived.items():
        if fold(name) in map(fold, table.columns):
            raise SettingsError(f"The derived input {name!r} has the name of a column. Give it another.")
        if target in map(fold, Formula(text).names):
            raise SettingsError(f"The derived input {name!r} uses the target, which is not known in time.")
    if settings.down_when and target in map(fold, Formula(settings.down_when).names):
        raise SettingsError("`down_when` uses the target, which is not known in time. Use process tags.")
    for name in settings.tags:
        find_name(name, names, where)
    barred = {find_name(name, names, where) for name in settings.exclude}
    if settings.include is None:
        tags = [name for name in table.columns if pd.api.types.is_numeric_dtype(table[name])]
    else:
        tags = [find_name(name, names, where) for name in settings.include]
    return sorted({*(tag for tag in tags if fold(tag) != target), *settings.derived} - barred, key=fold)


def _excluded(settings: SensorSettings, clock: Clock, first: int) -> tuple[tuple[int, int], ...]:
    periods = tuple(
        (clock.moment(start, first, "exclude_periods"), clock.moment(end, first, "exclude_periods"))
        for start, end in settings.exclude_periods
    )
    if any(end < start for start, end in periods):
        raise SettingsError("`exclude_periods`: write each period's start before its end.")
    return periods


def _spec(
    inputs: list[str], process: Export, settings: SensorSettings, excluded: tuple[tuple[int, int], ...]
) -> InputSpec:
    table, where = process.table, process.named("the process table")
    made = {name: settings.derived[name] for name in inputs if name in settings.derived}
    tags = [name for name in inputs if name not in made]
    for formula in map(Formula, made.values()):
        tags += [find_name(tag, table, where) for tag in formula.names if tag not in formula.text_names]
    spec = InputSpec(tuple(dict.fromkeys(tags)), made, tuple(inputs), settings.down_when, excluded, {})
    known = {fold(tag): sentinels for tag, sentinels in process.sentinels.items()}
    return replace(spec, sentinels={tag: known[fold(tag)] for tag in spec.all_tags if fold(tag) in known})


def _reason_unusable(x: Floats, name: str, settings: SensorSettings) -> str:
    low, high = settings.tag(name).range or (None, None)
    sound = x[
        np.isfinite(x) & (x >= (-np.inf if low is None else low)) & (x <= (np.inf if high is None else high))
    ]
    if len(sound) < max(2, _LEAST_PRESENT * len(x)):
        return f"it has a sound value in only {len(sound) / len(x):.0%} of the training rows"
    return (
        "it never changes in the training rows"
        if np.ptp(sound) <= 8 * np.spacing(np.abs(sound).max())
        else ""
    )


def _copies(
    spec: InputSpec, t: Ticks, X: Floats, results: pd.DataFrame, included: Iterable[str]
) -> list[str]:
    """The inputs that are copies of the results, or made from one, unless `include` names them."""
    trusted, n_tags = set(map(fold, included)), len(spec.tags)
    channels = zip(spec.channels, X.T, strict=True)
    copies = np.array([fold(name) not in trusted and is_copy(t, x, results) for name, x in channels])
    copies[n_tags:] |= copies[:n_tags] @ spec.derived_from
    return [spec.channels[j] for j in spec.input_channels if copies[j]]


def _counter(first: str, spec: InputSpec, X: Floats) -> str | None:
    """The table's first column, if it is an input that only rises in equal steps."""
    if first not in spec.inputs or len(spec.inputs) == 1:
        return None
    steps = np.diff(X[:, spec.channels.index(first)])
    return first if steps[0] > 0 and np.allclose(steps, steps[0], rtol=1e-6, atol=0) else None
