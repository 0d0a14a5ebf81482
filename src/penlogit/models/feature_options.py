"""Conversion of `feature_groups` and `penalty_factor` to arrays with one entry for each column."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from penlogit.errors import InputError
from penlogit.models.clustering import cluster_columns
from penlogit.models.validation import encode_labels, format_label, is_missing_label
from penlogit.solver import Array


def resolve_feature_groups(
    feature_groups: Any, feature_names: Array, X: Any, sample_weight: Array, *, is_required: bool
) -> tuple[Array, Array]:
    """Return each column's group label and integer group index.

    Each column is its own group if `feature_groups` is None, or if it is "cluster" and the penalty
    does not use groups (`is_required=False`).
    """
    feature_count = len(feature_names)
    if isinstance(feature_groups, str):
        if feature_groups != "cluster":
            raise InputError(
                f"feature_groups must be labels, a mapping or 'cluster'; got {feature_groups!r}."
            )
        feature_groups = cluster_columns(X, sample_weight=sample_weight) if is_required else None
    if feature_groups is None:
        return feature_names, np.arange(feature_count)
    if isinstance(feature_groups, Mapping):
        return _resolve_group_mapping(feature_groups, feature_names)
    has_length = hasattr(feature_groups, "__len__")
    if not has_length or len(feature_groups) != feature_count:
        received = len(feature_groups) if has_length else repr(feature_groups)
        raise InputError(
            f"feature_groups needs one label for each of {feature_count} columns; got {received}."
        )
    return _resolve_group_labels(_align_series(feature_groups, feature_names), feature_names)


def _resolve_group_labels(labels: Any, feature_names: Array) -> tuple[Array, Array]:
    """Index an integer array's labels in sorted order, and others in order of appearance."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "iu" and labels.ndim == 1:
        return labels, np.unique(labels, return_inverse=True)[1]
    labels = np.fromiter(labels, object, len(feature_names))
    for name, label in zip(feature_names, labels, strict=True):
        if not isinstance(label, Hashable) or is_missing_label(label):
            raise InputError(
                f"feature_groups needs a hashable, non-missing label for column "
                f"{format_label(name)}; got {format_label(label)}."
            )
    return labels, encode_labels(labels)


def _resolve_group_mapping(
    feature_groups: Mapping[Any, Any], feature_names: Array
) -> tuple[Array, Array]:
    """Resolve a mapping from label to columns. An unlisted column is its own group."""
    column_indices = {name: index for index, name in enumerate(feature_names.tolist())}
    labels = feature_names.astype(object)
    group_indices = len(feature_groups) + np.arange(len(feature_names))
    for group_index, (label, members) in enumerate(feature_groups.items()):
        if isinstance(members, str) or not isinstance(members, Iterable):
            members = [members]
        for member in members:
            if member not in column_indices:
                raise InputError(
                    f"feature_groups[{label!r}] lists {format_label(member)}, which is not a "
                    "column of X."
                )
            column = column_indices[member]
            if group_indices[column] < group_index:
                raise InputError(
                    f"feature_groups must be disjoint; groups {labels[column]!r} and {label!r} "
                    f"overlap in column {format_label(member)}."
                )
            labels[column] = label
            group_indices[column] = group_index
    return labels, group_indices


def resolve_penalty_factors(
    penalty_factor: Any, feature_names: Array, group_labels: Array, *, has_groups: bool
) -> Array:
    """Return each column's penalty factor, which is 1 unless `penalty_factor` specifies it."""
    if penalty_factor is None:
        return np.ones(len(feature_names))
    if isinstance(penalty_factor, Mapping):
        penalty_factor = _resolve_factor_mapping(
            penalty_factor, feature_names.tolist(), group_labels.tolist(), has_groups
        )
    factors = np.asarray(_align_series(penalty_factor, feature_names), dtype=float)
    if factors.shape != feature_names.shape:
        raise InputError(
            f"penalty_factor needs one number for each of {len(feature_names)} columns, or a "
            f"mapping from groups or columns to numbers; got shape {factors.shape}."
        )
    is_valid = np.isfinite(factors) & (factors >= 0)
    if not is_valid.all():
        column = is_valid.argmin()
        raise InputError(
            "penalty_factor must be finite and at least 0; column "
            f"{format_label(feature_names[column])} has {factors[column]}."
        )
    return factors


def _resolve_factor_mapping(
    factors: Mapping[Any, Any], feature_names: list[Any], group_labels: list[Any], has_groups: bool
) -> list[Any]:
    """Look up each column's factor by its name, and then by its group's label.

    A key that is both a group label and a column name refers to the group.
    """
    groups = set(group_labels) if has_groups else set()
    if unknown_keys := set(factors) - groups - set(feature_names):
        raise InputError(
            f"penalty_factor has the key {unknown_keys.pop()!r}, which is neither a group nor a "
            "column."
        )
    return [
        factors[name] if name in factors and name not in groups else factors.get(label, 1.0)
        for name, label in zip(feature_names, group_labels, strict=True)
    ]


def check_uniform_group_factors(factors: Array, group_indices: Array, group_labels: Array) -> None:
    """Raise `InputError` unless all nonzero `factors` within each group are equal."""
    group_maxima = np.zeros(group_indices.max() + 1)
    np.maximum.at(group_maxima, group_indices, factors)
    expected = group_maxima[group_indices]
    is_different = (factors > 0) & (factors != expected)
    if is_different.any():
        column = is_different.argmax()
        raise InputError(
            f"penalty_factor differs within group {format_label(group_labels[column])}; got "
            f"{factors[column]} and {expected[column]}. This penalty applies to a group's L2 "
            "norm: give its columns one factor, or 0 to remove a column from the group."
        )


def _align_series(values: Any, feature_names: Array) -> Any:
    """Reorder a Series whose index holds the column names. Return other `values` unchanged."""
    is_series = hasattr(values, "iloc")
    if is_series and values.index.is_unique and set(values.index) == set(feature_names):
        return values.loc[feature_names]
    return values
