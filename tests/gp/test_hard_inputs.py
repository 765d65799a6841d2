"""Inputs that have tripped other Gaussian process libraries. None may cause so much as a warning."""

import tracemalloc

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from softsense import GaussianProcess, GPMixture

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["single", "auto", "local", "paper"])
def model(request):
    return {
        "single": GaussianProcess(),
        "auto": GPMixture(),
        "local": GPMixture(3),
        "paper": GPMixture.paper(),
    }[request.param]


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_repeats_at_one_point_give_their_mean_and_their_spread(model):
    y = np.random.default_rng(0).normal(5, 1, size=200)
    mean, std = model.fit(np.full((200, 2), 3.3), y).predict([[3.3, 3.3]], return_std=True)
    assert mean[0] == pytest.approx(y.mean())
    assert 1.96 * std[0] == pytest.approx(2, abs=0.2)


def test_repeats_at_several_points_give_the_mean_of_each(model):
    X = np.repeat(np.arange(12.0), 2)[:, None]
    y = X[:, 0] ** 2 + np.tile([-0.1, 0.1], 12)
    np.testing.assert_allclose(model.fit(X, y).predict(X), X[:, 0] ** 2, atol=0.05)


@pytest.mark.parametrize("spread", [[], [0.0, 2.0, 5.0]])
def test_noise_free_rows_a_hair_apart_have_a_finite_std(model, spread):
    X = np.append(1 + 1e-9 * np.arange(50), spread)[:, None]
    mean, std = model.fit(X, np.sin(X[:, 0])).predict(X, return_std=True)
    np.testing.assert_allclose(mean, np.sin(X[:, 0]), atol=1e-3)
    assert np.isfinite(std).all() and (std >= 0).all()


@pytest.mark.parametrize("constant", [0.0, 0.1, -7e9])
def test_a_constant_target_is_predicted(model, plant, constant):
    X = plant(60)[0]
    mean, std = model.fit(X, np.full(60, constant)).predict(X + 1, return_std=True)
    np.testing.assert_allclose(mean, constant, rtol=1e-14)
    assert (std <= 1e-6).all()


def test_the_std_is_in_the_targets_units(model, plant):
    X, y = plant(90)
    mean, std = model.fit(X, y).predict(X + 0.1, return_std=True)
    scaled = model.fit(X, -50_000 * y).predict(X + 0.1, return_std=True)
    np.testing.assert_allclose(scaled, [-50_000 * mean, 50_000 * std], rtol=1e-5, atol=0.01)


def test_a_constant_column_is_ignored_and_a_tiny_one_used(model, plant):
    X, y = plant(90)
    expected = model.fit(X, y).predict(X + 0.1)
    constant = np.where(np.arange(90) % 2, 14.62, np.nextafter(14.62, 15))
    model.fit(np.column_stack([X * 1e-12, constant]), y)
    np.testing.assert_allclose(
        model.predict(np.column_stack([(X + 0.1) * 1e-12, constant + 1])), expected, atol=1e-5
    )


def test_a_noise_free_line_beside_a_useless_input(model):
    X, new = np.random.default_rng(0).random((2, 80, 2))
    np.testing.assert_allclose(model.fit(X, 3 * X[:, 0]).predict(new), 3 * new[:, 0], atol=1e-3)


@pytest.mark.parametrize(("factor", "offset"), [(1e5, 0), (1, 1e6), (1e200, 0)])
def test_units_and_offsets_do_not_matter(model, plant, factor, offset):
    X, y = plant(90)
    new = plant(30, seed=1)[0]
    expected = model.fit(X, y).predict(new, return_std=True)
    change = np.array([factor, 1, 1])
    got = model.fit(X * change + offset, y).predict(new * change + offset, return_std=True)
    np.testing.assert_allclose(got, expected, atol=1e-5)


@pytest.mark.parametrize("outlier", [500, -99999])
def test_one_outlier_among_forty_rows(model, plant, outlier):
    X, y = plant(41)
    X[-1] = outlier
    assert model.fit(X, y).score(X[:-1], y[:-1]) > 0.9


def test_a_wild_row_gets_a_finite_estimate_and_a_wide_interval(model, plant):
    X, y = plant(60)
    mean, std = model.fit(X, y).predict([[1e30, 0, 0], [1e300, -1e300, 0], X[0]], return_std=True)
    assert np.isfinite(mean).all() and (std[:2] > 2 * std[2]).all()


def test_integers_are_not_truncated_and_nothing_changes_between_calls(model):
    X = np.arange(0, 60, 2)[:, None]
    y, kept = X[:, 0] // 2, X.copy()
    first = model.fit(X, y).predict(X[:-1] + 1)
    np.testing.assert_allclose(first, y[:-1] + 0.5, atol=0.01)
    np.testing.assert_array_equal(model.predict(X[:-1] + 1), first)
    np.testing.assert_array_equal(X, kept)


@pytest.mark.parametrize("mixture", [GPMixture(), GPMixture.paper(4)], ids=repr)
def test_one_thread_or_two_give_the_same_fit(mixture, plant, monkeypatch):
    X, y = plant(1100)
    results = []
    for threads in (1, 2):
        monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
        with threadpool_limits(threads):
            results.append((mixture.fit(X, y).labels_, *mixture.predict(X + 0.1, return_std=True)))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("inputs", [3, 40])
def test_training_takes_under_six_square_matrices_whatever_the_inputs(plant, inputs):
    X, y = plant(500, inputs)
    assert peak_bytes(lambda: GaussianProcess().fit(X, y)) < 6 * 8 * 500**2


def test_prediction_never_holds_all_rows_against_all_training_rows(model, plant, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    model.fit(*plant(300))
    new = plant(60_000, seed=1)[0]
    assert peak_bytes(lambda: model.predict(new, return_std=True)) < 8 * 300 * len(new) / 3
