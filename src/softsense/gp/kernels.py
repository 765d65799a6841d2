"""Correlation as a function of distance, on inputs already divided by their length scales."""

import numpy as np

from softsense.gp.linalg import Array


def squared_distances(A: Array, B: Array) -> Array:
    """|a - b|^2 between the rows of A and of B, by one matrix product. Centre the inputs first."""
    left = np.column_stack([A, np.einsum("ij,ij->i", A, A), np.ones(len(A))])
    right = np.column_stack([-2 * B, np.ones(len(B)), np.einsum("ij,ij->i", B, B)])
    D: Array = left @ right.T
    return np.abs(D, out=D)  # rounding leaves a zero on either side


def matern32(D: Array) -> tuple[Array, Array]:
    """(1 + r) exp(-r) with r = sqrt(3 D), and its slope S = -2 dK/dD."""
    R = np.sqrt(3 * D)
    E = np.exp(-R)
    return (1 + R) * E, 3 * E
