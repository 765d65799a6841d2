"""GPMixture() past the size of one expert, and with very few rows."""

import numpy as np
import pytest

from softsense import GPMixture
from softsense.gp.gate import mean_minimum_distance
from softsense.gp.local import EXPERT_ROWS


def surface(X):
    return np.sin(12 * X[:, 0]) * np.cos(9 * X[:, 1])


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    X = rng.random((6000, 4))
    return GPMixture().fit(X, surface(X) + 0.1 * rng.normal(size=len(X))), X


def test_experts_grow_in_number_and_not_in_size(fitted):
    model, X = fitted
    assert model.n_clusters_ > 10
    assert max(len(expert.Z) for expert in model.model_.experts) <= EXPERT_ROWS
    assert model.labels_.shape == (len(X),) and set(model.labels_) == set(range(model.n_clusters_))
    assert model.mmd_ == pytest.approx(mean_minimum_distance(X), rel=0.15)


def test_the_error_is_far_below_the_noise_and_the_intervals_are_honest(fitted):
    rng = np.random.default_rng(1)
    new = rng.random((3000, 4))
    mean, std = fitted[0].predict(new, return_std=True)
    assert np.sqrt(np.mean((mean - surface(new)) ** 2)) < 0.025
    assert np.mean(abs(surface(new) + 0.1 * rng.normal(size=3000) - mean) < 1.96 * std) == pytest.approx(
        0.95, abs=0.02
    )


@pytest.mark.parametrize(("rows", "inputs"), [(30, 6), (30, 12), (60, 20)])
def test_intervals_are_honest_with_few_rows_for_each_input(rows, inputs):
    rng, covered = np.random.default_rng(0), []
    for _ in range(20):
        X = rng.normal(size=(rows + 200, inputs))
        y = np.tanh(X @ rng.normal(size=inputs) / inputs**0.5) + 0.1 * rng.normal(size=len(X))
        mean, std = GPMixture().fit(X[:rows], y[:rows]).predict(X[rows:], return_std=True)
        covered.append(abs(y[rows:] - mean) < 1.96 * std)
    assert 0.91 < np.mean(covered) < 0.98


def test_weights_never_jump(fitted):
    W = fitted[0].weights(np.linspace(-0.2, 1.2, 50_000)[:, None] * np.ones(4))
    assert len(set(W.argmax(axis=1))) > 2
    assert abs(np.diff(W, axis=0)).max() < 0.005


def test_irrelevant_inputs_do_not_steer_the_gate(fitted):
    model, X = fitted
    moved = np.column_stack([X[:, :2], 1 - X[:, 2:]])
    assert abs(model.weights(moved) - model.weights(X)).max() < 0.1


def test_a_row_alone_gets_the_same_answer_as_in_a_block(fitted):
    model, X = fitted
    block = np.array(model.predict(X[:200] + 0.01, return_std=True))
    for i in (0, 77):
        np.testing.assert_allclose(
            model.predict(X[i : i + 1] + 0.01, return_std=True), block[:, i : i + 1], atol=1e-9
        )


def test_thousands_of_rows_at_a_few_points():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(6000, 2))
    model = GPMixture().fit(X, X @ [1, 2] + rng.normal(0, 0.2, size=6000))
    mean, std = model.predict([[0, 0], [1, 0], [0, 1], [1, 1]], return_std=True)
    np.testing.assert_allclose(mean, [0, 1, 2, 3], atol=0.03)
    np.testing.assert_allclose(std, 0.2, atol=0.03)
    assert max(len(expert.Z) for expert in model.model_.experts) <= EXPERT_ROWS


def test_a_target_that_is_zero_but_for_a_rare_regime():
    rng = np.random.default_rng(0)
    X = rng.random((8000, 2))
    X[:12, 0] += 5
    y = np.where(X[:, 0] > 2, 10 + X[:, 1], 0)
    np.testing.assert_allclose(GPMixture().fit(X, y).predict(X[:50]), y[:50], atol=0.3)
