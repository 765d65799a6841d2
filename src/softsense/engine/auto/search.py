"""Finding a view's most probable hyperparameters, by their gradient."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from softsense.arrays import Floats
from softsense.engine.auto.evidence import Evidence, evidence
from softsense.engine.auto.filters import SHAPES, Bank, apply_filters, bank_filters, responses
from softsense.engine.auto.kernel import JITTER, Kernel
from softsense.engine.auto.prior import Prior, Terms
from softsense.engine.auto.scan import Guess
from softsense.engine.auto.screening import distrust
from softsense.engine.auto.view import Problem, View, Zones
from softsense.engine.auto.warp import Warp

_STEP = 1e-6  # filters and warps are cheap, so their own slopes are taken by differences
_ITERATIONS = (50, 20)  # before and after outlying results are weighed down


class Search:
    """The view uses a fixed bank of filters or, starting from a guess, learns a response for each input.

    Without a `warp`, it learns that too. With `zones`, each regime has gains of its own.
    """

    def __init__(
        self, problem: Problem, warp: Warp | None, basis: Bank | Guess, zones: Zones | None = None
    ) -> None:
        self.problem, self.warp, self.zones = problem, warp, zones
        self.bank = bank_filters(problem.ages, basis) if isinstance(basis, Bank) else None
        f = SHAPES if self.bank is None else self.bank.shape[2]
        self.prior = Prior(problem, 3 if zones else 2, f, basis if isinstance(basis, Guess) else None)
        self.distrust = np.zeros(len(problem.y))

    def run(self, tick: Callable[[float], None] | None) -> View:
        """The best view found. `tick` hears the share of the work done."""
        x, shares = self.prior.start, iter(np.linspace(0, 1, sum(_ITERATIONS)))
        for round_, iterations in enumerate(_ITERATIONS):
            if round_:
                found = self._evaluate(self.prior.terms(x))[1]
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
        return self._view(self.prior.terms(x), -best.fun)

    def loss(self, x: Floats) -> tuple[float, Floats]:
        """The negative log posterior, and its gradient."""
        terms = self.prior.terms(x)
        try:
            view, found, F = self._evaluate(terms)
        except np.linalg.LinAlgError:
            return 1e12, x
        y, (n, d, f) = self.problem.y, F.shape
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
        return float(x @ x / 2 - found.value - jacobian), x - self.prior.pull_back(by_weights, by)

    def _evaluate(self, terms: Terms) -> tuple[View, Evidence, Floats]:
        problem, view = self.problem, self._view(terms, 0.0)
        F = apply_filters(problem.H, view.filters).reshape(len(problem.y), *view.weights.shape[1:])
        columns = view.columns(F)
        if self.zones:
            own = self.zones.territory.columns(self.zones.weights, F[:, :, 0]) * view.weights[2, :, 0]
            columns = np.hstack([own.reshape(len(F), -1), columns])
        P = view.kernel.points(columns)
        found = evidence(view.kernel, P, problem.apart, view.warp.forward(problem.y), self._extra(view.warp))
        return view, found, F

    def _responses(self, terms: Terms) -> Floats:
        return responses(self.problem.ages, terms["delay"], terms["spread"], terms["rounding"])

    def _extra(self, warp: Warp) -> Floats:
        return self.problem.doubt / warp.slope(self.problem.y) ** 2 + self.distrust + JITTER

    def _view(self, terms: Terms, score: float) -> View:
        weights = self.prior.weights(terms)
        _, d, f = weights.shape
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
        return View(filters, weights, kernel, warp, score, self.distrust)
