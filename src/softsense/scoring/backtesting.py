"""The steps of a backtest: split the records, train and replay each method, and score the estimates."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from softsense.clock import NEVER
from softsense.engine.training_set import LEAST_RESULTS
from softsense.errors import DataError
from softsense.plantdata import Sources
from softsense.progress import Progress, stage
from softsense.scoring.lab_copies import find_lab_copies
from softsense.scoring.measures import LEAST_TO_COMPARE, score
from softsense.scoring.methods import MethodEstimates, baseline_estimates, paper_estimates, sensor_estimates
from softsense.scoring.result import Backtest
from softsense.scoring.split import BacktestSplit
from softsense.scoring.suspect_results import mark_suspect_results
from softsense.sensor import Records, SoftSensor
from softsense.settings.sensor import SensorSettings
from softsense.wording import time_label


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
    split = BacktestSplit.of(SoftSensor(config=config, **settings).records(process, lab))
    if split.records.settings.until is None:
        split = split.moved_to(split.default_row())
    return backtest_split(split, progress=progress)


def review(
    sensor: SoftSensor,
    process: Sources | Records,
    lab: Sources | None = None,
    *,
    progress: Progress | None = None,
) -> Backtest:
    """A backtest about a fitted sensor, on the data that it was trained on and any that came later.

    If enough results follow its training, they score it. Otherwise the scores are those of a second
    sensor with the same settings, trained on about the first 70% of the results.
    """
    records = sensor.records(process, lab)
    trained_until = records.clock.tick(sensor.trained_until)
    if records.results["sampled_at"].between(records.times[0], trained_until).sum() < LEAST_RESULTS:
        raise DataError(
            "The other methods must learn from the sensor's training period, up to "
            f"{time_label(sensor.trained_until, sensor.clock)}, but these data hardly cover it. "
            "Give the files that it was trained on too."
        )
    split = BacktestSplit.of(records)
    until_follows_training = trained_until <= records.until < NEVER
    if trained_until < records.times[-1] and not until_follows_training:
        split = split.moved_to(int(records.times.searchsorted(trained_until, "right")))
    if trained_until <= split.records.until and len(split.entries) >= LEAST_TO_COMPARE:
        return backtest_split(split, sensor, progress)
    result = backtest_split(split.moved_to(split.default_row()), progress=progress)
    return replace(result, sensor=sensor)


def backtest_split(
    split: BacktestSplit, sensor: SoftSensor | None = None, progress: Progress | None = None
) -> Backtest:
    """Score a sensor and the other methods on one split. If no sensor is given, one is trained."""
    split.require_results()
    records = split.records
    if sensor is None:
        sensor = SoftSensor(config=records.settings).fit_records(records, progress=stage(progress, 0, 0.3))
    replay = sensor.replay_records(records, progress=stage(progress, 0.3, 0.6))
    split = split.where_estimated(replay.estimates, sensor.gap)
    split.require_results()

    marked = mark_suspect_results(split, replay, sensor)
    # A wrong result that is not scored, as when the lab corrects it, would count against holding alone.
    split = split.without(np.setdiff1d(np.flatnonzero(marked["suspect"]), split.entries))

    paper, paper_notes = paper_estimates(split, stage(progress, 0.6, 0.95))
    last_stage = stage(progress, 0.95, 1, "Comparing: standard practice")
    last_stage(0, "")
    inputs = replace(records).inputs  # Records cache their inputs. The copy keeps them out of the result.
    baselines, baseline_notes = baseline_estimates(split, inputs.to_numpy())
    lab_copies = find_lab_copies(inputs.iloc[split.rows], split.values)
    last_stage(1, "")

    replayed = replay.estimates.iloc[split.rows]
    methods = [sensor_estimates(sensor, replayed, split), *paper, *baselines]
    results = marked.iloc[split.entries][["value", "rejected", "suspect", "reason"]].assign(
        lab_age=split.lab_age,
        **{name: replayed[name].to_numpy() for name in ("status", "std", "lower", "upper")},
        **{method.key: method.estimates for method in methods},
    )
    return Backtest(
        sensor=sensor,
        tested=sensor,
        scores=_scores(results, methods, split),
        results=results,
        lab_results=_final_results(marked, split),
        replay=replay,
        split=split,
        lab_copies=lab_copies,
        method_notes=(*paper_notes, *baseline_notes),
    )


def _scores(results: pd.DataFrame, methods: list[MethodEstimates], split: BacktestSplit) -> pd.DataFrame:
    return score(results, [method.key for method in methods]).assign(
        label=[method.label for method in methods],
        missing=[split.missing + method.missing for method in methods],
        coverage=[method.coverage for method in methods],
    )


def _final_results(marked: pd.DataFrame, split: BacktestSplit) -> pd.DataFrame:
    """The entries that were never replaced, and were sampled within the process data."""
    history, times = split.history, split.records.times
    within = (history.sampled_at >= times[0]) & (history.sampled_at <= times[-1] + split.gap)
    return marked[within & (history.replaced_at == NEVER)]
