"""The fast building blocks against NumPy's plain ones, and the likelihood against finite differences."""

import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from softsense import gp
from softsense.gp import exponential
from softsense.gp.likelihood import Likelihood
from softsense.gp.optimiser import maximise


@pytest.mark.parametrize("n", [1, 2, 81, 333])
@pytest.mark.parametrize("order", ["C", "F"])
def test_cholesky_and_inverse_match_numpy(n, order):
    A = np.random.default_rng(n).normal(size=(n, n))
    K = A @ A.T + np.eye(n)
    L = gp.cholesky(K.copy(order=order))
    np.testing.assert_allclose(L, np.linalg.cholesky(K), atol=1e-10)
    np.testing.assert_allclose(gp.cholesky_inverse(L), np.tril(np.linalg.inv(K)), atol=1e-10)


@pytest.mark.parametrize("K", [[[1, 2], [2, 1]], [[np.nan, 0], [0, 1]], [[1, 0], [np.nan, 1]]])
def test_cholesky_refuses_what_is_not_positive_definite(K):
    with pytest.raises(np.linalg.LinAlgError):
        gp.cholesky(np.array(K))


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_tabled_exponential_is_exact_to_rounding(order, monkeypatch):
    monkeypatch.setattr(exponential, "_numpy_is_vectorised", lambda: False)
    E = np.asarray(-40 * np.random.default_rng(0).random((300, 200)) ** 3, order=order)
    E[0, :5] = 0, 1e-13, -40, -1e30, -np.inf
    np.testing.assert_allclose(exponential.decay(E.copy(order="K")), np.exp(np.maximum(E, -40)), rtol=1e-15)


def test_matern_and_its_slope_follow_their_formulas():
    A, B = np.random.default_rng(0).normal(size=(2, 7, 3))
    D = np.square(A[:, None] - B).sum(axis=2)
    np.testing.assert_allclose(gp.squared_distances(A, B), D)
    (K, fall), (above, _), (below, _) = (gp.matern32(np.sqrt(3 * (D + d))) for d in (0, -1e-6, 1e-6))
    np.testing.assert_allclose(K, (1 + np.sqrt(3 * D)) * np.exp(-np.sqrt(3 * D)))
    np.testing.assert_allclose(3 * fall, (above - below) / 1e-6, rtol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "matern32"])
@pytest.mark.parametrize("sizes", [[30], [450], [40, 90]])
def test_the_gradient_matches_finite_differences(plant, kernel, sizes):
    sets = [plant(n, 4, seed=n) for n in sizes]
    likelihood = Likelihood([(X - X.mean(axis=0), y - y.mean()) for X, y in sets], kernel)
    theta = np.random.default_rng(1).normal(-2, 1, size=5)
    likelihood.value(theta)
    gradient, information = likelihood.derivatives()
    differences = [
        (likelihood.value(theta + h) - likelihood.value(theta - h)) / 2e-5 for h in 1e-5 * np.eye(5)
    ]
    np.testing.assert_allclose(gradient, differences, rtol=1e-5, atol=1e-5)
    assert np.linalg.eigvalsh(information).min() > 0


def test_a_failed_cholesky_is_a_bad_score():
    assert Likelihood([(np.zeros((20, 1)), np.linspace(-1, 1, 20))]).value(np.array([0.0, -800.0])) == -np.inf


def test_the_climb_steps_back_from_where_cholesky_fails(plant):
    class Fragile(Likelihood):
        failures = 0

        def value(self, theta):
            self.failures += theta[-1] < -3
            return -np.inf if theta[-1] < -3 else super().value(theta)

    X, y = plant(80)
    likelihood = Fragile([(X - X.mean(axis=0), y - y.mean())])
    reached = maximise(likelihood, np.full(4, -1.0))
    assert likelihood.failures
    assert likelihood.value(np.full(4, -1.0)) + 10 < reached.value == likelihood.value(reached.theta)


@pytest.mark.parametrize("start", [-100.0, 100.0])
def test_a_start_beyond_the_bounds_still_ends(plant, start):
    X, y = plant(30)
    assert np.isfinite(maximise(Likelihood([(X, y - y.mean())]), np.full(4, start)).value)


def test_overlapping_holders_leave_blas_threads_as_they_found_them():
    def counts():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    entered, release = threading.Event(), threading.Event()

    def hold():
        with gp.one_blas_thread():
            entered.set()
            release.wait()

    with threadpool_limits(2):
        before = counts()
        second = threading.Thread(target=hold, daemon=True)
        with gp.one_blas_thread():
            inside = counts()
            second.start()
            entered.wait()
        release.set()
        second.join()
        assert (min(inside), counts()) == (1, before)
