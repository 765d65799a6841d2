"""Gaussian processes and their mixtures: arrays in, arrays out.

Notation: n training rows, q rows to predict, d inputs, m experts. Matrices are upper case and vectors
lower case. Numbers in brackets are the equations of Deng and Yang (2012).
"""

from softsense.gp.clustering import kmeans
from softsense.gp.expert import Expert, Hyperparameters
from softsense.gp.kernels import matern32, squared_distances
from softsense.gp.linalg import cholesky, cholesky_inverse
from softsense.gp.local import LocalMixture, fit_local
from softsense.gp.mixture import Mixture
from softsense.gp.paper import choose_paper, fit_paper
from softsense.gp.threads import one_blas_thread
from softsense.gp.training import fit_expert

__all__ = [
    "Expert",
    "Hyperparameters",
    "LocalMixture",
    "Mixture",
    "cholesky",
    "cholesky_inverse",
    "choose_paper",
    "fit_expert",
    "fit_local",
    "fit_paper",
    "kmeans",
    "matern32",
    "one_blas_thread",
    "squared_distances",
]
