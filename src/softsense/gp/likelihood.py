"""The log marginal likelihood (5), its gradient (6), and its curvature.

The covariance is written v0 (K + g I), with K a correlation and g = v1 / v0. The best v0 has a closed
form, which leaves theta = (log w_1, ..., log w_d, log g) to search for. Two n x n matrices are all the
memory that it takes, whatever d is.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from softsense.arrays import Floats
from softsense.gp import linalg
from softsense.gp.kernels import KernelName, fill_covariance
from softsense.gp.threads import parallel_map


class Likelihood:
    """The likelihood of independent sets of rows that share their hyperparameters; most often, of one set.

    Each set is its centred inputs, n x d, and its centred targets.
    """

    def __init__(self, sets: Sequence[tuple[Floats, Floats]], kernel: KernelName = "rbf") -> None:
        self._terms = [_Term(X, y, kernel) for X, y in sets]
        self.rows = sum(len(y) for _, y in sets)
        self._signal = 1.0

    def value(self, theta: Floats) -> float:
        """(5) at the best v0, or minus infinity where the covariance cannot be factorised."""
        try:
            fit, log_determinant = self._total(lambda term: term.factorise(theta))
        except np.linalg.LinAlgError:
            return -np.inf
        self._signal = fit / self.rows
        return float(-0.5 * (self.rows * (1 + np.log(2 * np.pi * self._signal)) + log_determinant))

    def derivatives(self) -> tuple[Floats, Floats]:
        """The gradient (6) and the average information matrix, once after each finite `value`.

        The average information (Gilmour, Thompson and Cullis, 1995) stands in for minus the Hessian. It is
        never indefinite, and costs n^2 d where the Hessian costs n^3 d.
        """
        fit, trace, information = self._total(_Term.derivatives)
        fit, information = fit / self._signal, information / self._signal
        return (fit - trace) / 2, (information - fit[:, None] * (fit / self.rows)) / 2

    def _total(self, part: Callable[["_Term"], tuple[Any, ...]]) -> tuple[Any, ...]:
        if len(self._terms) == 1:
            return part(self._terms[0])
        return tuple(map(sum, zip(*parallel_map(part, self._terms), strict=True)))


class _Term:
    """One set of rows and its workspace. Below, C = K + g I, a = C^-1 y, and C_k = dC/dtheta_k."""

    def __init__(self, X: Floats, y: Floats, kernel: KernelName) -> None:
        self.X, self.y, self.kernel = np.asfortranarray(X), y, kernel
        self.C = np.zeros((len(y), len(y)), order="F")
        self.S = np.zeros_like(self.C)

    def factorise(self, theta: Floats) -> tuple[float, float]:
        """y'a and log det C."""
        self.Z, self.g = self.X * np.exp(theta[:-1] / 2), float(np.exp(theta[-1]))
        fill_covariance(self.kernel, self.Z, self.g, self.C, self.S)
        linalg.factorise(self.C)
        self.a = linalg.solve(self.C, self.y)
        return float(self.y @ self.a), float(2 * np.log(self.C.diagonal()).sum())

    def derivatives(self) -> tuple[Floats, Floats, Floats]:
        """a' C_k a, trace(C^-1 C_k) and a' C_k C^-1 C_l a.

        C_k = -S (z_ik - z_jk)^2 / 2. Expanding the square leaves only products of S with a few columns.
        """
        Z, S, a = self.Z, self.S, self.a[:, None]
        n, d = Z.shape
        S.flat[:: n + 1] = 0  # the diagonal would only cancel, at a cost in digits
        powers = np.ones((n, 2 * d + 1), order="F")
        powers[:, 1 : d + 1] = Z
        squares = np.multiply(Z, Z, out=powers[:, d + 1 :])
        P = linalg.symmetric_product(S, powers * a)
        V = np.empty((n, d + 1), order="F")
        V[:, :d] = Z * P[:, 1 : d + 1] - (squares * P[:, :1] + P[:, d + 1 :]) / 2
        V[:, d:] = self.g * a
        fit = self.a @ V

        inverse = self.C  # L, then L^-1, then C^-1
        linalg.invert_triangle(inverse)
        linalg.multiply_triangle(inverse, V)
        linalg.square_triangle(inverse)
        S *= inverse
        P = linalg.symmetric_product(S, powers[:, : d + 1])
        trace = np.empty(d + 1)
        trace[:d] = np.einsum("ij,ij->j", Z, P[:, 1:]) - P[:, 0] @ squares
        trace[d] = self.g * inverse.trace()
        return fit, trace, V.T @ V
