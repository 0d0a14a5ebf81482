"""Validation of `X`, per-sample arrays and labels. Importing it does not load the solver."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from penlogit.errors import InputError
from penlogit.solver import Array


def validate_matrix(estimator: Any, X: Any, *, reset: bool) -> Any:
    """Return `X` as a finite float32 or float64 array, or as a CSC or CSR matrix.

    With `reset=True`, record the feature names and count on `estimator`; otherwise check `X`
    against them. The error for a non-numeric or non-finite value names its column.
    """
    check_numeric(X)
    X = validate_data(
        estimator,
        X,
        reset=reset,
        accept_sparse=("csc", "csr"),
        dtype=(np.float64, np.float32),
        ensure_all_finite=False,
    )
    if _is_all_finite(X.data if sparse.issparse(X) else X):
        return X
    entries = sparse.coo_array(X)
    index = np.flatnonzero(~np.isfinite(entries.data))[0]
    name = get_feature_names(estimator)[entries.col[index]]
    description = "NaN, a missing value," if np.isnan(entries.data[index]) else "infinity"
    raise InputError(
        f"X has {description} in column {format_label(name)} (row {entries.row[index]})."
    )


def _is_all_finite(values: Array) -> bool:
    """Test the sum first, and each element only if the sum is not finite: it may overflow."""
    values = values.T if values.flags.f_contiguous else values
    with np.errstate(over="ignore", invalid="ignore"):
        total = np.einsum(values, range(values.ndim), [])  # Twice as fast as `values.sum()`.
    return bool(np.isfinite(total) or np.isfinite(values).all())


def is_dataframe(X: Any) -> bool:
    """Return whether `X` is a pandas DataFrame, without importing pandas."""
    return hasattr(X, "iloc") and X.ndim == 2


def check_numeric(X: Any) -> None:
    """Raise `InputError` if `X` is a DataFrame with a column that cannot be cast to float."""
    if not is_dataframe(X):
        return
    for index in np.flatnonzero([dtype.kind not in "biuf" for dtype in X.dtypes]):
        column = X.iloc[:, index]
        try:
            column.astype(float)
        except TypeError, ValueError:
            raise InputError(
                f"Column {format_label(column.name)} is not numeric: X has dtype {column.dtype} "
                "there. Encode it as indicator columns."
            ) from None


def validate_sample_values(values: Any, name: str, shape: tuple[int, ...]) -> Array:
    """Return the argument called `name` as a finite float64 array of the given `shape`."""
    values = check_array(values, ensure_2d=False, dtype=np.float64, input_name=name)
    if values.shape != shape:
        raise InputError(f"{name} must have shape {shape}, to match X and y; got {values.shape}.")
    return values


def get_feature_names(estimator: Any) -> Array:
    """Return the column names that `fit` recorded, or else the column indices."""
    if hasattr(estimator, "feature_names_in_"):
        return estimator.feature_names_in_
    if hasattr(estimator, "n_features_in_"):
        return np.arange(estimator.n_features_in_)
    return np.arange(estimator.coef_.shape[1])


def format_label(label: Any) -> str:
    """Return the `repr` of a column, group or class label, without NumPy's scalar type."""
    return repr(label.item() if isinstance(label, np.generic) else label)


def is_missing_label(label: Any) -> bool:
    """Return whether `label` is None, NaN or `pandas.NA`, without importing pandas."""
    return label is None or str(label) in ("nan", "<NA>")


def encode_labels(labels: Iterable[Hashable]) -> Array:
    """Map `labels`, which need not be sortable, to indices from 0 in order of first appearance."""
    indices: dict[Hashable, int] = {}
    return np.array([indices.setdefault(label, len(indices)) for label in labels])
