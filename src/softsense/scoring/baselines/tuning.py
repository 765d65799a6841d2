"""PLS with bias update and locally weighted PLS, with the settings that did best in the training period."""

from typing import NamedTuple

import numpy as np

from softsense.arrays import Floats, Ints
from softsense.clock import Ticks
from softsense.lab import LabHistory
from softsense.scoring.baselines.bias import BIAS_GAINS, BiasUpdate, bias_updates, without_outliers
from softsense.scoring.baselines.lagged_inputs import LaggedInputs
from softsense.scoring.baselines.lagged_pls import LagChoice, LaggedPLS, evenly_spread

LEAST_TO_TUNE = 10
"""With fewer training results, the first fold would have too few before it to fit a model."""
_LOCALITIES = (0.15, 0.3, 0.5, 0.8, 1.5, 4.0)
"""In standard deviations of the distances. They run from a few neighbours to nearly equal weights."""
_FOLDS = 3
"""With several folds, no single period decides the settings."""
_RUNS_PER_FOLD, _RESULTS_PER_RUN = 6, 60
"""A long fold is replayed only in so many runs of consecutive results, which bounds the time to tune."""
_MOST_RESULTS_IN_TUNING = 1000
"""Dozens of models are fitted in tuning, and more results than this seldom change which is best."""
_MOST_RESULTS, _MOST_RESULTS_WITH_SELECTION = 10_000, 2000
"""The limits for the final fit. Forward selection takes fewer, since it holds every lagged input at once."""
_BEST_GLOBAL_CHOICES = 3
"""Local fits are slow, so they try only this many of the input choices that did best in a global fit."""


class TunedPLS(NamedTuple):
    """A PLS baseline's estimates, and the settings that did best in the training period."""

    estimates: Floats
    reach: int
    """How far back its inputs go, in ticks."""
    components: int
    bias_gain: float
    locality: float | None
    """None for a global fit."""


class _Validated(NamedTuple):
    """The best settings for one choice of inputs, and their sum of squared errors over the folds."""

    squared_error: float
    choice: LagChoice
    components: int
    bias_gain: float
    locality: float | None


def pls_baselines(inputs: LaggedInputs, history: LabHistory, until: int, t: Ticks) -> dict[str, TunedPLS]:
    """Both PLS baselines' estimates at the times `t`, each from what was known by then."""
    history = without_outliers(history, until)
    training = history.standing(until)
    choices = _input_choices(inputs)
    validation = _Validation(inputs, history, training, choices)

    global_fits = [validation.best_settings(i, local=False) for i in range(len(choices))]
    ranked = sorted(range(len(choices)), key=lambda i: global_fits[i].squared_error)
    # A tag that acts on a curve, or marks a grade, may be useless to a global fit and vital to a local one.
    # So the first and the last choice, which keep every input's present value, are always tried.
    promising = {0, len(choices) - 1, *ranked[:_BEST_GLOBAL_CHOICES]}
    local_fits = [validation.best_settings(i, local=True) for i in sorted(promising)]

    baselines = {}
    for key, fits in {"pls+bias": global_fits, "lwpls": local_fits}.items():
        best = min(fits, key=lambda fit: fit.squared_error)
        baselines[key] = _fit_and_estimate(inputs, history, training, best, t)
    return baselines


class _Validation:
    """Replays the second half of the training period in folds, each with a model of the results before it."""

    def __init__(
        self, inputs: LaggedInputs, history: LabHistory, training: Ints, choices: list[LagChoice]
    ) -> None:
        folds = [_runs_within(fold) for fold in np.array_split(training[len(training) // 2 :], _FOLDS)]
        earlier = [evenly_spread(training[training < fold[0]], _MOST_RESULTS_IN_TUNING) for fold in folds]
        self._choices = choices
        self._values = [history.value[fold] for fold in folds]
        self._updates = [BiasUpdate(history, history.sampled_at[fold]) for fold in folds]
        self._models = [
            [LaggedPLS(inputs, history, choice, entries) for entries in earlier] for choice in choices
        ]

    def best_settings(self, choice: int, *, local: bool) -> _Validated:
        """Try every bias gain and number of components, and for a local fit every locality."""
        squared_errors = np.zeros(1)
        for model, update, values in zip(self._models[choice], self._updates, self._values, strict=True):
            if local:
                uncorrected = model.local_estimates(update.times, _LOCALITIES).reshape(len(update.times), -1)
            else:
                uncorrected = model.global_estimates(update.times)
            corrected = np.stack([update.apply(uncorrected, bias_gain) for bias_gain in BIAS_GAINS])
            squared_errors = squared_errors + ((corrected - values[:, None]) ** 2).sum(axis=1)

        localities = _LOCALITIES if local else (None,)
        grid = squared_errors.reshape(len(BIAS_GAINS), len(localities), -1)
        gain_index, locality_index, components_index = np.unravel_index(grid.argmin(), grid.shape)
        return _Validated(
            squared_error=grid.min(),
            choice=self._choices[choice],
            components=int(components_index) + 1,
            bias_gain=BIAS_GAINS[gain_index],
            locality=localities[locality_index],
        )


def _input_choices(inputs: LaggedInputs) -> list[LagChoice]:
    sets = inputs.candidate_sets()
    every_lagged_input = sorted({lagged for each in sets for lagged in each})
    return [
        *(LagChoice(each, keep="all") for each in sets),
        LagChoice(every_lagged_input, keep="selected"),
        LagChoice(every_lagged_input, keep="selected and present"),
    ]


def _runs_within(fold: Ints) -> Ints:
    return np.concatenate([part[:_RESULTS_PER_RUN] for part in np.array_split(fold, _RUNS_PER_FOLD)])


def _fit_and_estimate(
    inputs: LaggedInputs, history: LabHistory, training: Ints, best: _Validated, t: Ticks
) -> TunedPLS:
    most = _MOST_RESULTS if best.choice.keep == "all" else _MOST_RESULTS_WITH_SELECTION
    model = LaggedPLS(inputs, history, best.choice, evenly_spread(training, most))
    estimates = []
    for update in bias_updates(history, t):
        if best.locality is None:
            by_components = model.global_estimates(update.times)
        else:
            by_components = model.local_estimates(update.times, (best.locality,)).squeeze(axis=1)
        uncorrected = by_components[:, best.components - 1, None]
        estimates.append(update.apply(uncorrected, best.bias_gain).squeeze(axis=1))
    reach = max(lagged.far for lagged in model.lagged_inputs)
    return TunedPLS(np.concatenate(estimates), reach, best.components, best.bias_gain, best.locality)
