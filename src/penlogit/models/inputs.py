"""Validation of the arguments of `fit`, and their conversion to the solver's `Problem`."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from penlogit.errors import InputError
from penlogit.models.feature_options import (
    check_uniform_group_factors,
    resolve_feature_groups,
    resolve_penalty_factors,
)
from penlogit.models.validation import (
    format_label,
    get_feature_names,
    is_dataframe,
    is_missing_label,
    validate_matrix,
    validate_sample_values,
)
from penlogit.solver import Array, Penalty, Problem

MAX_CLASSES = 100
MAX_ALPHA_COUNT = 10_000
MAX_ALPHA = 1e15


class FitInputs(NamedTuple):
    """The solver's `problem`, and the user's labels for its classes, columns and groups."""

    problem: Problem
    classes: Array  # (n_classes,), sorted
    feature_names: Array  # (n_features,); column indices if X has no string names
    group_labels: Array  # (n_features,)


def validate_fit_inputs(
    estimator: Any, penalty: Penalty | None, X: Any, y: Any, sample_weight: Any, offset: Any
) -> FitInputs:
    """Validate the arguments of `fit` and the parameters that all penalized estimators share.

    Those parameters are `link`, `tol`, `max_iter`, `feature_groups` and `penalty_factor`. Sets
    `n_features_in_` and `feature_names_in_` on `estimator`. `penalty=None` is maximum likelihood.
    """
    _check_solver_parameters(estimator)
    dataframe_columns = np.asarray(X.columns) if is_dataframe(X) else None
    X = validate_matrix(estimator, X, reset=True)
    sample_count = X.shape[0]
    sample_weight = _validate_sample_weight(sample_weight, sample_count)
    classes, class_indices = _encode_classes(y, sample_weight)
    if len(classes) > 2 and estimator.link == "probit":
        raise InputError(
            "Only binary classification is supported. "
            f"link='probit' takes two classes; y has {len(classes)}."
        )

    # Options refer to a DataFrame's columns by label, even if scikit-learn records no names
    # because the labels are not strings.
    feature_names = get_feature_names(estimator)
    column_labels = feature_names if dataframe_columns is None else dataframe_columns
    group_labels, group_indices, factors = _resolve_feature_options(
        estimator, penalty, X, sample_weight, column_labels
    )
    if offset is not None:
        shape = (sample_count,) if len(classes) == 2 else (sample_count, len(classes))
        offset = validate_sample_values(offset, "offset", shape)
    problem = Problem(
        X, class_indices, sample_weight, offset, estimator.link, group_indices, factors
    )
    return FitInputs(problem, classes, feature_names, group_labels)


def validate_alphas(alphas: Any) -> int | Array:
    """Return `alphas` as an int, which is the size of the default grid, or as a float array."""
    is_count = isinstance(alphas, Integral) and not isinstance(alphas, bool)
    if is_count and 0 < int(alphas) <= MAX_ALPHA_COUNT:
        return int(alphas)
    values = np.asarray(alphas)
    if values.ndim != 1 or values.dtype.kind not in "iuf" or not 0 < len(values) <= MAX_ALPHA_COUNT:
        raise InputError(
            f"alphas must be a count or a list of numbers, of size 1 to {MAX_ALPHA_COUNT:,}; "
            f"got {alphas!r}."
        )
    is_valid = (values > 0) & (values < MAX_ALPHA)
    if not is_valid.all():
        raise InputError(
            f"Every alpha must be positive and below {MAX_ALPHA:g}; got "
            f"{values[is_valid.argmin()]}. For alpha=0, use penalty=None."
        )
    return values.astype(float)


def _check_solver_parameters(estimator: Any) -> None:
    if estimator.link not in ("logit", "probit"):
        raise InputError(f"link must be 'logit' or 'probit'; got {estimator.link!r}.")
    if not isinstance(estimator.tol, Real) or not 0 < float(estimator.tol) < 1:
        raise InputError(f"tol must be a number between 0 and 1; got {estimator.tol!r}.")
    if not isinstance(estimator.max_iter, Integral) or estimator.max_iter < 1:
        raise InputError(f"max_iter must be a positive integer; got {estimator.max_iter!r}.")


def _validate_sample_weight(sample_weight: Any, sample_count: int) -> Array:
    if sample_weight is None:
        return np.ones(sample_count)
    weight = validate_sample_values(sample_weight, "sample_weight", (sample_count,))
    if weight.min() < 0:
        raise InputError(
            f"sample_weight must not be negative; got {weight.min()} in row {weight.argmin()}."
        )
    if weight.max() == 0:
        raise InputError("sample_weight is all zero; at least one weight must be positive.")
    return weight


def _resolve_feature_options(
    estimator: Any, penalty: Penalty | None, X: Any, sample_weight: Array, column_labels: Array
) -> tuple[Array, Array, Array]:
    """Return each column's group label, group index and penalty factor."""
    uses_groups = penalty is not None and penalty.is_grouped
    has_groups = estimator.feature_groups is not None
    if uses_groups and not has_groups:
        raise InputError(f"penalty={estimator.penalty!r} needs feature_groups; got None.")
    group_labels, group_indices = resolve_feature_groups(
        estimator.feature_groups, column_labels, X, sample_weight, is_required=uses_groups
    )
    factors = resolve_penalty_factors(
        estimator.penalty_factor, column_labels, group_labels, has_groups=has_groups
    )
    if penalty is not None and not factors.any():
        raise InputError("penalty_factor is 0 for every column; use penalty=None.")
    if penalty is not None and penalty.has_l2_groups:
        check_uniform_group_factors(factors, group_indices, group_labels)
    return group_labels, group_indices, factors


def _encode_classes(y: Any, sample_weight: Array) -> tuple[Array, Array]:
    """Return the sorted labels that have positive weight, and each row's index into them."""
    y = _validate_target(y, len(sample_weight))
    classes = np.unique(y[sample_weight > 0])
    # scikit-learn's check is slow, and these labels cannot fail it.
    is_discrete = classes.dtype.kind in "biuU" or np.array_equal(classes, [0, 1])
    if not is_discrete:
        check_classification_targets(y)
    if len(classes) < 2:
        raise InputError(
            f"y has only one class, {format_label(classes[0])}; at least 2 are needed."
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(f"y has {len(classes)} classes; the limit is {MAX_CLASSES}.")
    # A label that occurs only with zero weight is not in `classes`, and gets any valid index.
    return classes, np.minimum(np.searchsorted(classes, y), len(classes) - 1)


def _validate_target(y: Any, sample_count: int) -> Array:
    """Return `y` as a 1-D array with no missing values, and with a numeric dtype if it can."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if not isinstance(y, np.ndarray) or y.ndim != 1:
        y = column_or_1d(y, warn=True)
    if len(y) != sample_count:
        raise InputError(f"X and y differ in length: {sample_count} rows and {len(y)} labels.")
    if y.dtype.kind not in "fO":
        return y
    is_object = y.dtype.kind == "O"
    is_missing = [is_missing_label(label) for label in y] if is_object else np.isnan(y)
    if np.any(is_missing):
        raise InputError(f"y has NaN, a missing value, in row {np.argmax(is_missing)}.")
    return np.array(y.tolist()) if is_object and not isinstance(y[0], str) else y
