"""The scikit-learn face: its conventions, and agreement with scikit-learn's own Gaussian process."""

import doctest

import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from softsense import GaussianProcess, GPMixture, estimators
from softsense.errors import DataError, SettingsError


@parametrize_with_checks([GaussianProcess(), GPMixture(), GPMixture.paper(), GPMixture(2, n_neighbors=3)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_docstring_examples_run():
    failed, attempted = doctest.testmod(estimators)
    assert attempted and not failed


@pytest.mark.parametrize(("kernel", "theirs"), [("rbf", RBF), ("matern32", Matern)])
def test_fixed_hyperparameters_give_scikit_learns_answers(plant, kernel, theirs):
    X, y = plant(120)
    new, lengths = plant(20_000, seed=1)[0], [0.7, 2.0, 9.0]
    ours = GaussianProcess(kernel, length_scale=lengths, signal_variance=1.7, noise_variance=0.03).fit(X, y)
    covariance = ConstantKernel(1.7) * theirs(lengths) + WhiteKernel(0.03)
    peer = GaussianProcessRegressor(covariance, alpha=0, optimizer=None, normalize_y=True).fit(X, y)
    for rows in (new, new[:1]):
        np.testing.assert_allclose(ours.predict(rows, True), peer.predict(rows, True), atol=1e-9)
        np.testing.assert_allclose(ours.predict(rows), peer.predict(rows), atol=1e-9)
    assert ours.log_marginal_likelihood_ == pytest.approx(peer.log_marginal_likelihood_value_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("seed", "restarts"), [(0, False), (1, False), (2, True)])
def test_training_reaches_scikit_learns_likelihood(plant, seed, restarts):
    """The third draw has two maxima, and a single climb ends on the lower."""
    X, y = plant(240, 4, seed)
    mixture = GPMixture.paper(restarts=restarts).fit(X, y)
    scaled = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    shortfall = 0
    for c, expert in enumerate(mixture.experts_):
        rows = mixture.labels_ == c
        kernel = ConstantKernel() * RBF(np.ones(4)) + WhiteKernel(0.1)
        peer = GaussianProcessRegressor(kernel, alpha=0, normalize_y=True).fit(scaled[rows], y[rows])
        theta = np.log([expert.signal_variance_, *expert.length_scale_, expert.noise_variance_])
        assert peer.log_marginal_likelihood(theta) == pytest.approx(expert.log_marginal_likelihood_, abs=1e-4)
        shortfall += peer.log_marginal_likelihood_value_ - expert.log_marginal_likelihood_
    assert shortfall < 0.005 * len(y)


def test_restarts_never_lose_and_sometimes_gain():
    gains = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(40, 6)).cumsum(axis=0)
        y = rng.normal(size=40).cumsum()
        once, again = (GaussianProcess(restarts=r).fit(X, y).log_marginal_likelihood_ for r in (False, True))
        gains.append(again - once)
    assert min(gains) > -1e-6 and max(gains) > 1


@pytest.mark.parametrize("model", [GPMixture(), GPMixture(3), GPMixture.paper()], ids=repr)
def test_the_estimate_is_the_weighted_sum_of_the_experts(plant, model):
    X, y = plant(150)
    new = plant(50, seed=1)[0]
    scaled = (new - X.min(axis=0)) / np.ptp(X, axis=0)
    model.fit(X, y)
    answers = np.column_stack([expert.predict(scaled) for expert in model.experts_])
    np.testing.assert_allclose(model.weights(new).sum(axis=1), 1)
    np.testing.assert_allclose(model.predict(new), (model.weights(new) * answers).sum(axis=1))


def test_one_cluster_is_the_single_gaussian_process(plant):
    X, y = plant(100)
    one, single = GPMixture.paper(n_clusters=1).fit(X, y), GaussianProcess().fit(X, y)
    np.testing.assert_allclose(one.predict(X + 0.2, True), single.predict(X + 0.2, True), atol=1e-6)


@pytest.mark.parametrize("model", [GPMixture(), GPMixture.paper()], ids=repr)
def test_grid_search_over_a_pipeline(plant, model):
    grid = {"gpmixture__n_clusters": [1, 2], "gpmixture__radius_factor": [2.0, 4.0]}
    search = GridSearchCV(
        make_pipeline(StandardScaler(), model), grid, cv=TimeSeriesSplit(2), error_score="raise"
    )
    best = search.fit(*plant(150)).best_estimator_[-1]
    assert search.best_score_ > 0.8
    assert (best.n_clusters_, best.radius_factor_) == tuple(search.best_params_.values())


@pytest.mark.parametrize("model", [GaussianProcess(), GPMixture(), GPMixture.paper()], ids=repr)
def test_columns_in_another_order_are_refused(plant, model):
    X, y = plant(40)
    table = pd.DataFrame(X, columns=["FC101", "TI101", "TI102"])
    assert list(model.fit(table, y).feature_names_in_) == list(table)
    with pytest.raises(ValueError, match="same order"):
        model.predict(table.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (GPMixture(0), "n_clusters"),
        (GPMixture(2.5), "n_clusters"),
        (GPMixture(radius_factor=float("nan")), "radius_factor"),
        (GPMixture(method="best"), "method"),
        (GPMixture(method="paper", n_neighbors=3), "n_neighbors"),
        (GaussianProcess("cubic"), "kernel"),
        (GaussianProcess(length_scale=1.0), "together"),
        (GaussianProcess(length_scale=[1, 2], signal_variance=1, noise_variance=1), "each of the 3 inputs"),
        (GaussianProcess(length_scale=1, signal_variance=1, noise_variance=0), "noise_variance"),
    ],
)
def test_a_bad_setting_is_named(plant, model, named):
    with pytest.raises(SettingsError, match=named):
        model.fit(*plant(20))


@pytest.mark.parametrize("model", [GaussianProcess(), GPMixture(2), GPMixture.paper()], ids=repr)
def test_an_expert_too_large_for_memory_is_refused_with_the_cure(plant, model):
    with pytest.raises(DataError, match=r"at most 20,000 rows.*GPMixture\(\)"):
        model.fit(*plant(70_000))
