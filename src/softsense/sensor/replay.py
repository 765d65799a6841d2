"""Running recorded rows and lab reports through the engine."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from softsense.arrays import Flags
from softsense.clock import NEVER, SECOND, Ticks
from softsense.engine import Fitted, Live
from softsense.engine.core import Engine
from softsense.engine.memory import Memory
from softsense.engine.recipe import BLOCK
from softsense.gp import one_blas_thread
from softsense.progress import Progress, silent
from softsense.sensor.records import Records
from softsense.sensor.reporting import as_tuples


@dataclass(frozen=True)
class Replay:
    """What a sensor would have said and done, had it been running."""

    estimates: pd.DataFrame
    """`predict`'s table, with the lab correction, the newest result's age, and the training rows marked."""
    labs: pd.DataFrame
    """Each lab report, with its outcome and the reason."""


def replay(engine: Engine, records: Records, progress: Progress, rows: Ticks | None) -> Replay:
    """Feed a new engine the records. It estimates at the positions `rows`, or at all."""
    desk, clock = engine.desk, records.clock
    worked = _worked(len(records.times), None if desk.tracker.runs_free else rows)
    results = records.results.sort_values(["reported_at", "sampled_at"], kind="stable", ignore_index=True)
    reports, reported = as_tuples(results), results["reported_at"].to_numpy(np.int64)
    outcomes = [("pending", "not reported by the last row")] * len(reports)
    blocks, first_serial, posted = [], desk.book.serial + 1, 0
    with one_blas_thread():
        for part, readings in records.readings(engine.fitted.recipe).blocks():
            progress(part.start / len(worked), "Replaying")
            due = int(reported.searchsorted(readings.t[-1], "right"))
            for report in reports[posted:due]:
                desk.book.post(*report)
            posted = due
            blocks.append(engine.run(readings, None if rows is None else worked[part]))
            for decided, outcome, why in desk.decided:
                outcomes[decided.serial - first_serial] = outcome, why
            desk.decided.clear()
    progress(1.0, "Replaying")

    numbers, status, reason, lab_age, training = zip(*blocks, strict=True)
    estimate, std, lower, upper, correction = np.hstack(numbers)
    columns = {
        "estimate": estimate,
        "std": std,
        "lower": lower,
        "upper": upper,
        "status": list(chain(*status)),
        "reason": list(chain(*reason)),
        "correction": correction,
        "lab_age": np.hstack(lab_age).clip(0) / SECOND,
        "training": np.hstack(training),
    }
    labs = results.assign(
        sampled_at=clock.times(results["sampled_at"].to_numpy(np.int64)),
        reported_at=clock.times(np.where(reported < NEVER, reported, 0)).where(reported < NEVER),
        outcome=[outcome for outcome, _ in outcomes],
        reason=[why for _, why in outcomes],
    )
    return Replay(_picked(pd.DataFrame(columns, clock.times(records.times[worked])), worked, rows), labs)


def carry_on(fitted: Fitted, records: Records) -> Live:
    """A live sensor that has been through the records."""
    engine, last = Engine(fitted), int(records.times[-1])
    replay(engine, records, silent, np.zeros(0, np.int64))
    for sampled, reported, value, name in as_tuples(records.results[records.results["reported_at"] > last]):
        # The newest result has no next sample to be known by, but it is in hand.
        engine.desk.book.post(sampled, max(sampled, last + 1) if reported == NEVER else reported, value, name)
    readings = records.readings(fitted.recipe, slice(-1, None))
    values = dict(zip(fitted.recipe.tags, readings.values[0], strict=True))
    return Live(engine, values | {tag: column[0] for tag, column in readings.named.items()})


def regime_weights(fitted: Fitted, records: Records, rows: Ticks | None) -> pd.DataFrame:
    memory, parts, worked = Memory(fitted), [], _worked(len(records.times), rows)
    for part, readings in records.readings(fitted.recipe).blocks():
        taken = memory.take(readings, worked[part])
        parts.append(np.where(taken.rows.usable[:, None], fitted.model.weights(taken.F), np.nan))
    regimes = pd.RangeIndex(1, parts[0].shape[1] + 1, name="regime")
    weights = pd.DataFrame(np.concatenate(parts), fitted.clock.times(records.times[worked]), regimes)
    return _picked(weights, worked, rows)


def _worked(n: int, rows: Ticks | None) -> Flags:
    """The rows to estimate at: those asked for, and each block's last, by which its reports are decided."""
    worked = np.full(n, rows is None)
    worked[rows] = worked[BLOCK - 1 :: BLOCK] = worked[-1] = True
    return worked


def _picked(table: pd.DataFrame, worked: Flags, rows: Ticks | None) -> pd.DataFrame:
    return table if rows is None else table.iloc[worked.cumsum()[rows] - 1]
