"""Picking the most promising of very many tags, by a linear measure that allows for dead times."""

from collections.abc import Iterable

import numpy as np

from softsense.arrays import Floats, Ints
from softsense.clock import SECOND
from softsense.sensor.lab_behaviour import Samples, spread_evenly

_WINDOWS = ((0, 1), (0, 2), (1, 2), (2, 3), (0, 4), (2, 4), (3, 6), (4, 8), (0, 16), (6, 12), (8, 16))
"""The newest and oldest age, in rows, of the first windows. Older ones double the last three."""
_MEMORY_HOURS, _LEAST_MEMORY_ROWS = 16, 64
"""The windows reach as far back as those of the default model."""
_HOUR = 3600 * SECOND
_CLIPPED = 0.02
"""This share of the values at each end is clipped, so that a wrong result or a spike decides nothing."""
_RESULTS_PER_TAG = 6
"""Some of the best of many tags fit the results by chance. Few results cannot expose many of those."""
_LEAST_KEPT, _MOST_KEPT = 10, 40
"""A quality often has several causes, but seldom dozens, and more tags than this fit slowly."""
_LEAST_UNEXPLAINED = 0.01
"""This floor keeps a window that earlier picks already explain from winning by rounding errors."""


def most_promising(columns: Iterable[Floats], samples: Samples, most: int) -> list[int]:
    """The positions of the columns to keep, which are at `most` so many.

    Each of the first is the column whose average over some window best explains what those before it left
    of the results, so that a weak cause is not crowded out by the many tags that follow a strong one. The
    others are those that correlate best with the results.
    """
    some = spread_evenly(np.arange(len(samples.value)))
    rows, y = samples.row_before[some], _clipped(samples.value[some])
    windows = _windows(samples)
    # A slow drift makes unrelated tags correlate, so the part that the last result explains is removed.
    centred = y - y.mean()
    persistence = max(0.0, centred[1:] @ centred[:-1] / (centred @ centred or 1.0))
    target = _new_part(y, persistence)
    F = np.array([_new_part(_clipped(_averages(x, rows, windows)), persistence) for x in columns])

    picks = _forward_selection(F, target, min(most, _MOST_KEPT))
    by_correlation = np.argsort(-np.abs(F @ target).max(1), kind="stable").tolist()
    count = min(most, np.clip(len(samples.value) // _RESULTS_PER_TAG, _LEAST_KEPT, _MOST_KEPT))
    return list(dict.fromkeys(picks + by_correlation))[: max(count, len(picks))]


def _windows(samples: Samples) -> Ints:
    """The newest and oldest age of each window, in rows, shape (w, 2)."""
    memory = max(_LEAST_MEMORY_ROWS, _MEMORY_HOURS * _HOUR / np.median(np.diff(samples.t)))
    windows = list(_WINDOWS)
    while windows[-1][1] < min(memory, len(samples.t) / 4):
        windows += [(2 * newest, 2 * oldest) for newest, oldest in windows[-3:]]
    return np.array(windows)


def _averages(x: Floats, rows: Ints, windows: Ints) -> Floats:
    """The column's average over each window before each row, shape (w, n). A gap counts as its median."""
    present = np.isfinite(x)
    sums = np.append(0.0, np.cumsum(np.where(present, x - np.median(x[present]), 0.0)))
    end, start = ((rows + 1 - ages[:, None]).clip(0) for ages in windows.T)
    return np.asarray((sums[end] - sums[start]) / np.maximum(end - start, 1))


def _clipped(values: Floats) -> Floats:
    return np.asarray(values.clip(*np.quantile(values, [_CLIPPED, 1 - _CLIPPED], axis=-1, keepdims=True)))


def _new_part(values: Floats, persistence: float) -> Floats:
    """Each value less a share of the one before, centred and scaled to a length of one."""
    new = values[..., 1:] - persistence * values[..., :-1]
    new -= new.mean(-1, keepdims=True)
    length = np.linalg.norm(new, axis=-1, keepdims=True)
    return np.asarray(new / np.where(length > 0, length, 1.0), np.float32)


def _forward_selection(F: Floats, target: Floats, most: int) -> list[int]:
    """The columns that explain more of the target than the best of so many would by chance.

    F has shape (columns, w, n). Picks past that point would only fit the noise, and mislead the model.
    """
    picks: list[int] = []
    residual, basis = target, np.zeros((0, len(target)), F.dtype)
    unexplained = np.ones(F.shape[:2])
    while len(picks) < most:
        gain = (F @ residual) ** 2 / np.maximum(unexplained, _LEAST_UNEXPLAINED)
        gain[picks] = -1
        column, window = np.unravel_index(gain.argmax(), gain.shape)
        # Among m useless candidates, the best raises twice the log likelihood by about 2 log m.
        share_by_chance = 1 - gain.size ** (-2 / max(1, len(target) - len(picks)))
        if gain[column, window] <= share_by_chance * (residual @ residual):
            break
        picks.append(int(column))
        direction = F[column, window] - basis @ F[column, window] @ basis
        direction /= np.linalg.norm(direction) or 1.0
        basis = np.vstack([basis, direction])
        residual = residual - (residual @ direction) * direction
        unexplained -= (F @ direction) ** 2
    return picks
