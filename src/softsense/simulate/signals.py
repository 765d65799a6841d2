"""The signals that plants are made of. Lengths are in rows, and may be fractions.

Each random signal draws from a stream of its own, so a longer run of the same seed continues a shorter one.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

Signal = NDArray[np.float64]


def lagged(signal: Signal, lag: float) -> Signal:
    """A first-order lag that starts at rest."""
    decay = np.exp(-1 / lag) if lag > 0 else 0.0
    response: Signal = lfilter([1 - decay], [1, -decay], signal - signal[0]) + signal[0]
    return response


def delayed(signal: Signal, dead_time: float) -> Signal:
    """A pure delay that starts at rest."""
    rows = np.arange(len(signal), dtype=np.float64)
    return np.interp(rows - dead_time, rows, signal)


def noise(rng: Generator, n: int) -> Signal:
    """White noise of unit variance."""
    return rng.spawn(1)[0].standard_normal(n)


def disturbance(rng: Generator, n: int, time_constant: float) -> Signal:
    """An Ornstein-Uhlenbeck process of unit variance, whose autocorrelation decays with `time_constant`."""
    decay = np.exp(-1 / time_constant)
    innovations = noise(rng, n)
    innovations[1:] *= np.sqrt(1 - decay**2)
    path: Signal = lfilter([1.0], [1, -decay], innovations)
    return path


def set_point_steps(rng: Generator, n: int, hold: float) -> Signal:
    """A set point of unit variance, which an operator moves once in `hold` on average."""
    moves_so_far = np.cumsum(rng.spawn(1)[0].random(n) < 1 / hold)
    return noise(rng, moves_so_far[-1] + 1)[moves_so_far]


def campaigns(rng: Generator, n: int, kinds: int, length: float) -> NDArray[np.int64]:
    """Which of `kinds` is being run at each row. Every round runs each once, in a random order."""
    stream = rng.spawn(1)[0]
    schedule = np.empty(n, dtype=np.int64)
    start = 0
    while start < n:
        for kind in stream.permutation(kinds):
            end = start + max(1, round(length * stream.uniform(0.6, 1.4)))
            schedule[start:end] = kind
            start = end
    return schedule


def ramped(signal: Signal, length: float) -> Signal:
    """`signal` with each step turned into a straight ramp."""
    width = max(1, round(length))
    total = np.cumsum(np.concatenate([np.zeros(width), signal - signal[0]]))
    ramp: Signal = (total[width:] - total[:-width]) / width + signal[0]
    return ramp
