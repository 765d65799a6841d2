"""Whether each estimate is good, uncertain or bad, and why."""

from dataclasses import dataclass
from itertools import compress, pairwise
from typing import NamedTuple, Self

import numpy as np

from softsense.arrays import Flags, Floats, Ints
from softsense.engine.inputs import InputSpec
from softsense.engine.limits import TagLimits
from softsense.engine.validation import Fault, Faults

_LEAST_IMPORTANCE = 0.01
"""A less important input cannot put a row outside the training data."""
_BLAMED_SHARE = 0.8
"""Every input that does this share as much as the worst to put a row outside is named."""
_MOST_NAMES = 8


class Conditions(NamedTuple):
    """What can be amiss with each estimate, apart from its tags."""

    down: Flags
    unusable: Flags
    training: Flags
    refilling: Flags
    overdue: Flags
    refit_advised: Flags


_REASONS = {
    "training": "in the training period",
    "refilling": "filters refilling after a start or stop",
    "overdue": "lab result overdue",
    "refit_advised": "errors have grown: refit advised",
}


@dataclass(frozen=True)
class TrainingRange:
    """Where the training data lie, in the standardised inputs that matter to the estimate."""

    low: Floats
    high: Floats
    whitening: Floats
    """Turns the k inputs that matter into uncorrelated ones of unit variance, shape (d, k)."""
    largest_distance: float
    """The squared whitened distance beyond which tags no longer relate as they did."""

    @classmethod
    def around(cls, Z: Floats, limits: TagLimits, channels: Ints, importance: Floats) -> Self:
        matters = importance >= min(_LEAST_IMPORTANCE, importance.max())
        kept = channels[matters]
        values, vectors = np.linalg.eigh(limits.correlation[np.ix_(kept, kept)])
        whitening = np.zeros((len(channels), len(kept)))
        whitening[matters] = vectors / np.sqrt(values) @ vectors.T
        farthest = np.quantile(((Z @ whitening) ** 2).sum(1), 0.999)
        # The second limit is one that normally distributed inputs would almost never pass.
        largest_distance = max(2 * float(farthest), 25.0 + 2 * len(kept))
        low = np.where(matters, limits.seen_low[channels], -np.inf)
        return cls(low, np.where(matters, limits.seen_high[channels], np.inf), whitening, largest_distance)

    def inputs_outside(self, Z: Floats, outside_for_model: Flags) -> Flags | None:
        """The inputs that put each row outside the training data, or None if no row is."""
        beyond = (self.low > Z) | (self.high < Z)
        white = Z @ self.whitening
        far = outside_for_model | (np.vecdot(white, white) > self.largest_distance)
        if np.count_nonzero(far):
            far &= ~beyond.any(1)
            blame = np.abs(white[far] @ self.whitening.T) / (np.linalg.norm(self.whitening, axis=1) + 1e-12)
            beyond[far] = blame >= _BLAMED_SHARE * blame.max(1, keepdims=True)
        return beyond if np.count_nonzero(beyond) else None


def describe(
    spec: InputSpec, conditions: Conditions, faults: Faults | None, outside: Flags | None
) -> tuple[list[str], list[str]]:
    """The status and the reason of each row."""
    amiss, n = np.array(conditions).T, len(conditions.down)
    if faults is None and outside is None and not np.count_nonzero(amiss):
        return ["good"] * n, [""] * n
    if faults is None:
        faults = np.zeros((n, 0), np.int8)
    if outside is None:
        outside = np.zeros((n, 0), bool)
    # The words are put together once for each run of rows that are alike.
    signs = np.concatenate([amiss, faults, outside], axis=1)
    starts = [0, *((signs[1:] != signs[:-1]).any(1).nonzero()[0] + 1).tolist()]
    statuses, reasons = [], []
    for start, end in pairwise([*starts, n]):
        holding = set(compress(Conditions._fields, amiss[start]))
        status, reason = _words(spec, holding, faults[start], outside[start])
        statuses += [status] * (end - start)
        reasons += [reason] * (end - start)
    return statuses, reasons


def _words(spec: InputSpec, conditions: set[str], faults: Faults, outside: Flags) -> tuple[str, str]:
    if "down" in conditions:
        return "bad", "unit down or period excluded"
    parts = []
    for code in sorted(set(faults.tolist()) - {0}, reverse=True):
        fault = Fault(code).name.removeprefix("LONG_").lower().replace("_", " ")
        parts.append(f"{_listed(spec.channels, faults == code)} {fault}")
    if "unusable" in conditions:
        return "bad", "; ".join(["too few sound tags", *parts])
    if outside.any():
        parts.append(f"outside the training data: {_listed(spec.inputs, outside)}")
    parts += [words for condition, words in _REASONS.items() if condition in conditions]
    return "uncertain" if parts else "good", "; ".join(parts)


def _listed(names: tuple[str, ...], chosen: Flags) -> str:
    listed = list(compress(names, chosen))
    shown = ", ".join(listed[:_MOST_NAMES])
    return f"{shown} and {len(listed) - _MOST_NAMES} more" if len(listed) > _MOST_NAMES else shown
