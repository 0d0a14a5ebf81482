"""Compare the additive model with other classifiers on simulations and on public tables.

    PENLOGIT_DATA=directory python benchmarks/additive.py [--replicates 10] [--jobs 2] [--variants]

The defaults of `AdditiveLogitCV` were chosen on these data. Arrhythmia is excluded, so that it can
be used to evaluate them. A public table that is not in the directory is skipped.
"""

import argparse
import math
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit, logit
from sklearn import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline

from penlogit import AdditiveLogitCV, PenalizedLogitCV
from penlogit.datasets.scenarios import paper_scenario
from penlogit.progress import progress
from penlogit.solver import warm_up

TRAINING_ROW_COUNT = 400
TEST_ROW_COUNT = 4000
FEATURE_COUNT = 120


# Each simulation takes correlated standard normal features, of which only every seventh can have an
# effect. It returns the log-odds and the number of informative features, and may transform `X` in
# place to give the observed values.
def simulate_u_shapes(X, rng):
    a, b, c, d, e, f = X[:, :42:7].T
    u_shaped_effects = 0.8 * a**2 + 1.6 * abs(b - 0.5) + 0.5 * (c + 0.5) ** 2 - 1.5 * abs(d)
    return u_shaped_effects + 2.5 * np.maximum(abs(e) - 1, 0) + 0.8 * f, 6


def simulate_thresholds(X, rng):
    thresholds = np.array([0, 0.4, -0.8, 1.0, -1.4, 1.6])
    return (X[:, :42:7] > thresholds) @ [1.5, -1.5, 2, 2.5, -3, 3.5], 6


def simulate_rare_indicators(X, rng):
    X[:, 14:] = X[:, 14:] > rng.uniform(1.5, 2.6, FEATURE_COUNT - 14)
    X[:, 14:56:7] = rng.random((len(X), 6)) < [0.02, 0.03, 0.04, 0.05, 0.06, 0.08]
    return X[:, 0] + 0.6 * X[:, 7] ** 2 + X[:, 14:56:7] @ [4, 4, 3, -3, 3, 2.5], 8


def simulate_corrupted_features(X, rng):
    a, b, c, d, e, f, g = X[:, :49:7].T
    eta = 1.2 * a + 2 * (b > 0.6) + 0.7 * c**2 + 3 * (d > 1.4) - e + 1.5 * abs(f) + 2 * (g > 1)
    X[:, ::3] = np.exp(X[:, ::3])
    X[:, 2::5] = np.where(X[:, 2::5] > 0.8, X[:, 2::5], 0)
    X[rng.random(X.shape) < 0.015] = 9999
    X[rng.random(X.shape) < 0.05] = np.nan
    return eta, 7


def simulate_any_abnormal_value(X, rng):
    """A non-additive (noisy-OR) model: disease is likely if any feature is out of its range."""
    informative = X[:, :70:7]
    excess = np.column_stack([abs(informative[:, :4]) - 2, informative[:, 4:] - 1.6])
    healthy_probability = 0.9 * np.prod(1 - 0.9 * expit(6 * excess), axis=1)
    X[:] = np.sinh(0.8 * X)
    return -logit(healthy_probability), 10


def simulate_many_weak_effects(X, rng):
    informative = X[:, :84:7]
    linear_effects = 0.6 * informative[:, :6].sum(axis=1)
    hinge_effects = 1.1 * np.maximum(informative[:, 6:] - 0.3, 0).sum(axis=1)
    return linear_effects + hinge_effects, 12


# A simulation's index is part of its seed.
SIMULATIONS = [
    simulate_u_shapes,
    simulate_thresholds,
    simulate_rare_indicators,
    simulate_corrupted_features,
    simulate_any_abnormal_value,
    simulate_many_weak_effects,
]


def make_simulated_split(simulate, replicate):
    """Return the data set's name, X_train, y_train, X_test and y_test."""
    rng = np.random.default_rng([SIMULATIONS.index(simulate), replicate])
    X = rng.standard_normal((TRAINING_ROW_COUNT + TEST_ROW_COUNT, FEATURE_COUNT))
    for column in range(1, FEATURE_COUNT):
        X[:, column] = 0.6 * X[:, column - 1] + 0.8 * X[:, column]
    eta, informative_count = simulate(X, rng)
    y = rng.random(len(X)) < expit(eta - eta.mean() - 0.3)
    is_train = np.arange(len(X)) < TRAINING_ROW_COUNT
    name = f"{simulate.__name__.removeprefix('simulate_')} ({informative_count})"
    return name, X[is_train], y[is_train], X[~is_train], y[~is_train]


def load_public_tables():
    """Yield the name, X and y of each public table in the data directory."""
    table_formats = {
        "SAheart.csv": ({}, "chd", lambda y: y == 1),
        "processed.cleveland.data": ({"header": None}, 13, lambda y: y > 0),
        "kidney_messy.csv": ({}, "class", lambda y: y.str.strip() == "ckd"),
        "dermatology.data": ({"header": None}, 34, lambda y: y == 2),
        "alon_colon.csv": ({}, "class", lambda y: y == "t"),
    }
    for file_name, (read_options, target, is_positive) in table_formats.items():
        path = Path(os.environ.get("PENLOGIT_DATA", "data/raw"), file_name)
        if path.is_file():
            table = pd.read_csv(path, **read_options)
            y = is_positive(table.pop(target)).to_numpy()
            yield path.stem, table.apply(convert_to_numeric).to_numpy(float), y


def convert_to_numeric(column):
    """Convert a column that is either numeric with missing-value codes, or has two labels."""
    numbers = pd.to_numeric(column, errors="coerce")
    if numbers.notna().any():
        return numbers
    labels = column.str.strip()
    return (labels == labels.mode()[0]).where(labels.notna() & (labels != "?"))


def generate_splits(replicate_count):
    """Yield the data set's name, X_train, y_train, X_test and y_test for every split."""
    for simulate in SIMULATIONS:
        for replicate in range(replicate_count):
            yield make_simulated_split(simulate, replicate)
    for scenario in map(paper_scenario, (1, 2, 3)):
        for replicate in range(replicate_count):
            train, test = scenario.draw(500, replicate), scenario.draw(TEST_ROW_COUNT, replicate)
            yield f"linear {scenario.number} (8)", train.X, train.y, test.X, test.y
    repeat_count = math.ceil(replicate_count / 5)
    splitter = RepeatedStratifiedKFold(n_splits=5, n_repeats=repeat_count, random_state=0)
    for name, X, y in load_public_tables():
        for train, test in splitter.split(X, y):
            yield name, X[train], y[train], X[test], y[test]


class HingesOnly(AdditiveLogitCV):
    """An ablation with no steps, no linear search, and equal penalty factors for all terms."""

    def build_terms(self, terms):
        return [terms[terms.interior_knot_count < 2]]

    def _compute_term_factors(self, terms):
        return np.ones(len(terms.column))


class NoLinearSearch(AdditiveLogitCV):
    """An ablation that always uses all terms."""

    def build_terms(self, terms):
        return [terms]


MODELS = {
    "Additive": AdditiveLogitCV(),
    "Linear group bridge": make_pipeline(
        SimpleImputer(strategy="median"), PenalizedLogitCV("group_bridge", feature_groups="cluster")
    ),
    "Boosting": HistGradientBoostingClassifier(random_state=0),
    "Boosting, depth 2": HistGradientBoostingClassifier(max_depth=2, min_samples_leaf=5),
    "Random forest": RandomForestClassifier(200, random_state=0),
}
VARIANTS = {
    "hinges only": HingesOnly(gamma=0.75),
    "no linear search": NoLinearSearch(),
    "seven quantiles": AdditiveLogitCV(quantiles=(0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95)),
    "bend_cost=0": AdditiveLogitCV(bend_cost=0),
    "bend_cost=0.2": AdditiveLogitCV(bend_cost=0.2),
    "gamma=0.5": AdditiveLogitCV(gamma=0.5),
    "gamma=0.75": AdditiveLogitCV(gamma=0.75),
    "rule=1se": AdditiveLogitCV(rule="1se"),
}


def score_models(models, dataset_name, X_train, y_train, X_test, y_test):
    """Fit each of `models` to one split, and return one row of results for each."""
    warm_up()
    rows = []
    for model_name, estimator in models.items():
        start_time = time.process_time()
        model = clone(estimator).fit(X_train, y_train)
        fit_seconds = time.process_time() - start_time
        risk = model.predict_proba(X_test)[:, 1]
        final_estimator = model[-1] if isinstance(model, Pipeline) else model
        selected = getattr(final_estimator, "selected_features_", range(X_train.shape[1]))
        rows.append(
            {
                "data": dataset_name,
                "model": model_name,
                "AUC": roc_auc_score(y_test, risk),
                "accuracy": np.mean((risk > 0.5) == y_test),
                "log loss": log_loss(y_test, risk),
                "variables": len(selected),
                "CPU seconds": fit_seconds,
            }
        )
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument(
        "--variants", action="store_true", help="also fit other bases and parameter values"
    )
    arguments = parser.parse_args()
    models = MODELS | (VARIANTS if arguments.variants else {})
    splits = generate_splits(arguments.replicates)
    tasks = [delayed(score_models)(models, *split) for split in splits]
    task_results = Parallel(arguments.jobs, return_as="generator")(tasks)
    results = pd.DataFrame(
        row for rows in progress(task_results, "Fitting", len(tasks)) for row in rows
    )
    for metric in results.columns.drop(["data", "model"]):
        table = results.pivot_table(metric, "data", "model", sort=False)
        table.loc["mean"] = table.mean()
        print(f"\n{metric}\n{table.round(3).to_string()}")


if __name__ == "__main__":
    main()
