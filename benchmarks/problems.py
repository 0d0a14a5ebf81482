"""The benchmark data sets. Each has a test set, or a known population, to compute accuracy."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from penlogit.datasets.arrhythmia import load_arrhythmia
from penlogit.datasets.scenarios import SAMPLE_SIZES, paper_scenario
from penlogit.study.scoring import compute_exact_scores

TEST_ROW_COUNT = 2000
FOLD_COUNT = 10


class Problem(NamedTuple):
    """Training data, with a group for each column and a fold for each row."""

    X: Any
    y: np.ndarray
    groups: np.ndarray
    folds: np.ndarray
    compute_accuracy: Callable[[np.ndarray, np.ndarray], float]  # Of `coef_` and `intercept_`.


def make_simulation_problem(scenario_number, row_count, seed):
    """Sample one of the paper's simulations. Accuracy is that in the population."""
    scenario = paper_scenario(scenario_number)
    data = scenario.draw(row_count, seed)

    def compute_accuracy(coef, intercept):
        return compute_exact_scores(scenario, intercept[0], coef[0])["test_accuracy"]

    return Problem(data.X, data.y, data.groups, data.folds, compute_accuracy)


def split_train_test(X, y, groups, is_test):
    """Return the problem of the training rows, with stratified folds."""
    X_test, y_test, y_train = X[is_test], y[is_test], y[~is_test]

    def compute_accuracy(coef, intercept):
        eta = X_test @ coef.T + intercept
        y_pred = eta[:, 0] > 0 if len(coef) == 1 else eta.argmax(axis=1)
        return np.mean(y_pred == y_test)

    folds = np.argsort(np.argsort(y_train, kind="stable")) % FOLD_COUNT
    return Problem(X[~is_test], y_train, groups, folds, compute_accuracy)


def choose_test_rows(row_count, seed):
    """Return a mask of a random fifth of the rows."""
    return np.random.default_rng(seed).permutation(row_count) % 5 == 0


def load_arrhythmia_problem(seed):
    data = load_arrhythmia()
    X, y = data.X.to_numpy(float), np.asarray(data.y)
    groups = pd.factorize(np.asarray(data.feature_groups))[0]
    return split_train_test(X, y, groups, choose_test_rows(len(y), seed))


def load_colon_problem(seed):
    table = pd.read_csv(Path(os.environ.get("PENLOGIT_DATA", "data/raw"), "alon_colon.csv"))
    y = (table.pop("class") == "t").to_numpy(int)
    groups = np.arange(table.shape[1]) // 5
    return split_train_test(table.to_numpy(float), y, groups, choose_test_rows(len(y), seed))


def make_dense_problem(row_count, feature_count, seed, class_count=2):
    """Sample groups of five columns with correlation 0.3; y depends on the first three groups."""
    rng = np.random.default_rng([seed, row_count, feature_count])
    total_row_count = row_count + TEST_ROW_COUNT
    groups = np.arange(feature_count) // 5
    X = 0.7**0.5 * rng.standard_normal((total_row_count, feature_count))
    X += 0.3**0.5 * rng.standard_normal((total_row_count, feature_count // 5))[:, groups]
    eta = X[:, :15] @ rng.normal(0, 0.7, (15, class_count))
    y = np.argmax(eta + rng.gumbel(size=eta.shape), axis=1)
    return split_train_test(X, y, groups, np.arange(total_row_count) >= row_count)


def make_sparse_problem(row_count, feature_count, seed):
    """Sample a matrix of density 0.001; y depends on the first 2% of its columns."""
    rng = np.random.default_rng([seed, row_count, feature_count])
    total_row_count = row_count + TEST_ROW_COUNT
    X = sparse.random_array(
        (total_row_count, feature_count), density=1e-3, rng=rng, data_sampler=rng.standard_normal
    )
    is_informative = np.arange(feature_count) < feature_count // 50
    coef = np.where(is_informative, rng.choice([-5.0, 5.0], feature_count), 0)
    y = (rng.random(total_row_count) < special.expit(X @ coef)).astype(int)
    groups = np.arange(feature_count) // 5
    return split_train_test(X.tocsr(), y, groups, np.arange(total_row_count) >= row_count)


# Each value takes a seed and returns a `Problem`.
PAPER_PROBLEMS = {
    f"simulation {number}, n = {row_count}": partial(make_simulation_problem, number, row_count)
    for row_count in SAMPLE_SIZES
    for number in range(1, 7)
}
PROBLEMS = PAPER_PROBLEMS | {
    "Arrhythmia": load_arrhythmia_problem,
    "colon": load_colon_problem,
    "softmax": partial(make_dense_problem, 1000, 300, class_count=5),
    "wide": partial(make_dense_problem, 200, 20_000),
    "sparse": partial(make_sparse_problem, 10_000, 50_000),
    "tall": partial(make_dense_problem, 50_000, 200),
}
