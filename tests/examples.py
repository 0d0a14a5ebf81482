"""Generated data sets and fitting helpers for the solver and estimator tests."""

import numpy as np

from penlogit import PenalizedLogit, logit_path
from penlogit.solver import PENALTIES

ALL_PENALTIES = list(PENALTIES)
CONVEX_PENALTIES = ["ridge", "lasso", "elastic_net", "group_lasso"]


def make_dataset(row_count=150, feature_count=30, seed=0, class_count=2, density=1.0):
    """Return X, y and feature groups of three correlated columns; y depends on the first five."""
    rng = np.random.default_rng([seed, row_count, feature_count])
    shape = (row_count, feature_count)
    feature_groups = np.arange(feature_count) // 3
    X = rng.standard_normal(shape) + 0.7 * rng.standard_normal(shape)[:, feature_groups]
    X *= rng.random(shape) < density
    coef = rng.normal(0, 0.6 / density**0.5, (min(feature_count, 5), class_count))
    eta = X[:, :5] @ coef
    y = np.argmax(eta + rng.gumbel(size=eta.shape), axis=1)
    return X * rng.uniform(0.5, 5, feature_count), y, feature_groups


def choose_moderate_alpha(X, y, penalty, **options):
    """Return an alpha that selects some features and is far from saturation."""
    alpha_max = logit_path(X, y, penalty, alphas=1, **options).alphas[0]
    return alpha_max * (1e-3 if penalty == "ridge" else 0.3)


def fit_at_alpha(X, y, penalty, alpha, sample_weight=None, offset=None, tol=1e-8, **options):
    """Return a fitted `PenalizedLogit`, by default at a tight tolerance."""
    model = PenalizedLogit(penalty, alpha=alpha, tol=tol, **options)
    return model.fit(X, y, sample_weight, offset=offset)
