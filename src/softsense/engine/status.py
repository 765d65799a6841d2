"""Good, uncertain or bad, and why."""

from dataclasses import dataclass
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softsense.arrays import Flags, Floats
from softsense.engine.guard import Codes, Fault
from softsense.engine.recipe import Recipe
from softsense.engine.rules import Rules


class Conditions(NamedTuple):
    """What can be amiss with each estimate, apart from its tags."""

    down: Flags
    unusable: Flags
    training: Flags
    refilling: Flags
    overdue: Flags
    worn: Flags


_WORDS = {
    "training": "in the training period",
    "refilling": "filters refilling after a start or stop",
    "overdue": "lab result overdue",
    "worn": "errors have grown: refit advised",
}


@dataclass(frozen=True)
class Envelope:
    """Where the training data lie, in the standardised inputs that matter to the estimate."""

    low: Floats
    high: Floats
    whitening: Floats
    """Turns inputs into uncorrelated ones of unit variance, shape (d, k)."""
    reach: float
    """The squared whitened distance beyond which tags no longer relate as they did."""

    @classmethod
    def around(cls, Z: Floats, rules: Rules, chosen: NDArray[np.int64], matters: Flags) -> "Envelope":
        kept = chosen[matters]
        values, vectors = np.linalg.eigh(rules.correlation[np.ix_(kept, kept)])
        whitening = np.zeros((len(chosen), len(kept)))
        whitening[matters] = vectors / np.sqrt(values) @ vectors.T
        farthest = np.quantile(((Z @ whitening) ** 2).sum(1), 0.999)
        return cls(
            np.where(matters, rules.seen_low[chosen], -np.inf),
            np.where(matters, rules.seen_high[chosen], np.inf),
            whitening,
            max(2 * float(farthest), 25.0 + 2 * len(kept)),
        )

    def strays(self, Z: Floats, outside: Flags) -> Flags | None:
        """The inputs that put each row outside the training data, or None if no row is."""
        beyond = (self.low > Z) | (self.high < Z)
        white = Z @ self.whitening
        apart = outside | (np.vecdot(white, white) > self.reach)
        if np.count_nonzero(apart):
            apart &= ~beyond.any(1)
            blame = np.abs(white[apart] @ self.whitening.T) / (np.linalg.norm(self.whitening, axis=1) + 1e-12)
            beyond[apart] = blame >= 0.8 * blame.max(1, keepdims=True)
        return beyond if np.count_nonzero(beyond) else None


def describe(
    recipe: Recipe, conditions: Conditions, faults: Codes | None, strays: Flags | None
) -> tuple[list[str], list[str]]:
    """The status and the reason of each row."""
    amiss, n = np.array(conditions).T, len(conditions.down)
    if faults is None and strays is None and not np.count_nonzero(amiss):
        return ["good"] * n, [""] * n
    if faults is None:
        faults = np.zeros((n, 0), np.int8)
    if strays is None:
        strays = np.zeros((n, 0), bool)
    signs = np.concatenate([amiss, faults, strays], axis=1)
    starts = [0, *((signs[1:] != signs[:-1]).any(1).nonzero()[0] + 1).tolist()]
    statuses, reasons = [], []
    for start, end in pairwise([*starts, n]):
        holding = set(compress(Conditions._fields, amiss[start]))
        status, reason = _words(recipe, holding, faults[start], strays[start])
        statuses += [status] * (end - start)
        reasons += [reason] * (end - start)
    return statuses, reasons


def _words(recipe: Recipe, conditions: set[str], faults: Codes, strays: Flags) -> tuple[str, str]:
    if "down" in conditions:
        return "bad", "unit down or period excluded"
    parts = []
    for code in sorted(set(faults.tolist()) - {0}, reverse=True):
        names = _list([recipe.channels[j] for j in np.flatnonzero(faults == code)])
        parts.append(f"{names} {Fault(code).name.removeprefix('LONG_').lower().replace('_', ' ')}")
    if "unusable" in conditions:
        return "bad", "; ".join(["too few sound tags", *parts])
    if strays.any():
        parts.append(
            f"outside the training data: {_list([recipe.inputs[j] for j in np.flatnonzero(strays)])}"
        )
    parts += [words for condition, words in _WORDS.items() if condition in conditions]
    return "uncertain" if parts else "good", "; ".join(parts)


def _list(names: list[str]) -> str:
    return ", ".join(names[:8]) + f" and {len(names) - 8} more" * (len(names) > 8)
