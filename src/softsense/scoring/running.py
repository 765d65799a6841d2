"""Running a backtest: the chosen method and its rivals, through one trial."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from softsense.clock import NEVER
from softsense.engine.pool import LEAST_RESULTS
from softsense.errors import DataError
from softsense.plantdata import Sources
from softsense.progress import Progress, stage
from softsense.scoring.measures import ENOUGH, score
from softsense.scoring.result import Backtest
from softsense.scoring.rivals import entrant, paper_methods, standard_practice
from softsense.scoring.suspects import judge_entries, lookalikes
from softsense.scoring.trial import Trial, default_split
from softsense.sensor import Records, SoftSensor
from softsense.settings.sensor import SensorSettings
from softsense.wording import moment


def backtest(
    process: Sources | Records | None = None,
    lab: Sources | None = None,
    *,
    config: str | Path | SensorSettings | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Backtest:
    """Train on the earlier part of a history, replay the rest, and score each estimate as it was made.

    Parameters
    ----------
    process, lab : table, path or list of paths
        As for `SoftSensor.fit`. Without `lab`, the target is a column of `process`.
        Without `process`, the files are those that the config names.
    config : path or SensorSettings
        A TOML file of settings.
    progress : callable
        Called with the fraction done and a few words on the work in hand.
    **settings
        Any setting, such as ``target="phenol"``. Without ``until``, about 70% of the results train.

    Examples
    --------
    >>> from softsense.simulate import reactor
    >>> plant = reactor(days=20)
    >>> backtest(plant.process, plant.lab, target="phenol").scores.index.tolist()
    ['auto', 'paper', 'knn', 'single', 'hold', 'average', 'pls+bias', 'lwpls']
    """
    records = SoftSensor(config=config, **settings).records(process, lab)
    if records.settings.until is None:
        records = _split(records, default_split(records))
    return _backtest(Trial.of(records), None, progress)


def review(
    sensor: SoftSensor,
    process: Sources | Records,
    lab: Sources | None = None,
    *,
    progress: Progress | None = None,
) -> Backtest:
    """A backtest about a fitted sensor, on the data that it was trained on and any that came later.

    If enough results follow its training, they score it. Otherwise the scores are those of a twin:
    the same settings, trained on about the first 70% of the results.
    """
    records = sensor.records(process, lab)
    seen = records.clock.tick(sensor.trained_until)
    if np.count_nonzero(records.results["sampled_at"].between(records.times[0], seen)) < LEAST_RESULTS:
        raise DataError(
            "The other methods must learn from the sensor's training period, up to "
            f"{moment(sensor.trained_until, sensor.clock)}, but these data hardly cover it. "
            "Give the files that it was trained on too."
        )
    if seen < records.times[-1] and not seen <= records.until < NEVER:
        records = _split(records, int(records.times.searchsorted(seen, "right")))
    if seen <= records.until and len((trial := Trial.of(records)).entries) >= ENOUGH:
        return _backtest(trial, sensor, progress)
    twin = _backtest(Trial.of(_split(records, default_split(records))), None, progress)
    return replace(twin, sensor=sensor)


def _split(records: Records, row: int) -> Records:
    """Prepared afresh, so that even the test for a filled-in target sees only the rows before `row`."""
    tick, clock = int(records.times[row]), records.clock
    until = tick // clock.row if clock.row else clock.time(tick)
    return SoftSensor(config=records.settings, until=until).records(records.process, records.lab)


def _backtest(trial: Trial, sensor: SoftSensor | None, progress: Progress | None) -> Backtest:
    trial.require_results()
    records, history = trial.records, trial.history
    sensor = sensor or SoftSensor(config=records.settings).fit(records, progress=stage(progress, 0, 0.3))
    replay = sensor.replay(records, progress=stage(progress, 0.3, 0.6))
    trial = trial.estimated_by(sensor, replay.estimates)
    trial.require_results()
    labs = judge_entries(trial, replay, sensor)
    # A blunder that is not scored, as when the lab corrects it, would count against holding alone.
    trial = trial.without(np.setdiff1d(np.flatnonzero(labs["suspect"]), trial.entries))

    ours, notes = replay.estimates.iloc[trial.rows], list[str]()
    entrants = [entrant(sensor, ours, trial), *paper_methods(trial, notes, stage(progress, 0.6, 0.95))]
    last = stage(progress, 0.95, 1, "Comparing: standard practice")
    last(0, "")
    inputs = replace(records).inputs  # of a copy, so that the result does not keep them in memory
    entrants += standard_practice(trial, inputs.to_numpy(), notes)
    copies = lookalikes(inputs.iloc[trial.rows], trial.values)
    last(1, "")

    results = labs.iloc[trial.entries][["value", "rejected", "suspect", "reason"]].assign(
        lab_age=trial.lab_age,
        **{name: ours[name].to_numpy() for name in ("status", "std", "lower", "upper")},
        **{each.key: each.estimates for each in entrants},
    )
    scores = score(results, [each.key for each in entrants]).assign(
        label=[each.label for each in entrants],
        missing=[trial.missing + each.silent for each in entrants],
        coverage=[each.coverage for each in entrants],
    )
    during = (history.sampled_at >= records.times[0]) & (history.sampled_at <= records.times[-1] + trial.gap)
    labs = labs[during & (history.replaced_at == NEVER)]
    return Backtest(sensor, sensor, scores, results, labs, replay, trial, copies, tuple(notes))
