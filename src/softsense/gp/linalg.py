"""Dense linear algebra."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

Array = NDArray[np.float64]
Indices = NDArray[np.int64]


def cholesky(K: Array) -> Array:
    """The lower factor L of K = L L'. Reads K's lower triangle, and overwrites a Fortran-ordered K."""
    L, info = lapack.dpotrf(K, lower=True, overwrite_a=True)
    if info:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    return np.asarray(L)


def cholesky_inverse(L: Array) -> Array:
    """The lower triangle of (L L')^-1, written over L."""
    return np.asarray(lapack.dpotri(L, lower=True, overwrite_c=True)[0])


def blocks(rows: int, width: int, cells: int = 2**16) -> list[slice]:
    """Slices of `rows` whose `width` columns stay in the processor's cache."""
    step = max(1, cells // max(width, 1))
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
