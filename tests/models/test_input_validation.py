"""The forms of input that the linear estimators accept, and the errors for invalid input."""

import numpy as np
import pandas as pd
import pytest
from examples import ALL_PENALTIES, choose_moderate_alpha, fit_at_alpha, make_dataset
from scipy import sparse

from penlogit import PenalizedLogit, PenalizedLogitCV
from penlogit.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")
X, y, GROUPS = make_dataset()
FIVE_CLASS_Y = np.arange(len(y)) % 5


def make_corrupted_frame(value):
    """Return X as a DataFrame, with `value` in row 5 of column "x3"."""
    frame = pd.DataFrame(X).add_prefix("x").astype({"x3": type(value)})
    frame.loc[5, "x3"] = value
    return frame


@pytest.mark.parametrize("penalty", ALL_PENALTIES)
def test_feature_groups_accepts_any_labels_as_list_mapping_or_series(penalty):
    alpha = choose_moderate_alpha(X, y, penalty, feature_groups=GROUPS)
    factor = np.where(GROUPS == 1, 0.5, 1.0)
    reference = fit_at_alpha(X, y, penalty, alpha, feature_groups=GROUPS, penalty_factor=factor)

    names = [f"x{column}" for column in range(30)]
    column_order = np.random.default_rng(0).permutation(30)
    frame = pd.DataFrame(X, columns=names).iloc[:, column_order]
    labels = [("lead", group) if group % 2 else f"g{9 - group}" for group in GROUPS]
    as_list = [labels[column] for column in column_order]
    as_mapping = {labels[start]: names[start : start + 3] for start in range(0, 30, 3)}
    as_series = pd.Series(labels, index=names)
    for groups in (as_list, as_mapping, as_series):
        model = fit_at_alpha(
            frame, y, penalty, alpha, feature_groups=groups, penalty_factor={("lead", 1): 0.5}
        )
        assert model.coef_ == pytest.approx(reference.coef_[:, column_order], abs=1e-6)


@pytest.mark.parametrize("penalty", ALL_PENALTIES)
@pytest.mark.parametrize(
    "labels", [("case", "control"), (False, True), (-1, 1), (1, 2), (1.0, 2.0)]
)
def test_fit_is_independent_of_class_label_type(penalty, labels):
    alpha = choose_moderate_alpha(X, y, penalty, feature_groups=GROUPS)
    reference = fit_at_alpha(X, y, penalty, alpha, feature_groups=GROUPS)
    model = fit_at_alpha(X, pd.Series(np.array(labels)[y]), penalty, alpha, feature_groups=GROUPS)
    assert np.array_equal(model.coef_, reference.coef_)
    assert set(model.summary()["class"]) == {labels[1]}
    assert np.array_equal(model.predict(X), np.array(labels)[reference.predict(X)])


@pytest.mark.parametrize(
    "parameters, fit_arguments, message",
    [
        ({}, {"y": np.ones(len(y))}, "one class"),
        ({}, {"y": np.where(FIVE_CLASS_Y == 1, np.nan, y)}, "missing value, in row 1"),
        ({}, {"y": pd.Series(["a", None, "b"] * 50)}, "missing value, in row 1"),
        ({}, {"y": X[:, 0]}, "continuous"),
        ({}, {"y": y[1:]}, "150 rows and 149 labels"),
        ({}, {"X": make_corrupted_frame(np.nan)}, "NaN.*column 'x3'"),
        ({}, {"X": make_corrupted_frame(np.inf)}, "infinity in column 'x3'"),
        ({}, {"X": sparse.csr_array(make_corrupted_frame(np.nan).to_numpy())}, "NaN.*column 3"),
        ({}, {"X": make_corrupted_frame("high")}, "'x3' is not numeric"),
        ({}, {"sample_weight": -np.ones(len(y))}, "negative"),
        ({}, {"sample_weight": y}, "one class"),
        ({}, {"offset": np.ones(3)}, "offset must have shape"),
        ({"penalty": "lass"}, {}, "one of ridge, lasso"),
        ({"penalty": "scad", "gamma": 2}, {}, "gamma must be above 2"),
        ({"penalty": "mcp", "gamma": 1}, {}, "gamma must be above 1"),
        ({"penalty": "group_bridge", "gamma": 1}, {}, "gamma must be between 0 and 1"),
        ({"l1_ratio": 2}, {}, "l1_ratio"),
        ({"link": "cloglog"}, {}, "link"),
        ({"link": "probit"}, {"y": FIVE_CLASS_Y}, "two classes"),
        ({"penalty": "group_mcp"}, {}, "needs feature_groups"),
        ({"feature_groups": [1, 2]}, {}, "each of 30 columns; got 2"),
        ({"feature_groups": {"a": [0, 1], "b": [1]}}, {}, "overlap in column 1"),
        ({"feature_groups": {"a": ["age"]}}, {}, "'age', which is not a column"),
        ({"penalty_factor": {"age": 0}}, {}, "'age', which is neither"),
        ({"penalty_factor": -np.ones(30)}, {}, "column 0 has -1"),
        ({"penalty_factor": np.zeros(30)}, {}, "penalty=None"),
        (
            {"penalty": "group_lasso", "feature_groups": GROUPS, "penalty_factor": range(1, 31)},
            {},
            "differs within group 0",
        ),
    ],
)
@pytest.mark.parametrize("estimator", [PenalizedLogit, PenalizedLogitCV])
def test_invalid_input_raises_a_specific_error(estimator, parameters, fit_arguments, message):
    with pytest.raises(ValueError, match=message):
        estimator(**parameters).fit(**{"X": X, "y": y, **fit_arguments})


@pytest.mark.parametrize(
    "feature_groups, message",
    [("cluster", "at most 25,000"), (np.zeros(30_000, int), "too large")],
    ids=["clustering", "group_size"],
)
def test_input_above_a_size_limit_is_rejected(feature_groups, message):
    X_wide = sparse.eye_array(100, 30_000, format="csr")
    with pytest.raises(InputError, match=message):
        PenalizedLogit("group_lasso", feature_groups=feature_groups).fit(X_wide, y[:100])


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_maximum_likelihood_rejects_separation(link):
    indicator = (np.arange(len(y)) < 20) & (y == 1)
    complete_separation = X[:, :3], X[:, 0] > 0
    quasi_separation = np.c_[X[:, :3], indicator], y
    more_features_than_rows = X[:20], y[:20]
    for matrix, labels in (complete_separation, quasi_separation, more_features_than_rows):
        with pytest.raises(InputError, match="(?i)separation"):
            PenalizedLogit(None, link=link).fit(matrix, labels)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_maximum_likelihood_names_a_collinear_column(link):
    with pytest.raises(InputError, match="Column 3 is collinear"):
        PenalizedLogit(None, link=link).fit(np.c_[X[:, :3], X[:, 0] + X[:, 1]], y)


def test_maximum_likelihood_accepts_an_extreme_row_when_classes_overlap():
    column = X[:, :1].copy()
    coef_sign = np.sign(PenalizedLogit(None).fit(column, y).coef_[0, 0])
    column[0] = 1e3 * coef_sign * (2 * y[0] - 1)
    assert np.isfinite(PenalizedLogit(None).fit(column, y).summary().std_error).all()
