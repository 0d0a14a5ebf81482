import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from penlogit import AdditiveLogitCV, analyze, load_model
from penlogit.clinical import fitting
from penlogit.clinical.additive import ShareableAdditiveLogitCV
from penlogit.clinical.external import validate
from penlogit.clinical.fitting import METHODS, Procedure, recommend_method
from penlogit.clinical.preprocessing import Preprocessor
from penlogit.clinical.reporting import prose, tables
from penlogit.errors import InputError
from penlogit.evaluation.auc import compute_auc
from penlogit.report.markdown import render_markdown


@pytest.fixture(scope="module")
def with_missing(patients):
    table = patients(500)
    table.loc[20:50, "age"] = 999
    return table.assign(crp=table.crp.mask(table.index < 9), smoking=table.smoking[:-9])


@pytest.fixture(scope="module")
def analysis(with_missing, fast_options):
    return analyze(with_missing, "ill", **fast_options)


@pytest.mark.parametrize("method", METHODS)
def test_saved_model_reproduces_fitted_probabilities(method, with_missing, fast_options, tmp_path):
    result = analyze(with_missing, "ill", **fast_options | {"methods": method, "keep": "noise"})
    assert set(result.selected) == {"age", "crp", "smoking", "noise"}
    result.model.save(tmp_path / "model.json")
    shuffled = with_missing.drop(columns="ill").assign(extra="x").iloc[:, ::-1]
    risk = load_model(tmp_path / "model.json").predict_proba(shuffled)[:, 1]
    np.testing.assert_allclose(risk, result.risk, rtol=0, atol=1e-12)


def test_prediction_rejects_absent_column_and_unseen_category(analysis, with_missing):
    with pytest.raises(InputError, match="no column 'age'"):
        analysis.model.predict_proba(with_missing.drop(columns="age"))
    unseen_label = with_missing.replace("former", "pipe")
    with pytest.raises(InputError, match=r"column 'smoking', row \d+: 'pipe' is a category"):
        analysis.model.predict_proba(unseen_label)
    declared = analysis.model.predict_proba(unseen_label, missing=["pipe"])
    assert (declared == analysis.model.predict_proba(with_missing.replace("former", None))).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "format version 3"),
        ({"format": "other"}, "not a penlogit model"),
        ({"intercept": float("nan")}, "damaged at 'intercept'"),
        ({"variables": [{"kind": "number", "name": "age"}]}, "damaged at 'variables.0"),
    ],
)
def test_invalid_model_file_is_rejected(change, message, analysis, tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(analysis.model.model_dump() | change))
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "model.json")


def test_outer_fold_fit_is_independent_of_test_rows(analysis):
    train, test = analysis.validation.splits[0]
    cohort, rng = analysis.cohort, np.random.default_rng(0)
    values, y = cohort.values.copy(), cohort.y.copy()
    values[test, :2] += rng.normal(100, 50, (len(test), 2))
    values[test, 2], y[test] = 1, 1 - y[test]
    corrupted = type(cohort)(**vars(cohort) | {"values": values, "y": y})
    before, after = (
        Procedure(each, ["Lasso", "GB-L"], analysis.options).fit_outer_fold(train, test)[
            "Recommended"
        ]
        for each in (cohort, corrupted)
    )
    assert (before.train_risk == after.train_risk).all() and before.threshold == after.threshold


def test_recommendation_is_smallest_model_within_one_standard_error():
    scores = {
        "size": [9, 4, 4, 2],
        "excess_deviance": [0, 0.02, 0.01, 0.05],
        "se": [0, 0.03, 0.03, 0.04],
    }
    table = pd.DataFrame(scores, list("abcd")).assign(deviance=lambda t: 1 + t.excess_deviance)
    assert recommend_method(table) == "c"


def test_inner_folds_keep_patients_and_bootstrap_copies_together(
    patients, fast_options, monkeypatch
):
    tune, training_sizes = Procedure._tune_estimator, []

    def record_splits(self, model, X, y, splits, preprocessor):
        for train, test in splits:
            assert not set(map(tuple, X[train])) & set(map(tuple, X[test]))
        training_sizes.append(len(y))
        return tune(self, model, X, y, splits, preprocessor)

    monkeypatch.setattr(fitting.Procedure, "_tune_estimator", record_splits)
    analyze(patients(), "ill", **fast_options)
    duplicated = pd.concat([patients().assign(id=range(160))] * 2)
    result = analyze(duplicated, "ill", patient="id", **fast_options)
    assert len(training_sizes) == 12
    assert all(not set(a % 160) & set(b % 160) for a, b in result.validation.splits)
    inferred = analyze(duplicated, "ill", **fast_options)
    assert len(training_sizes) == 18 and inferred.model == result.model


def test_training_rows_are_encoded_once_per_fit(analysis, monkeypatch):
    encode, row_counts = Preprocessor.encode_values, []

    def record_row_count(self, values):
        row_counts.append(len(values))
        return encode(self, values)

    monkeypatch.setattr(Preprocessor, "encode_values", record_row_count)
    Procedure(analysis.cohort, ["Fisher"], analysis.options).fit(np.arange(200), None)
    assert row_counts == [200]


def test_shareable_additive_model_rounds_knots_and_ignores_missingness():
    rng = np.random.default_rng(0)
    x = rng.normal(50, 10, 400)
    y = rng.random(400) < expit((x - 50) / 5)
    x[:60], y[:60] = np.nan, True
    standard, shareable = (
        estimator_class(cv=3).fit(x[:, None], y).curves_[0]
        for estimator_class in (AdditiveLogitCV, ShareableAdditiveLogitCV)
    )
    # The base class has neither property, so this fails if `fit` does not call the override.
    assert standard.knots != tuple(np.round(standard.knots, 1)) and standard.missing > 1
    assert shareable.knots == tuple(np.round(shareable.knots, 1))
    assert shareable.missing == pytest.approx(0, abs=1e-9)


def test_default_threshold_keeps_sensitivity_for_rare_outcome(fast_options):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"marker": rng.normal(size=1500)})
    table["ill"] = rng.random(1500) < expit(1.5 * table.marker - 4)
    tuned = analyze(table, "ill", **fast_options)
    fixed = analyze(table, "ill", threshold=0.5, **fast_options)
    sensitivity = ("Recommended", "sensitivity"), "estimate"
    assert tuned.performance.loc[sensitivity] > 0.6 > 0.2 > fixed.performance.loc[sensitivity]
    assert tuned.model.threshold < 0.15 and fixed.model.threshold == 0.5


def test_odds_ratios_are_in_the_users_units_and_labels(patients, fast_options):
    result = analyze(patients(4000), "ill", reference={"smoking": "former"}, **fast_options)
    ratios = np.log(tables.build_odds_ratio_table(result)["Shrunken odds ratio"])
    assert ratios["age", "each 10 more"] == pytest.approx(0.6, abs=0.08)
    assert ratios["smoking", "current, against former (reference)"] == pytest.approx(2, abs=0.25)


def test_degenerate_tables_give_model_or_input_error(patients, fast_options):
    table, all_methods = patients(), fast_options | {"methods": []}
    result = analyze(table, "ill", keep="age,crp,smoking,noise", **all_methods)
    assert list(result.scores.index) == ["Fisher", "Firth"]
    with pytest.raises(InputError, match="Fisher's discriminant is undefined"):
        analyze(table[["ill"]].assign(copy=table.ill), "ill", **all_methods | {"methods": "Fisher"})
    with pytest.raises(InputError, match="at least 10"):
        analyze(table[:15], "ill")


def test_group_mcp_selects_whole_user_defined_group(patients, fast_options):
    options = fast_options | {"methods": "gMCP-L", "groups": {"age": "g", "noise": "g"}}
    result = analyze(patients(), "ill", **options)
    assert {"age", "noise"} <= set(result.selected)
    assert tables.build_stability_table(result, by_group=True).loc["g", "Chosen"] == 1


def test_shuffled_outcome_on_wide_data_scores_at_chance_level(fast_options):
    aucs, has_warning = [], []
    for seed in range(16):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(50, 200))).add_prefix("gene")
        table["ill"] = rng.permutation(table.gene0.to_numpy() > 0)
        result = analyze(
            table, "ill", **fast_options | {"methods": "Fisher,Lasso,GB-L", "seed": seed}
        )
        aucs.append(result.performance.loc[("Recommended", "auc"), "estimate"])
        has_warning.append("No better than chance" in prose.format_summary(result))
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.05)
    assert np.mean(has_warning) > 0.85


def test_auc_interval_covers_population_value(patients, fast_options):
    population = patients(20_000, seed=1000)
    covered, widths = [], []
    for seed in range(60):
        result = analyze(patients(150, seed), "ill", **fast_options | {"folds": 5, "repeats": 2})
        risk = result.model.predict_proba(population, extrapolate=True)[:, 1]
        population_auc = compute_auc(population.ill.to_numpy(), risk)
        low, high = result.performance.loc[("Recommended", "auc"), ["low", "high"]]
        covered.append(low <= population_auc <= high)
        widths.append(high - low)
    assert np.mean(covered) >= 0.88
    # An AUC of 0.83 from 150 patients has a standard error of 0.033: an exact interval spans 0.13.
    assert np.mean(widths) < 0.2


def test_validation_detects_prevalence_shift_and_unit_change(analysis, patients):
    table = patients(1500, seed=1)
    baseline = validate(analysis.model, table).performance
    risk = analysis.model.predict_proba(table)[:, 1]
    assert baseline.loc["auc", "estimate"] == compute_auc(table.ill.to_numpy(), risk)
    low_prevalence = table[(table.ill == 0) | (table.index % 5 == 0)]
    assert "too high on average" in prose.format_validation_summary(
        validate(analysis.model, low_prevalence)
    )
    assert "check the units" in validate(analysis.model, table.assign(crp=table.crp * 10)).notes[0]
    renamed = table.assign(state=np.take(["well", "sick"], table.ill))
    with pytest.raises(InputError, match="--positive"):
        validate(analysis.model, renamed, "state")
    assert validate(analysis.model, renamed, "state", positive="sick").performance.equals(baseline)


@pytest.mark.parametrize("error_count", [0, 1, 2])
def test_fisher_is_skipped_when_the_only_predictor_is_nearly_perfect(
    error_count, patients, fast_options
):
    table = patients()[["ill"]].assign(assay=lambda t: t.ill ^ (t.index < error_count))
    result = analyze(table, "ill", **fast_options | {"methods": [], "folds": 10})
    assert result.performance.loc[("Recommended", "auc"), "estimate"] > 0.95
    assert ("Fisher" in result.skipped) != ("Fisher" in result.scores.index)
    if error_count < 2:
        assert "**Fisher** was not run: in some fold" in prose.format_methods(result)


@pytest.mark.parametrize("codes", [[0], [-9], [888, 999]])
@pytest.mark.parametrize("method", ["Lasso", "GB-L", "Additive"])
def test_undeclared_missing_code_fits_as_well_as_declared(codes, method, fast_options):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"urate": rng.normal(330, 60, 500).round(), "pulse": rng.normal(70, 9, 500)}
    )
    table["gout"] = rng.random(500) < expit((table.urate - 330) / 35)
    table.loc[:99, "urate"] = np.resize(codes, 100)
    options = fast_options | {"methods": method}
    undeclared = analyze(table, "gout", **options)
    declared = analyze(table, "gout", missing={"urate": codes}, **options)
    aucs = [x.performance.loc[("Recommended", "auc"), "estimate"] for x in (undeclared, declared)]
    assert aucs[0] == pytest.approx(aucs[1], abs=0.01) and aucs[0] > 0.75
    summary = render_markdown(prose.format_summary(undeclared))
    assert all(f"urate={code}" in summary for code in codes)


def test_true_zero_keeps_its_own_effect(fast_options):
    rng = np.random.default_rng(0)
    width = np.where(rng.random(1500) < 0.5, 0, rng.normal(40, 6, 1500).round())
    table = pd.DataFrame({"wave": width, "infarct": rng.random(1500) < np.where(width, 0.7, 0.1)})
    model = analyze(table, "infarct", **fast_options).model
    risks = model.predict_table(pd.DataFrame({"wave": [0, 40]}))
    assert risks.probability.tolist() == pytest.approx([0.1, 0.7], abs=0.04)
    assert risks.note.tolist() == ["", ""]


def test_implausible_cell_is_reported_and_does_not_bias_coefficient(patients, fast_options):
    table = patients(400)
    clean = analyze(table, "ill", **fast_options)
    table.loc[6, "age"] = 1958
    result = analyze(table, "ill", **fast_options)
    assert "&#x27;age&#x27;, row 7 (1958)" in render_markdown(prose.format_summary(result))
    assert result.model.variables[0].coefficient == pytest.approx(
        clean.model.variables[0].coefficient, rel=0.1
    )


def test_follow_up_time_is_excluded_and_the_summary_names_the_option(patients, fast_options):
    table = patients().assign(SurvivalMonths=lambda t: 60 - 40 * t.ill + t.index % 19)
    result = analyze(table, "ill", **fast_options)
    assert "SurvivalMonths" not in result.selected
    summary = render_markdown(prose.format_summary(result))
    assert re.search("follow-up time.*SurvivalMonths.*--numeric", summary)
    restored = analyze(table, "ill", numeric="SurvivalMonths", **fast_options)
    assert "SurvivalMonths" in restored.selected
