"""`AdditiveLogitCV`, through its public interface."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import check_estimator

from penlogit import AdditiveLogitCV, PenalizedLogitCV
from penlogit.datasets.scenarios import paper_scenario
from penlogit.errors import InputError
from penlogit.plots.effects import plot_contributions

INFORMATIVE_FEATURES = ["quadratic", "step", "binary", "dose", "with_missing"]


def make_dataset(row_count, seed):
    """Simulate 5 informative features, named for their effects, and 15 noise features."""
    rng = np.random.default_rng(seed)
    columns = [*INFORMATIVE_FEATURES, *"abcdefghijklmno"]
    X = pd.DataFrame(rng.standard_normal((row_count, 20)), columns=columns)
    X["binary"] = X.binary > 1.7
    is_missing = rng.random(row_count) < 0.2
    eta = X.quadratic**2 + 2.5 * (X.step > 0.7) + 4 * X.binary - X.dose + 2 * is_missing - 2.3
    X["quadratic"] = 70 + 12 * X.quadratic
    X["dose"] = np.exp(X.dose)
    X["with_missing"] = X.with_missing.mask(is_missing)
    X.loc[rng.random(row_count) < 0.02, "quadratic"] = 9999
    return X, (rng.random(row_count) < expit(eta)).astype(int)


X, y = make_dataset(700, 0)


@pytest.fixture(scope="module")
def model():
    return AdditiveLogitCV().fit(X, y)


def test_passes_scikit_learn_estimator_checks():
    results = check_estimator(AdditiveLogitCV(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


def test_selects_informative_features_and_matches_boosting_auc(model):
    X_test, y_test = make_dataset(5000, 1)
    boosting = HistGradientBoostingClassifier(max_depth=2, random_state=0).fit(X, y)
    additive_auc = roc_auc_score(y_test, model.decision_function(X_test))
    boosting_auc = roc_auc_score(y_test, boosting.decision_function(X_test))
    assert additive_auc >= boosting_auc - 0.005
    assert set(INFORMATIVE_FEATURES) <= set(model.selected_features_)
    assert len(model.selected_features_) <= len(INFORMATIVE_FEATURES) + 3


def test_curves_recover_true_shapes_in_original_units(model):
    low, middle, high = model.curves_["quadratic"]([46, 70, 94])
    assert min(low, high) > middle + 1.5
    far_below, below, above = model.curves_["step"]([-2, 0, 1.5])
    assert above - below > 1.5 > 3 * abs(below - far_below)
    missing, observed = model.curves_["with_missing"]([np.nan, 0])
    assert missing > observed + 1


@pytest.mark.parametrize("scenario_number", [1, 2, 3])
def test_accuracy_is_close_to_linear_model_on_linear_data(scenario_number):
    scenario = paper_scenario(scenario_number)
    X_test = scenario.draw(5000, 99).X
    true_risk = expit(scenario.compute_log_odds(X_test))
    accuracy_losses = []
    for replicate in range(4):
        train = scenario.draw(500, replicate)
        linear = PenalizedLogitCV(penalty="group_bridge", feature_groups=train.groups)
        linear_pred = linear.fit(train.X, train.y).predict(X_test)
        additive_pred = AdditiveLogitCV().fit(train.X, train.y).predict(X_test)
        accuracy_losses.append(np.mean((linear_pred - additive_pred) * (2 * true_risk - 1)))
    assert np.mean(accuracy_losses) < 0.015


def test_contributions_and_intercept_sum_to_log_odds(model):
    contributions = model.contributions(X[::-1])
    assert list(contributions.columns) == list(model.selected_features_)
    assert contributions.index.equals(X.index[::-1])
    np.testing.assert_allclose(contributions.mean(), 0, atol=1e-9)
    risk = expit(model.intercept_[0] + contributions.sum(axis=1))
    np.testing.assert_allclose(risk, model.predict_proba(X[::-1])[:, 1])
    assert risk.mean() == pytest.approx(y.mean(), abs=1e-3)


def test_prediction_is_constant_beyond_training_range(model):
    for boundary, extreme_value in [(X.max(), 1e300), (X.min(), -1e300)]:
        rows = pd.DataFrame([boundary.astype(float), pd.Series(extreme_value, X.columns)])
        assert np.ptp(model.decision_function(rows)) == 0


def test_fit_is_invariant_to_feature_units_and_class_labels(model):
    X_rescaled = X.assign(quadratic=X.quadratic + 1e9, step=X.step * 1e-8, dose=X.dose * 1e8)
    rescaled_model = AdditiveLogitCV().fit(X_rescaled, np.where(y, "sick", "healthy"))
    np.testing.assert_allclose(
        rescaled_model.predict_proba(X_rescaled), model.predict_proba(X), atol=1e-3
    )
    assert "sick" in rescaled_model.summary().to_string()


def test_unpenalized_feature_is_selected_with_only_a_linear_term():
    by_name = AdditiveLogitCV(penalty_factor={"a": 0}).fit(X, y)
    assert len(by_name.curves_["a"].knots) == 2
    by_index = AdditiveLogitCV(penalty_factor=X.columns != "a").fit(X.to_numpy(float), y)
    assert list(X.columns[by_index.selected_features_]) == list(by_name.selected_features_)


def test_unpenalized_feature_is_exempt_from_minimum_support():
    X_with_rare = X.assign(rare=np.isin(X.index, [y.idxmin(), y.idxmax()]))
    assert "rare" in AdditiveLogitCV(penalty_factor={"rare": 0}).fit(X_with_rare, y).curves_


def test_grouped_columns_need_not_be_adjacent():
    labels = ["pair" if name in ("binary", "o") else name for name in X]
    by_label = AdditiveLogitCV(feature_groups=labels).fit(X, y)
    X_reversed = X.iloc[:, ::-1]
    by_mapping = AdditiveLogitCV(feature_groups={"pair": ["binary", "o"]}).fit(X_reversed, y)
    np.testing.assert_allclose(
        by_mapping.predict_proba(X_reversed), by_label.predict_proba(X), atol=0.01
    )


def test_groups_prevent_leakage_between_duplicated_rows():
    rng = np.random.default_rng(0)
    groups = np.arange(80).repeat(5)
    X_noise, y_noise = rng.standard_normal((80, 20))[groups], rng.integers(2, size=80)[groups]
    ungrouped = AdditiveLogitCV().fit(X_noise, y_noise)
    grouped = AdditiveLogitCV().fit(X_noise, y_noise, groups=groups)
    assert roc_auc_score(y_noise, ungrouped.held_out_decision_) > 0.9
    assert roc_auc_score(y_noise, grouped.held_out_decision_) < 0.7


def test_offset_replaces_its_feature_and_is_required_to_predict():
    offset = 2.5 * (X.step > 0.7)
    model = AdditiveLogitCV(cv=list(KFold(5).split(X))).fit(X, y, offset=offset)
    assert np.ptp(model.contributions(X).get("step", 0)) < 1
    shift = model.decision_function(X, offset=offset) - model.decision_function(X, offset=0 * y)
    np.testing.assert_allclose(shift, offset, atol=1e-12)
    with pytest.raises(InputError, match="offset"):
        model.predict(X)


def test_constant_features_give_the_null_model():
    X_constant = pd.DataFrame({"constant": 1.0, "all_missing": np.nan}, X.index)
    model = AdditiveLogitCV().fit(X_constant, y)
    assert len(model.selected_features_) == len(model.summary()) == 0
    np.testing.assert_allclose(model.predict_proba(X_constant)[:, 1], y.mean(), atol=1e-6)
    plt.close(model.plot_effects(X_constant)[0].figure)


def test_build_terms_override_determines_the_fitted_terms():
    class LinearTermsOnly(AdditiveLogitCV):
        def build_terms(self, terms):
            return [terms[terms.interior_knot_count == 0]]

    curves = LinearTermsOnly().fit(X, y).curves_.values()
    assert {(len(curve.knots), curve.missing) for curve in curves} == {(2, 0)}


@pytest.mark.parametrize(
    ("parameters", "X_train", "y_train", "message"),
    [
        ({}, X.assign(dose=np.inf), y, "dose"),
        ({}, X.assign(dose="high"), y, "dose"),
        ({}, X, 0 * y, "class"),
        ({}, X, np.arange(len(y)) % 3, "binary"),
        ({"quantiles": [10, 50, 90]}, X, y, "quantiles"),
        ({"bend_cost": -1}, X, y, "bend_cost.*got -1"),
        ({"gamma": 2}, X, y, "gamma"),
        ({"gamma": None}, X, y, "gamma"),
        ({"feature_groups": [0, 1]}, X, y, "feature_groups"),
        ({"penalty_factor": {"absent": 0}}, X, y, "absent"),
    ],
)
def test_error_message_names_the_invalid_input(parameters, X_train, y_train, message):
    with pytest.raises(InputError, match=message):
        AdditiveLogitCV(**parameters).fit(X_train, y_train)


def test_pickle_round_trip_preserves_curves(model):
    assert pickle.loads(pickle.dumps(model)).curves_ == model.curves_


def test_plots_show_the_fitted_values(model):
    axes = {ax.get_xlabel(): ax for ax in model.plot_effects(X, units={"quadratic": "ms"})}
    assert len(axes) == len(model.selected_features_)
    values, odds_ratios = axes["quadratic (ms)"].lines[0].get_data()
    np.testing.assert_allclose(np.log(odds_ratios), model.curves_["quadratic"](values))
    assert values.max() < 200
    for ax in axes.values():
        odds_ratios, (bottom, top) = ax.lines[0].get_ydata(), ax.get_ylim()
        assert bottom < odds_ratios.min() and odds_ratios.max() < top
    assert "missing" in axes["with_missing"].get_title("right")

    contributions = model.contributions(X).iloc[0]
    bar_widths = [bar.get_width() for bar in plot_contributions(contributions).patches]
    np.testing.assert_allclose(bar_widths, contributions.sort_values())
    plt.close("all")
