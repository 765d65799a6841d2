"""Other libraries doing the estimators' work. GPyTorch and GPBoost come with the `peers` extra.

Each `fit_*` trains kernel (4) on one cluster, with the target standardised, and gives its log likelihood.
All use exact Cholesky solves in float64 and L-BFGS with analytic gradients, from one start.
"""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel


def fit_sklearn(X, y):
    kernel = ConstantKernel() * RBF(np.ones(X.shape[1])) + WhiteKernel(0.1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y).log_marginal_likelihood_value_


def fixed_sklearn(X, y, length_scale, signal, noise):
    """scikit-learn's GP, conditioned on the rows at given hyperparameters."""
    kernel = ConstantKernel(signal) * RBF(length_scale) + WhiteKernel(noise)
    return GaussianProcessRegressor(kernel, alpha=0, optimizer=None, normalize_y=True).fit(X, y)


def fit_gpytorch(X, y):
    import gpytorch
    import torch
    from scipy.optimize import minimize

    def on_log_scale():
        return gpytorch.constraints.Positive(transform=torch.exp, inv_transform=torch.log)

    class Model(gpytorch.models.ExactGP):
        def __init__(self, X, y):
            super().__init__(X, y, gpytorch.likelihoods.GaussianLikelihood(noise_constraint=on_log_scale()))
            rbf = gpytorch.kernels.RBFKernel(ard_num_dims=X.shape[1], lengthscale_constraint=on_log_scale())
            self.kernel = gpytorch.kernels.ScaleKernel(rbf, outputscale_constraint=on_log_scale())

        def forward(self, X):
            return gpytorch.distributions.MultivariateNormal(X.new_zeros(len(X)), self.kernel(X))

    X, y = torch.tensor(X), torch.tensor((y - y.mean()) / y.std())
    model = Model(X, y).double().train()
    model.likelihood.noise = 0.1
    objective = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    parameters = list(model.parameters())

    def loss(theta):
        torch.nn.utils.vector_to_parameters(torch.tensor(theta), parameters)
        value = -objective(model(X), y) * len(y)
        return value.item(), torch.nn.utils.parameters_to_vector(
            torch.autograd.grad(value, parameters)
        ).numpy()

    # SciPy's bounded L-BFGS, as BoTorch uses it. It stops at the precision that the comparison asks for.
    start = torch.nn.utils.parameters_to_vector(parameters).detach().numpy()
    bounds = [(-11.5, 11.5)] * len(start)
    with gpytorch.settings.fast_computations(False, False, False), gpytorch.settings.debug(False):
        return -minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}).fun


def fit_gpboost(X, y):
    import gpboost

    model = gpboost.GPModel(gp_coords=X, cov_function="gaussian_ard", likelihood="gaussian")
    model.fit(y=(y - y.mean()) / y.std(), params={"optimizer_cov": "lbfgs"})
    return -model.get_current_neg_log_likelihood()


def predict_vecchia(X, y, X_new):
    """Train GPBoost's Vecchia approximation (Matern 3/2, ARD) on standardised data, and predict."""
    import gpboost

    mean, deviation = X.mean(axis=0), X.std(axis=0)
    model = gpboost.GPModel(
        gp_coords=(X - mean) / deviation,
        cov_function="matern_ard",
        cov_fct_shape=1.5,
        gp_approx="vecchia",
        likelihood="gaussian",
    )
    model.fit(y=(y - y.mean()) / y.std(), params={"optimizer_cov": "lbfgs"})
    return model.predict(gp_coords_pred=(X_new - mean) / deviation)["mu"] * y.std() + y.mean()
