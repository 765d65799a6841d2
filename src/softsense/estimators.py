"""scikit-learn regressors: arrays in, estimates out, and no memory from one row to the next."""

from numbers import Integral, Real
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from softsense import gp
from softsense.arrays import Floats
from softsense.errors import SettingsError
from softsense.gp.kernels import KernelName

MixtureMethod = Literal["auto", "paper", "knn"]


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    model_: gp.Expert | gp.Mixture | gp.LocalMixture

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The estimate for each row and, if asked, its standard deviation.

        The deviation includes the noise, so it describes the next measurement at that row.
        """
        rows = self._rows(X)
        if not return_std:
            return self.model_.mean(rows)
        mean, variance = self.model_.predict(rows)
        return mean, np.sqrt(variance)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _rows(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False))

    def _training_rows(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        # One memory order, so that sums round alike for a table and for an array.
        rows, targets = validate_data(self, X, y, dtype=np.float64, order="C", y_numeric=True)
        return rows, targets.astype(np.float64)


class GaussianProcess(_Regressor):
    """An exact Gaussian process with a length scale for each input, trained by maximum likelihood.

    The covariance of the standardised target is ``signal_variance * k(x, x') + noise_variance * I``.
    Inputs need no scaling. Training time grows with the cube of the rows: past a few thousand, use
    `GPMixture`.

    Parameters
    ----------
    kernel : {"rbf", "matern32"}, default="rbf"
        "rbf" is the paper's equation 4.
    length_scale : float or array of shape (n_features,), optional
        In the inputs' units. Infinity ignores an input.
    signal_variance, noise_variance : float, optional
        As shares of the target's variance. Give these and `length_scale` together to skip training.
    restarts : bool, default=False
        Look for a higher maximum of the likelihood from up to three more starts, in about twice the time.

    Attributes
    ----------
    length_scale_, signal_variance_, noise_variance_
        The hyperparameters in use.
    log_marginal_likelihood_ : float
        The paper's equation 5, for the standardised target.

    Examples
    --------
    >>> X = np.linspace(0, 6, 30)[:, None]
    >>> GaussianProcess().fit(X, np.sin(X[:, 0])).predict([[1.5]]).round(3)
    array([0.997])
    """

    def __init__(
        self,
        kernel: KernelName = "rbf",
        *,
        length_scale: ArrayLike | None = None,
        signal_variance: float | None = None,
        noise_variance: float | None = None,
        restarts: bool = False,
    ) -> None:
        self.kernel = kernel
        self.length_scale = length_scale
        self.signal_variance = signal_variance
        self.noise_variance = noise_variance
        self.restarts = restarts

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on rows X, of shape (n_samples, n_features), and their targets y."""
        _check_choice("kernel", self.kernel, get_args(KernelName))
        X, y = self._training_rows(X, y)
        if self.length_scale is None and self.signal_variance is None and self.noise_variance is None:
            return self._adopt(gp.fit_expert(X, y, self.kernel, self.restarts))
        with gp.one_blas_thread():
            return self._adopt(gp.Expert.given(X, y, self._given(X.shape[1])))

    def _given(self, d: int) -> gp.Hyperparameters:
        if self.length_scale is None or self.signal_variance is None or self.noise_variance is None:
            raise SettingsError(
                "Give length_scale, signal_variance and noise_variance together, or none of them."
            )
        _check_positive("signal_variance", self.signal_variance, Real)
        _check_positive("noise_variance", self.noise_variance, Real)
        lengths = np.asarray(self.length_scale, dtype=float)
        if lengths.shape not in {(), (d,)} or not (lengths > 0).all():
            raise SettingsError(
                f"length_scale must be one positive number, or one for each of the {d} inputs. "
                f"Got {self.length_scale!r}."
            )
        return gp.Hyperparameters(
            self.kernel, np.ones(d) / lengths, float(self.signal_variance), float(self.noise_variance)
        )

    def _adopt(self, expert: gp.Expert) -> Self:
        h = expert.hyperparameters
        self.model_ = expert
        self.n_features_in_ = len(h.inverse_lengths)
        with np.errstate(divide="ignore"):
            self.length_scale_ = 1 / h.inverse_lengths
        self.signal_variance_, self.noise_variance_ = h.signal, h.noise
        self.log_marginal_likelihood_ = expert.log_likelihood
        return self


class GPMixture(_Regressor):
    """A blend of Gaussian processes, each the expert of one region of the inputs.

    `GPMixture()` picks its own kernel and number of experts, in time and memory proportional to the rows.
    `GPMixture.paper()` is the method of Deng and Yang (2012), step for step. Inputs need no scaling.

    Parameters
    ----------
    n_clusters : int, optional
        The number of experts, m.
    radius_factor : float, optional
        The radius of the paper's gate, in units of MMD.
    n_neighbors : int, optional
        How many training rows vote in the traditional multi-model.
    method : {"auto", "paper", "knn"}, default="auto"
        "auto" uses overlapping local experts, unless `radius_factor` asks for the paper's gate or
        `n_neighbors` for the traditional vote ("knn"). "paper" and "knn" choose any setting that is not
        given by validation on the last rows, which must then be in time order.
    restarts : bool, default=False
        As in `GaussianProcess`, for the experts of "paper" and "knn". Local experts decide for themselves.
    random_state : int, RandomState or None, default=0
        Seeds the clustering and the sampling.

    Attributes
    ----------
    experts_ : list of GaussianProcess
        One for each cluster, on inputs min-max scaled by the training rows.
    labels_ : array of shape (n_samples,)
        Each training row's cluster.
    n_clusters_, radius_factor_, n_neighbors_
        The settings in use. None where the gate has no such setting.
    mmd_ : float
        The mean distance between nearest scaled rows. Local experts estimate it from a sample.
    notes_ : tuple of str
        What the fit had to change, such as a cluster merged because it was too small.

    Examples
    --------
    >>> X = np.linspace(0, 6, 90)[:, None]
    >>> mixture = GPMixture.paper(n_clusters=3, radius_factor=3.0).fit(X, np.sin(X[:, 0]))
    >>> mixture.predict([[0.5]]).round(3), mixture.weights([[0.5]])
    (array([0.479]), array([[1., 0., 0.]]))
    """

    model_: gp.Mixture | gp.LocalMixture

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        radius_factor: float | None = None,
        n_neighbors: int | None = None,
        method: MixtureMethod = "auto",
        restarts: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.radius_factor = radius_factor
        self.n_neighbors = n_neighbors
        self.method = method
        self.restarts = restarts
        self.random_state = random_state

    @classmethod
    def paper(
        cls,
        n_clusters: int | None = 3,
        radius_factor: float | None = 3.0,
        *,
        restarts: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> Self:
        """The paper's multi-model. Pass None for a setting to have it chosen by time-ordered validation."""
        return cls(
            n_clusters,
            radius_factor=radius_factor,
            method="paper",
            restarts=restarts,
            random_state=random_state,
        )

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on rows X, of shape (n_samples, n_features), and their targets y."""
        m, a, k = self.n_clusters, self.radius_factor, self.n_neighbors
        _check_choice("method", self.method, get_args(MixtureMethod))
        for name, value, kind in (
            ("n_clusters", m, Integral),
            ("radius_factor", a, Real),
            ("n_neighbors", k, Integral),
        ):
            if value is not None:
                _check_positive(name, value, kind)
        if self.method == "paper" and k is not None:
            raise SettingsError("The paper's gate has no n_neighbors. Leave it out, or pass method='knn'.")
        seed = self.random_state
        if not isinstance(seed, int):
            seed = int(check_random_state(seed).randint(2**31 - 1))

        X, y = self._training_rows(X, y)
        self.radius_factor_: float | None = None
        self.n_neighbors_: int | None = None
        self.notes_: tuple[str, ...] = ()
        if self.method == "auto" and a is None and k is None:
            self.model_ = gp.fit_local(X, y, m, seed)
        else:
            self.model_ = paper = gp.choose_paper(
                X, y, m, a, k, vote=self.method == "knn", seed=seed, restarts=self.restarts
            )
            self.radius_factor_, self.n_neighbors_ = paper.radius_factor, paper.n_neighbors
            self.notes_ = paper.notes
        self.experts_ = [GaussianProcess(e.hyperparameters.kernel)._adopt(e) for e in self.model_.experts]
        self.labels_, self.mmd_, self.n_clusters_ = self.model_.labels, self.model_.mmd, len(self.experts_)
        return self

    def weights(self, X: ArrayLike) -> Floats:
        """Each expert's weight at each row, of shape (n_samples, n_clusters_). Rows sum to one."""
        rows = self._rows(X)
        return self.model_.weights(rows)


def _check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise SettingsError(f"{name} must be one of {', '.join(map(repr, choices))}. Got {value!r}.")


def _check_positive(name: str, value: Any, kind: type) -> None:
    if not isinstance(value, kind) or not 0 < float(value) < np.inf:  # type: ignore[arg-type]
        raise SettingsError(
            f"{name} must be a positive {'whole number' if kind is Integral else 'number'}. Got {value!r}."
        )
