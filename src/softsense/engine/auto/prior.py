"""A view's hyperparameters, and what is believed of them before any result is seen.

Every hyperparameter is a sum of standard normal terms, on a log scale. A feature's weight has a term for
its input, one for its age and one of its own, so that a few results can train many features: an
irrelevant input fades out through a single number.
"""

from typing import NamedTuple

import numpy as np

from softsense.arrays import Floats
from softsense.engine.auto.filters import USUAL_ROUNDING
from softsense.engine.auto.scan import Guess
from softsense.engine.auto.view import Problem

Terms = dict[str, Floats]

_PARTS = np.array([-0.7, -1.5, -0.7])  # the usual log weight of the linear, curved and regime parts
_VARIANCES = np.log([1.0, 0.02, 0.03, 0.05])  # curved, wander, fast, slow
_NEIGHBOURS = 0.78  # the correlation between the weights of adjoining filters in a bank
_SPARSITY = 0.7  # how strongly a guess at relevance shifts an input's prior


class _Normal(NamedTuple):
    mean: Floats
    width: float


class Prior:
    """For a kernel of so many `parts`, on f filters of each input: a bank's, or a guessed response's."""

    def __init__(self, problem: Problem, parts: int, f: int, guess: Guess | None) -> None:
        (n, _, d), k, span = problem.H.shape, np.arange(f), problem.apart.max()
        self._normals = {
            "part": _Normal(np.zeros((parts, 1, 1)), 1.0),
            "input": _Normal(np.zeros((1, d, 1)), 0.6),
            "input in part": _Normal(np.zeros((parts, d, 1)), 0.4),
            "age in part": _Normal(np.zeros((parts, 1, f)), 0.9),
            "feature": _Normal(np.zeros((1, d, f)), 0.6),
            "delay": _Normal(np.log(problem.ages[:, -1]) / 2 - 0.5, 1.2),
            "spread": _Normal(np.zeros(d), 1.5),
            "rounding": _Normal(np.full(d, USUAL_ROUNDING), 1.2),
            "variances": _Normal(_VARIANCES, 2.5),
            "noise": _Normal(np.log([0.04]), 1.8),
            "times": _Normal(np.log([2 * span / n, span / 3]), 1.5),
            "room": _Normal(np.array([1.5]), 1.5),
        }
        self._base = _PARTS[:parts, None, None] - np.log(d) / 2 + np.zeros((d, f))
        guessed = {}
        if guess:
            relevance = guess.relevance + 0.03
            self._base += 0.7 - 1.5 * np.sqrt(k) + _SPARSITY * np.log(relevance / relevance.mean())[:, None]
            self._blur, guessed = np.eye(f), {"delay": guess.delay, "spread": guess.spread}
        else:
            self._base -= np.log(f) / 2
            self._blur = np.linalg.cholesky(_NEIGHBOURS ** np.abs(k[:, None] - k))
        self.start = np.concatenate(
            [
                (guessed.get(name, mean) - mean).ravel() / width
                for name, (mean, width) in self._normals.items()
            ]
        )
        """The standard normal x from which to search."""

    def terms(self, x: Floats) -> Terms:
        pieces = np.split(x, np.cumsum([mean.size for mean, _ in self._normals.values()])[:-1])
        return {
            name: mean + width * piece.reshape(mean.shape)
            for (name, (mean, width)), piece in zip(self._normals.items(), pieces, strict=True)
        }

    def weights(self, terms: Terms) -> Floats:
        """Of each feature in each part, shape (parts, d, f)."""
        logs = self._base + terms["part"] + terms["input"] + terms["input in part"]
        return np.asarray(np.exp(logs + (terms["age in part"] + terms["feature"]) @ self._blur.T))

    def pull_back(self, by_log_weights: Floats, by_others: Terms) -> Floats:
        """A gradient with respect to x, from those with respect to the log weights and the other terms."""
        by = by_others | {
            "part": by_log_weights.sum((1, 2)),
            "input": by_log_weights.sum((0, 2)),
            "input in part": by_log_weights.sum(2),
            "age in part": by_log_weights.sum(1) @ self._blur,
            "feature": by_log_weights.sum(0) @ self._blur,
        }
        return np.concatenate(
            [width * by.get(name, 0 * mean).ravel() for name, (mean, width) in self._normals.items()]
        )
