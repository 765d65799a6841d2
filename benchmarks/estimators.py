"""Time the estimators beside scikit-learn, GPyTorch and GPBoost, with accuracy next to time.

    python -m benchmarks.estimators [SECTION ...] [--data FOLDER] [--seed N]

The sections are likelihood, small, large, predict, turbine and scale; by default, all. `turbine` needs
the data folder, and with it `small` also runs on real rows. Peers that are not installed are left out.
"""

import argparse
import sys
import time
import tracemalloc
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.linalg import lapack
from threadpoolctl import threadpool_limits

from benchmarks import peers
from softsense import GaussianProcess, GPMixture
from softsense.gp.kernels import squared_distances
from softsense.gp.likelihood import Likelihood

# Each peer's module, its fit, and the thread limits worth trying (None is every core). The best counts.
PEERS = {
    "scikit-learn": ("sklearn", peers.fit_sklearn, (1, None)),
    "GPyTorch, L-BFGS": ("gpytorch", peers.fit_gpytorch, (1, None)),
    "GPBoost": ("gpboost", peers.fit_gpboost, (None,)),
}


def regimes(rows, inputs, seed):
    """Simulated rows from three operating points, each with its own gains. The noise's deviation is 0.1."""
    rng = np.random.default_rng(seed)
    centres, gains = rng.normal(size=(2, 3, inputs))
    regime = rng.integers(3, size=rows)
    U = rng.normal(size=(rows, inputs))
    y = (
        regime
        + np.sin(1.5 * U[:, 0])
        + 0.4 * U[:, 1] * np.tanh(U[:, 2])
        + 0.2 * (U * gains[regime]).sum(axis=1)
    )
    return U + 3 * centres[regime], y + 0.1 * rng.normal(size=rows)


def turbine_rows(data, seed):
    """Five years of a gas turbine's nine tags and its NOx, shuffled."""
    table = pd.concat(pd.read_csv(data / f"gt_{year}.csv") for year in range(2011, 2016))
    table = table.iloc[np.random.default_rng(seed).permutation(len(table))]
    return table.iloc[:, :9].to_numpy(), table["NOX"].to_numpy()


def timed(work, repeats=5, budget=1.5):
    """The shortest of a few runs, stopping once `budget` seconds are spent, and the work's result."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def row(work, ours, other, theirs, accuracy, ratio=None):
    ratio = ratio or f"{theirs / ours:.1f}x faster"
    print(f"| {work} | {ours:.3g} s | {other} | {theirs:.3g} s | {ratio} | {accuracy} |", flush=True)


def rmse(estimates, y):
    return float(np.sqrt(np.mean((estimates - y) ** 2)))


def likelihood(options):
    for rows in (1000, 2000):
        X, y = regimes(rows, 12, options.seed)
        X = (X - X.mean(axis=0)) / X.std(axis=0)
        model, theta = Likelihood([(X, y - y.mean())]), np.log(np.full(13, 0.1))
        K = np.asfortranarray(np.exp(-0.05 * squared_distances(X, X)) + 0.1 * np.eye(rows))
        ours = theirs = np.inf
        with threadpool_limits(1):
            for _ in range(7):
                ours = min(ours, timed(partial(_value_and_gradient, model, theta), 1)[0])
                theirs = min(theirs, timed(partial(_potrf_potri, K.copy(order="F")), 1)[0])
        work = f"Likelihood, gradient and curvature, {rows:,} x 12, one thread"
        row(work, ours, "LAPACK potrf + potri", theirs, "", f"{ours / theirs:.2f}x the time")


def _value_and_gradient(model, theta):
    return model.value(theta), model.derivatives()


def _potrf_potri(K):
    L, _ = lapack.dpotrf(K, lower=True, overwrite_a=True, clean=False)
    return lapack.dpotri(L, lower=True, overwrite_c=True)


def paper_fit(label, X, y):
    """Our whole fit, with scaling, k-means and MMD, against peers that are handed the scaled clusters."""
    ours, mixture = timed(lambda: GPMixture.paper(n_clusters=3).fit(X, y))
    reached = sum(expert.log_marginal_likelihood_ for expert in mixture.experts_) / len(y)
    scaled = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    clusters = [(scaled[mixture.labels_ == c], y[mixture.labels_ == c]) for c in range(mixture.n_clusters_)]
    for name, (module, fit, limits) in PEERS.items():
        if find_spec(module):
            fit(scaled[:30], y[:30])  # imports and first calls are not timed
            runs = []
            for limit in limits:
                with threadpool_limits(limit):
                    runs.append(timed(lambda fit=fit: sum(fit(*cluster) for cluster in clusters), 3, 1))
            theirs, value = min(runs)
            accuracy = f"log likelihood a row {reached:.4f} against {value / len(y):.4f}"
            row(f"The paper's fit, {len(y):,} x {X.shape[1]}, {label}", ours, name, theirs, accuracy)


def small(options):
    paper_fit("simulated", *regimes(394, 6, options.seed))
    if options.data:
        X, y = turbine_rows(options.data, options.seed)
        paper_fit("turbine", X[:394, :6], y[:394])


def large(options):
    paper_fit("simulated", *regimes(2000, 12, options.seed))


def predict(options):
    X, y = regimes(100_500, 12, options.seed)
    model = GaussianProcess().fit(X[:500], y[:500])
    peer = peers.fixed_sklearn(
        X[:500], y[:500], model.length_scale_, model.signal_variance_, model.noise_variance_
    )
    for what, std in (("mean", False), ("mean and std", True)):
        ours, got = timed(partial(model.predict, X[500:], return_std=std))
        runs = []
        for limit in (1, None):
            with threadpool_limits(limit):
                seconds, expected = timed(partial(peer.predict, X[500:], return_std=std))
                runs.append(seconds)
        accuracy = f"largest difference {np.abs(np.subtract(got, expected)).max():.0e}"
        row(f"Predict 100,000 rows from 500, {what}", ours, "scikit-learn", min(runs), accuracy)


def turbine(options):
    if not (options.data and find_spec("gpboost")):
        print("Left out: turbine needs --data and GPBoost.", file=sys.stderr)
        return
    X, y = turbine_rows(options.data, options.seed)
    ours, got = timed(lambda: GPMixture().fit(X[5000:], y[5000:]).predict(X[:5000]), 1)
    theirs, expected = timed(lambda: peers.predict_vecchia(X[5000:], y[5000:], X[:5000]), 1)
    accuracy = f"RMSE {rmse(got, y[:5000]):.3f} against {rmse(expected, y[:5000]):.3f}"
    row(f"Turbine NOx: fit {len(y) - 5000:,} x 9, predict 5,000", ours, "GPBoost Vecchia", theirs, accuracy)


def scale(options):
    X, y = regimes(1_005_000, 12, options.seed)
    results = []
    tracemalloc.start()
    for rows in (100_000, 1_000_000):
        seconds, model = timed(partial(GPMixture().fit, X[:rows], y[:rows]), 1)
        results.append((seconds, rmse(model.predict(X[-5000:]), y[-5000:])))
    peak = tracemalloc.get_traced_memory()[1] + X.nbytes + y.nbytes
    tracemalloc.stop()
    (tenth, tenth_error), (whole, error) = results
    accuracy = f"RMSE {error:.4f} against {tenth_error:.4f} (noise 0.1); arrays peak at {peak / 1e9:.2f} GB"
    work = "GPMixture().fit, 1,000,000 x 12, simulated"
    row(work, whole, "itself on 100,000", tenth, accuracy, f"{whole / tenth:.1f}x the time")


SECTIONS = {section.__name__: section for section in (likelihood, small, large, predict, turbine, scale)}


def main(argv: list[str] | None = None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION")
    parser.add_argument("--data", type=Path, help="the folder that holds gt_2011.csv to gt_2015.csv")
    parser.add_argument("--seed", type=int, default=0, help="draws the simulated rows and the held-out ones")
    options = parser.parse_args(argv)
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section is called {', '.join(sorted(unknown))}; choose from {', '.join(SECTIONS)}")
    print("| Work | softsense | Against | Its time | Ratio | Accuracy |\n|---|---|---|---|---|---|")
    for name in options.sections or SECTIONS:
        SECTIONS[name](options)


if __name__ == "__main__":
    main()
