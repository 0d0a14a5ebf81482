"""The metrics, nested cross-validation and bootstrap that the clinical reports use."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn import metrics as sklearn_metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from penlogit.clinical.diagnostics import compute_riley_sizes
from penlogit.evaluation import metrics
from penlogit.evaluation.nested import make_seeded_splits, run_nested_cv
from penlogit.evaluation.stability import compute_selection_frequency, run_bootstrap


@pytest.fixture(scope="module")
def dataset():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = (rng.random(300) < expit(1.5 * X[:, 0] - 1)).astype(int)
    return X, y


def test_metrics_match_scikit_learn_and_statsmodels(dataset):
    X, y = dataset
    risk = expit(X[:, 0].round(1) - 0.3)
    y_pred, log_odds = risk >= 0.4, logit(risk)
    intercept_model = sm.GLM(y, np.ones(300), sm.families.Binomial(), offset=log_odds).fit()
    slope_model = sm.Logit(y, sm.add_constant(log_odds)).fit(disp=0)
    expected = {
        "auc": sklearn_metrics.roc_auc_score(y, risk),
        "accuracy": sklearn_metrics.accuracy_score(y, y_pred),
        "sensitivity": sklearn_metrics.recall_score(y, y_pred),
        "specificity": sklearn_metrics.recall_score(y, y_pred, pos_label=0),
        "ppv": sklearn_metrics.precision_score(y, y_pred),
        "npv": sklearn_metrics.precision_score(y, y_pred, pos_label=0),
        "brier": sklearn_metrics.brier_score_loss(y, risk),
        "deviance": 2 * sklearn_metrics.log_loss(y, risk),
        "calibration_intercept": intercept_model.params[0],
        "calibration_slope": slope_model.params[1],
    }
    assert metrics.compute_metrics(y, risk, y_pred) == pytest.approx(expected)
    assert metrics.compute_metrics(y, risk, y_pred, prevalence=y.mean()) == pytest.approx(expected)


def test_youden_threshold_matches_the_roc_curve(dataset):
    X, y = dataset
    risk = expit(X[:, 0].round(1) - 0.3)
    false_positive_rates, true_positive_rates, thresholds = sklearn_metrics.roc_curve(y, risk)
    expected = risk >= thresholds[np.argmax(true_positive_rates - false_positive_rates)]
    np.testing.assert_array_equal(risk >= metrics.find_youden_threshold(y, risk), expected)


def test_net_benefit_matches_its_definition():
    y, risk = np.array([1, 1, 0, 0]), np.array([0.9, 0.1, 0.3, 0.1])
    curves = metrics.compute_net_benefit(y, {"model": risk})
    assert curves.loc[0.2].tolist() == pytest.approx([(1 - 0.25) / 4, (2 - 0.5) / 4, 0])


def test_riley_criteria_match_the_published_example():
    # The Chagas disease example of Riley et al. (2019), with the values in pmsampsize's manual.
    assert list(compute_riley_sizes(24, 0.174, 0.288).values()) == [623, 662, 221]


def test_nested_cv_auc_matches_cross_val_score_on_the_same_splits(dataset):
    models = {"logit": LogisticRegression(), "fisher": LinearDiscriminantAnalysis()}
    validation = run_nested_cv(models, *dataset, fold_count=5, repeat_count=2)
    fold_aucs = cross_val_score(models["logit"], *dataset, cv=validation.splits, scoring="roc_auc")
    summary = validation.summarize_metrics()
    assert summary.loc[("logit", "auc"), "estimate"] == pytest.approx(fold_aucs.mean())
    corrected_error = fold_aucs.std(ddof=1) * np.sqrt(1 / 10 + 1 / 4)
    assert summary.loc[("logit", "auc"), "se"] == pytest.approx(corrected_error)
    assert (
        validation.compute_differences("logit").loc[("fisher", "auc"), "se"] < corrected_error / 3
    )


def test_derived_method_with_lower_threshold_has_higher_sensitivity_and_equal_auc(dataset):
    validation = run_nested_cv(
        {"logit": LogisticRegression()}, *dataset, fold_count=5, repeat_count=2
    )
    validation.add_derived_method(
        "low_threshold", lambda fits, y: replace(fits["logit"], threshold=0.1)
    )
    differences = validation.compute_differences("logit").loc["low_threshold"]
    assert differences.loc["sensitivity", "low"] > 0
    assert differences.loc["auc", "estimate"] == 0


def test_convergence_is_recorded_for_each_fit(dataset):
    models = {"max_iter_1": LogisticRegression(max_iter=1), "default": LogisticRegression()}
    fits = run_nested_cv(models, *dataset, fold_count=2, repeat_count=1).fits
    assert [fit.converged for fit in fits["max_iter_1"]] == [False, False]
    assert [fit.converged for fit in fits["default"]] == [True, True]


def test_auc_of_one_has_an_interval_of_positive_width(dataset):
    X, y = dataset
    X_separated = X + 20 * y[:, None]
    summary = run_nested_cv(
        {"logit": LogisticRegression()}, X_separated, y, repeat_count=1
    ).summarize_metrics()
    assert summary.loc[("logit", "auc"), "estimate"] == 1
    assert 0.9 < summary.loc[("logit", "auc"), "low"] < 0.99


def test_grouped_splits_are_stratified_and_do_not_divide_groups(dataset):
    groups = np.arange(300) // 3
    y = dataset[1][groups]
    for train, test in make_seeded_splits(y, 10, 0, groups):
        assert not set(groups[train]) & set(groups[test])
        assert abs(y[test].sum() - y.sum() / 10) < 3


def test_grouped_bootstrap_is_stratified_and_samples_whole_groups(dataset):
    groups = np.arange(300) // 3
    y = dataset[1][groups]
    for rows, row_groups in run_bootstrap(
        lambda *arguments: arguments, y, sample_count=3, groups=groups
    ):
        np.testing.assert_array_equal(row_groups, groups[rows])
        assert y[rows].sum() == y.sum()
        row_counts_by_group = np.bincount(rows, minlength=300).reshape(-1, 3)
        assert np.ptp(row_counts_by_group, axis=1).max() == 0


def test_selection_frequency_counts_a_group_once_for_each_fit():
    frequencies = compute_selection_frequency([["a", "b"], ["c"]], {"a": "lead", "b": "lead"})
    assert frequencies.to_dict() == {"lead": 0.5, "c": 0.5}
