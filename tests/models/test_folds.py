"""The forms that `cv` takes, and how `groups` constrains the folds."""

import numpy as np
import pandas as pd
import pytest
from examples import ALL_PENALTIES, fit_at_alpha, make_dataset
from sklearn.base import clone
from sklearn.model_selection import (
    BaseCrossValidator,
    GroupKFold,
    KFold,
    LeaveOneOut,
    PredefinedSplit,
    RepeatedKFold,
    TimeSeriesSplit,
)

from penlogit import AdditiveLogitCV, PenalizedLogitCV
from penlogit.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")
X, y, _ = make_dataset(120, 6)
FOLD_NUMBERS = np.arange(120) % 4 + 1
SITES = np.array(["west", "north", "south", "east"])[FOLD_NUMBERS - 1]
ESTIMATORS = [PenalizedLogitCV, AdditiveLogitCV]


class SiteSplitter:
    """Holds out the site named "north"."""

    def split(self, X, y=None, groups=None):
        yield np.flatnonzero(groups != "north"), np.flatnonzero(groups == "north")


class KFoldSiteSplitter(SiteSplitter, KFold):
    pass


class MaskSiteSplitter(BaseCrossValidator):
    def _iter_test_masks(self, X=None, y=None, groups=None):
        yield groups == "north"

    def get_n_splits(self, X=None, y=None, groups=None):
        return 1


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("splitter", [SiteSplitter, KFoldSiteSplitter, MaskSiteSplitter])
@pytest.mark.parametrize("container", [np.asarray, list, pd.Series])
def test_custom_splitter_receives_the_group_labels(estimator, splitter, container):
    model = estimator(cv=splitter()).fit(X, y, groups=container(SITES))
    assert np.array_equal(np.isfinite(model.held_out_decision_), SITES == "north")


@pytest.mark.parametrize("cv", [GroupKFold(4), PredefinedSplit(FOLD_NUMBERS), FOLD_NUMBERS])
def test_unsortable_group_labels_work_with_built_in_splitters(cv):
    groups = np.array(["west", 2, None, 4.5], object)[FOLD_NUMBERS - 1]
    expected = PenalizedLogitCV(cv=PredefinedSplit(FOLD_NUMBERS)).fit(X, y).held_out_decision_
    actual = PenalizedLogitCV(cv=cv).fit(X, y, groups=groups).held_out_decision_
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    "cv",
    [
        FOLD_NUMBERS,
        FOLD_NUMBERS.tolist(),
        tuple(10 * FOLD_NUMBERS - 10),
        FOLD_NUMBERS.astype(float),
        pd.Series(FOLD_NUMBERS, index=np.arange(120)[::-1], dtype="Int64"),
        pd.Categorical(FOLD_NUMBERS),
    ],
    ids=["array", "list", "tuple with gaps", "floats", "series", "categorical"],
)
def test_fold_numbers_equal_a_predefined_split(estimator, cv):
    expected = estimator(cv=PredefinedSplit(FOLD_NUMBERS)).fit(X, y)
    actual = clone(estimator(cv=cv)).fit(X, y)
    assert actual.alpha_ == expected.alpha_
    assert np.array_equal(actual.held_out_decision_, expected.held_out_decision_)


@pytest.mark.parametrize(
    "cv, message",
    [
        (FOLD_NUMBERS[1:], "119 fold numbers, but X has 120 rows"),
        (np.ones(120, int), "every row in fold 1"),
        ([*FOLD_NUMBERS[1:], np.nan], "nan in row 119"),
        ([*FOLD_NUMBERS[1:], None], "None in row 119"),
        (FOLD_NUMBERS / 2, "0.5 in row 0"),
        (FOLD_NUMBERS - 2, "-1 in row 0.*PredefinedSplit"),
        (SITES, "west in row 0"),
        (FOLD_NUMBERS[:, None], "one fold number a row.*entry 0"),
        (pd.DataFrame({"id": range(120), "fold": FOLD_NUMBERS}), "one fold number a row.*entry 0"),
        (y, "no training rows of class"),
        ([], "holds out no rows"),
        (5.0, "number of folds.*got 5.0"),
        ("10", "number of folds.*got '10'"),
    ],
)
def test_invalid_cv_is_rejected(cv, message):
    with pytest.raises(InputError, match=message):
        PenalizedLogitCV(cv=cv).fit(X, y)


def test_fold_numbers_that_split_a_group_are_rejected():
    with pytest.raises(InputError, match="both sides"):
        PenalizedLogitCV(cv=FOLD_NUMBERS).fit(X, y, groups=np.arange(120) // 2)


@pytest.mark.parametrize(
    "cv", [RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), TimeSeriesSplit(3)], ids=repr
)
def test_held_out_decision_averages_the_splits_that_test_each_row(cv):
    """RepeatedKFold tests every row twice, and TimeSeriesSplit never tests the first rows."""
    X, y, _ = make_dataset(200, 30)
    model = PenalizedLogitCV("scad", cv=cv, tol=1e-9).fit(X, y)
    assert model.score(X, y) > 0.7

    decision_sums, test_counts = np.zeros(200), np.zeros(200)
    for train, test in cv.split(X):
        fold_model = fit_at_alpha(X[train], y[train], "scad", model.alpha_, tol=1e-9)
        decision_sums[test] += fold_model.decision_function(X[test])
        test_counts[test] += 1
    expected = decision_sums / np.where(test_counts > 0, test_counts, np.nan)
    assert model.held_out_decision_ == pytest.approx(expected, abs=1e-5, nan_ok=True)


def test_rows_of_one_group_stay_in_one_fold():
    """Each patient has four identical rows of noise, so only leakage can predict the outcome."""
    patient_indices = np.repeat(np.arange(40), 4)
    X = np.random.default_rng(0).standard_normal((40, 100))[patient_indices]
    y = patient_indices % 2
    patient_ids = [f"p{index}" for index in patient_indices]

    def compute_held_out_accuracy(cv, groups):
        model = PenalizedLogitCV("ridge", cv=cv).fit(X, y, groups=groups)
        return np.mean((model.held_out_decision_ > 0) == y)

    assert compute_held_out_accuracy(10, groups=None) > 0.95
    assert compute_held_out_accuracy(10, patient_ids) < 0.7
    assert compute_held_out_accuracy(GroupKFold(5), patient_ids) < 0.7
    with pytest.raises(InputError, match="both sides"):
        compute_held_out_accuracy(KFold(5, shuffle=True, random_state=0), patient_ids)


@pytest.mark.parametrize("penalty", ALL_PENALTIES)
def test_fold_count_may_exceed_the_minority_class_size(penalty):
    X, _, groups = make_dataset()
    model = PenalizedLogitCV(penalty, feature_groups=groups, alphas=25, cv=10)
    assert np.isfinite(model.fit(X, np.arange(len(X)) < 3).held_out_decision_).all()


@pytest.mark.parametrize("penalty", ALL_PENALTIES)
def test_leave_one_out_gives_finite_auc(penalty):
    X, y, groups = make_dataset()
    model = PenalizedLogitCV(
        penalty, feature_groups=groups, alphas=5, cv=LeaveOneOut(), scoring="roc_auc"
    )
    assert np.isfinite(model.fit(X[:30], y[:30]).cv_results_["mean_score"]).all()


def test_class_with_a_single_row_is_rejected():
    with pytest.raises(InputError, match="has 1 in all.*at least 2 folds"):
        PenalizedLogitCV(cv=10).fit(X, np.arange(len(X)) < 1)


def test_more_folds_than_rows_are_rejected():
    with pytest.raises(InputError, match="8 rows allow 2 to 8 folds"):
        PenalizedLogitCV(cv=10).fit(X[:8], np.arange(8) % 2)
