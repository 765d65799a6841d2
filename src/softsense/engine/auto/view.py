"""One view of the plant: a set of filters, and the most probable kernel on them.

Every hyperparameter is a sum of standard normal terms, on a log scale. A feature's weight has a term for
its input, one for its age and one of its own, so that a few results can train many features: an
irrelevant input fades out through a single number.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from softsense.engine.auto.evidence import Evidence, evidence
from softsense.engine.auto.filters import SHAPES, USUAL_ROUNDING, Bank, apply_filters, bank_filters, responses
from softsense.engine.auto.gate import Territory
from softsense.engine.auto.kernel import JITTER, Kernel
from softsense.engine.auto.scan import Guess
from softsense.engine.auto.screening import distrust
from softsense.engine.auto.warp import Warp
from softsense.engine.model import Floats

_STEP = 1e-6  # filters and warps are cheap, so their own slopes are taken by differences
_ITERATIONS = (50, 20)  # before and after outlying results are weighed down

# Standard deviations of the priors.
_WIDTHS = {
    "part": 1.0,
    "input": 0.6,
    "input in part": 0.4,
    "age in part": 0.9,
    "feature": 0.6,
    "delay": 1.2,
    "spread": 1.5,
    "rounding": 1.2,
    "variances": 2.5,
    "noise": 1.8,
    "times": 1.5,
    "room": 1.5,
}
_PARTS = np.array([-0.7, -1.5, -0.7])  # the usual log weight of the linear, curved and regime parts
_VARIANCES = np.log([1.0, 0.02, 0.03, 0.05])  # curved, wander, fast, slow
_NEIGHBOURS = 0.78  # the correlation between the weights of adjoining filters in the bank
_SPARSITY = 0.7  # how strongly a guess at relevance shifts an input's prior


@dataclass(frozen=True)
class Problem:
    H: Floats
    ages: Floats
    apart: Floats
    y: Floats
    doubt: Floats
    """Known noise variance of each result, in the target's unit squared."""


@dataclass(frozen=True)
class View:
    filters: Floats
    """Shape (d, w, f)."""
    weights: Floats
    """Of each feature in the linear, the curved and any regimes' part, shape (2 or 3, d, f)."""
    kernel: Kernel
    warp: Warp
    score: float
    """The log posterior density, comparable between views of one problem."""
    distrust: Floats

    def columns(self, F: Floats) -> Floats:
        """[phi, z] from features of shape (n, d, f), without the regimes' columns."""
        return (F[:, None] * self.weights[:2]).reshape(len(F), -1)


class Zones(NamedTuple):
    """The gate's weights at each result, shape (n, m), and the experts' territory."""

    weights: Floats
    territory: Territory


class Search:
    """The view uses a fixed bank of filters or, starting from a guess, learns a response for each input.

    Without a `warp`, it learns that too. With `zones`, each regime has gains of its own.
    """

    def __init__(
        self, problem: Problem, warp: Warp | None, basis: Bank | Guess, zones: Zones | None = None
    ) -> None:
        self.problem, self.warp, self.zones = problem, warp, zones
        self.bank = bank_filters(problem.ages, basis) if isinstance(basis, Bank) else None
        n, _, d = problem.H.shape
        f, parts = SHAPES if self.bank is None else self.bank.shape[2], 3 if zones else 2
        k, span = np.arange(f), problem.apart.max()
        shapes = [
            (parts, 1, 1),
            (1, d, 1),
            (parts, d, 1),
            (parts, 1, f),
            (1, d, f),
            (d,),
            (d,),
            (d,),
            (4,),
            (1,),
            (2,),
            (1,),
        ]
        self.shapes = dict(zip(_WIDTHS, shapes, strict=True))
        self.usual = {
            "delay": np.log(problem.ages[:, -1]) / 2 - 0.5,
            "spread": np.zeros(1),
            "rounding": np.full(1, USUAL_ROUNDING),
            "variances": _VARIANCES,
            "noise": np.log([0.04]),
            "times": np.log([2 * span / n, span / 3]),
            "room": np.array([1.5]),
        }
        self.base = _PARTS[:parts, None, None] - np.log(d) / 2 + np.zeros((d, f))
        start = {name: np.zeros(shape) for name, shape in self.shapes.items()}
        if isinstance(basis, Guess):
            relevance = basis.relevance + 0.03
            self.base += 0.7 - 1.5 * np.sqrt(k) + _SPARSITY * np.log(relevance / relevance.mean())[:, None]
            self.blur = np.eye(f)
            for name, value in {"delay": basis.delay, "spread": basis.spread}.items():
                start[name] = (value - self.usual[name]) / _WIDTHS[name]
        else:
            self.base -= np.log(f) / 2
            self.blur = np.linalg.cholesky(_NEIGHBOURS ** np.abs(k[:, None] - k))
        self.start = np.concatenate([value.ravel() for value in start.values()])

        self.distrust = np.zeros(n)

    def run(self, tick: Callable[[float], None] | None) -> View:
        """The best view found. `tick` hears the share of the work done."""
        x, shares = self.start, iter(np.linspace(0, 1, sum(_ITERATIONS)))
        for round_, iterations in enumerate(_ITERATIONS):
            if round_:
                found = self._evaluate(x)[1]
                self.distrust = distrust(found.by_u / found.precision, 1 / found.precision)
            best = minimize(
                self.loss,
                x,
                jac=True,
                method="L-BFGS-B",
                bounds=[(-8, 8)] * len(x),
                options={"maxiter": iterations, "ftol": 1e-6},
                callback=lambda _: tick and tick(next(shares)),
            )
            x = best.x
        return self._view(self._terms(x), -best.fun)

    def loss(self, x: Floats) -> tuple[float, Floats]:
        """The negative log posterior, and its gradient."""
        try:
            view, found, F = self._evaluate(x)
        except np.linalg.LinAlgError:
            return 1e12, x
        y, (n, d, f), terms = self.problem.y, F.shape, self._terms(x)
        by_F = found.by_points[:, -2 * d * f :].reshape(n, 2, d, f).transpose(1, 0, 2, 3)
        by_F = by_F * view.weights[:2, None]
        by_weights, by_features = np.zeros_like(view.weights), by_F.sum(0)
        by_weights[:2] = np.einsum("pndf,ndf->pdf", by_F, F)
        if self.zones:
            W, territory = self.zones
            by_own = found.by_points[:, : -2 * d * f].reshape(n, -1, d) * view.weights[2, :, 0]
            by_weights[2, :, 0] = (by_own * territory.columns(W, F[:, :, 0])).sum((0, 1))
            by_features[:, :, 0] += territory.pull_back(W, F[:, :, 0], by_own)
        by = {
            "part": by_weights.sum((1, 2)),
            "input": by_weights.sum((0, 2)),
            "input in part": by_weights.sum(2),
            "age in part": by_weights.sum(1) @ self.blur,
            "feature": by_weights.sum(0) @ self.blur,
            "variances": found.by_scalars[:4],
            "noise": found.by_scalars[4:5],
            "times": found.by_scalars[5:],
        }
        if self.bank is None:
            by_filters = self.problem.H.transpose(2, 1, 0) @ by_features.transpose(1, 0, 2)
            for name in ("delay", "spread", "rounding"):
                nudged = self._responses(terms | {name: terms[name] + _STEP})
                by[name] = (by_filters * (nudged - view.filters)).sum((1, 2)) / _STEP
        jacobian = -np.log(view.warp.slope(y)).sum()
        if self.warp is None:
            nearby = Warp.bent(y, np.exp(terms["room"][0] + _STEP))
            moved = found.by_u @ (nearby.forward(y) - view.warp.forward(y))
            moved += (found.by_u**2 - found.precision) @ (self._extra(nearby) - self._extra(view.warp)) / 2
            by["room"] = np.array([(moved - np.log(nearby.slope(y)).sum() - jacobian) / _STEP])
        slopes = [
            _WIDTHS[name] * by.get(name, np.zeros(shape)).ravel() for name, shape in self.shapes.items()
        ]
        return float(x @ x / 2 - found.value - jacobian), x - np.concatenate(slopes)

    def _evaluate(self, x: Floats) -> tuple[View, Evidence, Floats]:
        problem = self.problem
        view = self._view(self._terms(x), 0.0)
        F = apply_filters(problem.H, view.filters).reshape(len(problem.y), *view.weights.shape[1:])
        columns = view.columns(F)
        if self.zones:
            own = self.zones.territory.columns(self.zones.weights, F[:, :, 0]) * view.weights[2, :, 0]
            columns = np.hstack([own.reshape(len(F), -1), columns])
        P = view.kernel.points(columns)
        found = evidence(view.kernel, P, problem.apart, view.warp.forward(problem.y), self._extra(view.warp))
        return view, found, F

    def _responses(self, terms: dict[str, Floats]) -> Floats:
        return responses(self.problem.ages, terms["delay"], terms["spread"], terms["rounding"])

    def _extra(self, warp: Warp) -> Floats:
        return self.problem.doubt / warp.slope(self.problem.y) ** 2 + self.distrust + JITTER

    def _terms(self, x: Floats) -> dict[str, Floats]:
        pieces = np.split(x, np.cumsum([np.prod(shape) for shape in self.shapes.values()])[:-1])
        return {
            name: self.usual.get(name, 0.0) + _WIDTHS[name] * piece.reshape(shape)
            for (name, shape), piece in zip(self.shapes.items(), pieces, strict=True)
        }

    def _view(self, terms: dict[str, Floats], score: float) -> View:
        log_weights = self.base + terms["part"] + terms["input"] + terms["input in part"]
        log_weights += (terms["age in part"] + terms["feature"]) @ self.blur.T
        _, d, f = log_weights.shape
        filters = self._responses(terms) if self.bank is None else self.bank
        linear = d * f + (self.zones.territory.centres.size if self.zones else 0)
        variances, times = (
            np.exp(np.append(terms["variances"], terms["noise"])),
            np.exp(terms["times"]).tolist(),
        )
        kernel = Kernel(
            (linear, linear + d * f), variances[:1], variances[1:2], *variances[2:].tolist(), *times
        )
        warp = self.warp or Warp.bent(self.problem.y, np.exp(terms["room"][0]))
        return View(filters, np.exp(log_weights), kernel, warp, score, self.distrust)
