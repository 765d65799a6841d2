"""Standard practice: PLS with bias update, and locally weighted PLS, tuned on the training period alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from softsense.arrays import Floats, Ints
from softsense.lab import LabHistory
from softsense.scoring.bias import GAINS, Updates, updates_in_blocks, without_blunders
from softsense.scoring.lags import Past, pick_lags
from softsense.scoring.pls import fit_pls, local_pls, relevant_directions

FEWEST = 10
"""The fewest training results on which the baselines can be tuned."""
_LOCALITIES = (0.15, 0.3, 0.5, 0.8, 1.5, 4.0)
_COMPONENTS = 16
_LOCAL_COMPONENTS = 12
_FOLDS = 3
_STRETCH = 60  # results in a row that are replayed, at six places in each fold
_BLOCK = 256

_Pick = Literal["all", "best", "best and present"]


@dataclass(frozen=True)
class Baseline:
    """A baseline's estimates, and the settings that won on the training period."""

    estimates: Floats
    reach: int
    """How far back its inputs go, in ticks."""
    components: int
    gain: float
    locality: float | None


def _thin(entries: Ints, most: int) -> Ints:
    """At most `most` of them, evenly spread."""
    return np.asarray(entries[np.linspace(0, len(entries) - 1, min(most, len(entries))).astype(int)])


class _Model:
    """PLS on one set of lags, fitted to the entries `fitted`. Each method gives a column per variant."""

    def __init__(self, past: Past, history: LabHistory, lags: Ints, fitted: Ints, pick: _Pick) -> None:
        self.past, self.history = past, history
        X, y = past.features(lags, history.sampled_at[fitted]), history.value[fitted]
        kept = np.full(len(lags), pick == "all") | (lags[:, 2] == 0) & (pick == "best and present")
        kept[pick_lags(X, y) if pick != "all" else []] = True
        self.lags, X = lags[kept], X[:, kept]
        self.centre, self.spread, self.level = X.mean(axis=0), X.std(axis=0), y.mean()
        self.spread[self.spread < 1e-6] = np.inf
        self.X, self.y = (X - self.centre) / self.spread, y

    def project(self, at: Ints, onto: Floats) -> Floats:
        blocks = np.array_split(at, 1 + len(at) // 10_000)
        return np.vstack(
            [(self.past.features(self.lags, b) - self.centre) / self.spread @ onto for b in blocks]
        )

    def fixed(self, at: Ints, _: tuple[float, ...]) -> Floats:
        """(times, 1, components) from the one fit."""
        estimates: Floats = self.level + self.project(at, fit_pls(self.X, self.y, _COMPONENTS))
        return estimates[:, None, :]

    def local(self, at: Ints, localities: tuple[float, ...]) -> Floats:
        """(times, localities, components) from a fit at each time to the results then known."""
        basis = relevant_directions(self.X, self.y, _LOCAL_COMPONENTS)
        frontier = self.history.recent(at, 1)[0][:, 0] + 1
        blocks = [slice(start, start + _BLOCK) for start in range(0, len(at), _BLOCK)]
        libraries = []
        for block in blocks:  # all of the newest results, and a spread of the older ones
            split = max(0, frontier[block][0] - 200)
            libraries.append(np.r_[_thin(np.arange(split), 600), split : max(1, frontier[block][-1])])
        used = np.unique(np.concatenate(libraries))
        scores, queries = self.project(self.history.sampled_at[used], basis), self.project(at, basis)
        estimates = []
        for block, library in zip(blocks, libraries, strict=True):
            allowed = self.history.stands(library, at[block, None]).astype(float)
            X, y = scores[np.searchsorted(used, library)], self.history.value[library] - self.level
            estimates.append(local_pls(X, y, queries[block], allowed, localities, _LOCAL_COMPONENTS))
        return np.concatenate(estimates) + float(self.level)


_Run = Callable[[_Model, Ints, tuple[float, ...]], Floats]


def pls_baselines(past: Past, history: LabHistory, until: int, at: Ints) -> dict[str, Baseline]:
    """Both baselines' estimates at the times `at`, each from what was known by then.

    Lags, components, bias gain and locality are chosen by replaying stretches of the training
    period's second half, each with a model fitted to the results before it.
    """
    history = without_blunders(history, until)
    training = history.standing(until)
    designs: list[tuple[Ints, _Pick]] = [(lags, "all") for lags in past.designs()]
    every_lag = np.unique(np.vstack([lags for lags, _ in designs]), axis=0)
    designs += [(every_lag, "best"), (every_lag, "best and present")]
    folds = np.array_split(training[len(training) // 2 :], _FOLDS)
    folds = [np.concatenate([part[:_STRETCH] for part in np.array_split(fold, 6)]) for fold in folds]
    updates = [Updates(history, history.sampled_at[fold]) for fold in folds]
    models = [
        [_Model(past, history, lags, _thin(training[training < fold[0]], 1000), pick) for fold in folds]
        for lags, pick in designs
    ]

    def validate(design: int, run: _Run, localities: tuple[float, ...]) -> Floats:
        errors = np.zeros(1)
        for fold, update, model in zip(folds, updates, models[design], strict=True):
            plain = run(model, update.times, localities)
            tried = np.stack([update.apply(plain.reshape(len(plain), -1), gain) for gain in GAINS])
            errors = errors + ((tried - history.value[fold, None]) ** 2).sum(axis=1)
        return errors.reshape(len(GAINS), len(localities), -1)

    def finish(errors: dict[int, Floats], run: _Run, localities: tuple[float, ...]) -> Baseline:
        design = min(errors, key=lambda design: errors[design].min())
        g, locality, k = map(int, np.unravel_index(errors[design].argmin(), errors[design].shape))
        lags, pick = designs[design]
        model = _Model(past, history, lags, _thin(training, 10_000 if pick == "all" else 2000), pick)
        estimates = []
        for update in updates_in_blocks(history, at):
            plain = run(model, update.times, localities[locality : locality + 1])
            estimates.append(update.apply(plain[:, :, k], GAINS[g])[:, 0])
        chosen = localities[locality] if np.isfinite(localities[locality]) else None
        return Baseline(np.concatenate(estimates), int(model.lags[:, 2].max()), k + 1, GAINS[g], chosen)

    everywhere = (np.inf,)
    fixed = {design: validate(design, _Model.fixed, everywhere) for design in range(len(designs))}
    # A tag that acts on a curve, or marks a grade, may be useless to a linear fit and vital to a local one.
    promising = {0, len(designs) - 1, *sorted(fixed, key=lambda design: fixed[design].min())[:3]}
    local = {design: validate(design, _Model.local, _LOCALITIES) for design in sorted(promising)}
    return {
        "pls+bias": finish(fixed, _Model.fixed, everywhere),
        "lwpls": finish(local, _Model.local, _LOCALITIES),
    }
