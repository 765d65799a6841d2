"""Running recorded rows and lab reports through the engine."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from softsense.clock import NEVER, SECOND, Ticks
from softsense.engine.core import BLOCK, Engine
from softsense.engine.fitted import Fitted
from softsense.engine.intake import Columns
from softsense.engine.model import Flags, Floats, Progress
from softsense.gp import one_blas_thread
from softsense.sensor.records import Records

NUMBERS = ("estimate", "std", "lower", "upper", "correction")


@dataclass(frozen=True)
class Replay:
    """What a sensor would have said and done, had it been running."""

    estimates: pd.DataFrame
    """`predict`'s table, with the lab correction, the newest result's age, and the training rows marked."""
    labs: pd.DataFrame
    """Each lab report, with its outcome and the reason."""


def replay(fitted: Fitted, records: Records, progress: Progress, rows: Ticks | None) -> Replay:
    engine, worked = Engine(fitted), _worked(len(records.times), rows)
    n = int(worked.sum())
    results = records.results.sort_values(["reported_at", "sampled_at"], kind="stable", ignore_index=True)
    reports = list(
        zip(
            *(results[name].tolist() for name in ("sampled_at", "reported_at", "value", "sample_id")),
            strict=True,
        )
    )
    reported, first_serial, posted = results["reported_at"].to_numpy(np.int64), engine.book.serial + 1, 0
    outcomes = [("pending", "not reported by the last row")] * len(reports)
    numbers, lab_age, training = np.empty((len(NUMBERS), n)), np.empty(n), np.empty(n, bool)
    status: list[str] = []
    reason: list[str] = []
    with one_blas_thread():
        for taken, t, readings, columns in blocks(fitted, records):
            progress(taken.start / len(worked), "Replaying")
            due = int(reported.searchsorted(t[-1], "right"))
            for sampled, known, value, sample_id in reports[posted:due]:
                name = None if pd.isna(sample_id) else sample_id
                engine.book.post(sampled, known, None if value != value else value, name)
            posted = due
            block = engine.run(t, readings, columns, only=None if rows is None else worked[taken])
            part = slice(len(status), len(status) + len(block.status))
            numbers[:, part], lab_age[part], training[part] = block.numbers, block.lab_age, block.training
            status += block.status
            reason += block.reason
            for report, outcome, why in engine.decided:
                outcomes[report.serial - first_serial] = outcome, why
            engine.decided.clear()
    progress(1.0, "Replaying")

    clock = fitted.clock
    estimates = pd.DataFrame(dict(zip(NUMBERS, numbers, strict=True)), clock.times(records.times[worked]))
    estimates.insert(4, "status", status)
    estimates.insert(5, "reason", reason)
    labs = results.assign(
        sampled_at=clock.times(results["sampled_at"].to_numpy(np.int64)),
        reported_at=clock.times(np.where(reported < NEVER, reported, 0)).where(reported < NEVER),
        outcome=[outcome for outcome, _ in outcomes],
        reason=[why for _, why in outcomes],
    )
    estimates = estimates.assign(lab_age=np.maximum(lab_age, 0) / SECOND, training=training)
    return Replay(_picked(estimates, worked, rows), labs)


def regime_weights(fitted: Fitted, records: Records, rows: Ticks | None) -> pd.DataFrame:
    engine, parts, worked = Engine(fitted), [], _worked(len(records.times), rows)
    for taken, t, readings, columns in blocks(fitted, records):
        clean, F, _, _ = engine.take(t, readings, columns, only=worked[taken])
        parts.append(np.where(clean.usable[:, None], fitted.model.weights(F), np.nan))
    weights = _picked(
        pd.DataFrame(np.concatenate(parts), fitted.clock.times(records.times[worked])), worked, rows
    )
    return weights.set_axis(pd.RangeIndex(1, weights.shape[1] + 1, name="regime"), axis=1)


def _worked(n: int, rows: Ticks | None) -> Flags:
    """The rows to estimate at: those asked for, and each block's last, by which its reports are decided."""
    worked = np.full(n, rows is None)
    worked[rows] = worked[BLOCK - 1 :: BLOCK] = worked[-1] = True
    return worked


def _picked(table: pd.DataFrame, worked: Flags, rows: Ticks | None) -> pd.DataFrame:
    return table if rows is None else table.iloc[worked.cumsum()[rows] - 1]


def blocks(fitted: Fitted, records: Records) -> Iterator[tuple[slice, Ticks, Floats, Columns]]:
    readings, columns = records.readings(fitted.recipe)
    for start in range(0, len(readings), BLOCK):
        part = slice(start, start + BLOCK)
        yield (
            part,
            records.times[part],
            readings[part],
            {tag: values[part] for tag, values in columns.items()},
        )
