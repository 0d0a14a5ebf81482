"""Conversion of the `cv` parameter to validated cross-validation splits."""

from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
lazy from sklearn.model_selection import PredefinedSplit, check_cv

from penlogit.errors import InputError
from penlogit.models.inputs import FitInputs
from penlogit.models.stratification import make_stratified_splits
from penlogit.models.validation import encode_labels, format_label
from penlogit.solver import Array, Split


def make_splits(cv: Any, inputs: FitInputs, groups: Any, random_state: Any) -> list[Split]:
    """Return each fold's training and test row indices.

    An integer `cv` gives stratified folds, shuffled by `random_state`. For any `cv`, raise
    `InputError` if a training set has only one class, or a split divides one of the `groups`.
    """
    problem = inputs.problem
    row_count = len(problem.y)
    if groups is not None and np.shape(groups) != (row_count,):
        raise InputError(
            f"groups needs one label for each of {row_count} rows; got shape {np.shape(groups)}. "
            "To group columns, use feature_groups."
        )
    group_indices = None if groups is None else encode_labels(groups)
    if isinstance(cv, Integral):
        splits = _make_shuffled_splits(int(cv), problem.y, group_indices, random_state)
    else:
        splitter = _make_splitter(cv, problem.y)
        split_groups = _select_groups(splitter, groups, group_indices)
        rows = np.arange(row_count)  # Indexing converts boolean masks and lists to index arrays.
        splits = [
            (rows[train], rows[test])
            for train, test in splitter.split(problem.X, problem.y, split_groups)
        ]
    _check_splits(splits, inputs, group_indices)
    return splits


def _make_shuffled_splits(
    fold_count: int, y: Array, group_indices: Array | None, random_state: Any
) -> list[Split]:
    """Check `fold_count` against the number of rows or groups, and return stratified splits."""
    unit_name = "rows" if group_indices is None else "groups"
    unit_count = len(y) if group_indices is None else group_indices.max() + 1
    if not 2 <= fold_count <= unit_count:
        raise InputError(
            f"cv is out of range: {unit_count} {unit_name} allow 2 to {unit_count} folds; "
            f"got cv={fold_count}."
        )
    permutation = check_random_state(random_state).permutation(unit_count)
    return make_stratified_splits(y, fold_count, permutation, group_indices)


def _check_splits(splits: list[Split], inputs: FitInputs, group_indices: Array | None) -> None:
    """Check for held-out weight, for two classes in each training set, and for divided groups."""
    y, weight = inputs.problem.y, inputs.problem.sample_weight
    if not any(weight[test].any() for _, test in splits):
        raise InputError(
            f"cv holds out no rows of positive sample_weight in its {len(splits)} splits."
        )
    for index, (train, test) in enumerate(splits):
        is_class_present = np.bincount(y[train], weight[train], len(inputs.classes)) > 0
        if is_class_present.sum() < 2:
            absent_class = is_class_present.argmin()
            raise InputError(
                f"Split {index} of cv has no training rows of class "
                f"{format_label(inputs.classes[absent_class])}, of which y has "
                f"{np.sum(y == absent_class)} in all. Cross-validation needs each class in at "
                "least 2 folds; scoring='bic' needs no folds."
            )
        if group_indices is not None and np.isin(group_indices[test], group_indices[train]).any():
            raise InputError(
                f"cv puts rows with the same label in groups on both sides of split {index}; pass "
                "a number of folds, one fold number for each group, or a group splitter such as "
                "StratifiedGroupKFold."
            )


def _make_splitter(cv: Any, y: Array) -> Any:
    """Return a splitter for `cv`, which is a splitter, fold numbers, or (train, test) pairs."""
    if cv is None or (hasattr(cv, "split") and not isinstance(cv, str)):
        return check_cv(cv, y, classifier=True)
    expected = "a number of folds, one fold number a row, a splitter or (train, test) pairs"
    if isinstance(cv, str) or not np.iterable(cv):
        raise InputError(f"cv must be {expected}; got {cv!r}.")
    entries = list(np.asarray(cv) if hasattr(cv, "shape") else cv)
    if entries and (isinstance(entries[0], str) or not isinstance(entries[0], Iterable)):
        return PredefinedSplit(_validate_fold_numbers(entries, len(y)))
    for index, entry in enumerate(entries):
        is_pair = isinstance(entry, Collection) and len(entry) == 2
        if not is_pair or not all(map(np.iterable, entry)):
            raise InputError(
                f"cv must be {expected}; its entry {index} is not a pair of row indices."
            )
    return check_cv(entries)


def _validate_fold_numbers(fold_numbers: list[Any], row_count: int) -> Array:
    """Return each row's fold as an index from 0, in ascending order of `fold_numbers`."""
    if len(fold_numbers) != row_count:
        raise InputError(
            f"cv has {len(fold_numbers)} fold numbers, but X has {row_count} rows; "
            "pass one fold number for each row."
        )
    for row, number in enumerate(fold_numbers):
        if not isinstance(number, Real) or not float(number).is_integer() or number < 0:
            raise InputError(
                f"cv has the fold number {number} in row {row}; each must be an integer, at least "
                "0. For rows that are never held out, use scikit-learn's PredefinedSplit."
            )
    unique_numbers, fold_indices = np.unique(fold_numbers, return_inverse=True)
    if len(unique_numbers) < 2:
        raise InputError(
            f"cv puts every row in fold {unique_numbers[0]}; it needs at least 2 folds."
        )
    return fold_indices


def _select_groups(splitter: Any, group_labels: Any, group_indices: Array | None) -> Array | None:
    """Return the `groups` argument of `splitter.split`.

    A custom splitter gets the user's labels: its metadata routing is inherited, and does not show
    whether it reads them. scikit-learn's own need sortable labels, and warn if they ignore them.
    """
    if group_labels is None:
        return None
    if not type(splitter).__module__.startswith("sklearn."):
        return np.asarray(group_labels)
    return group_indices if "groups" in splitter.get_metadata_routing().split.requests else None
