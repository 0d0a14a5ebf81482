import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from penlogit import analyze, load_model
from penlogit.clinical.external import validate
from penlogit.clinical.model.ranges import compute_supported_range, derive_supported_range
from penlogit.clinical.reporting import prose, tables
from penlogit.errors import InputError


def simulate_patients(row_count, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "sugar": rng.normal(130, 25, row_count).round(),
            "troponin": rng.lognormal(2, 1.2, row_count).round(1),
            "pallor": rng.binomial(1, 0.6, row_count),
            "rash": rng.choice(["no", "yes"], row_count, p=[0.3, 0.7]),
        }
    )
    score = (table.sugar - 130) / 20 + np.log(table.troponin) + 2 * table.pallor - 4.5
    return table.assign(ill=1 * (rng.random(row_count) < expit(score + 2 * (table.rash == "yes"))))


@pytest.fixture(scope="module")
def development():
    return simulate_patients(600, seed=0)


@pytest.fixture(scope="module", params=["Lasso", "Additive"])
def model(request, development, fast_options):
    return analyze(development, "ill", **fast_options | {"methods": request.param}).model


def create_rows(**columns):
    typical = {"sugar": 130, "troponin": 8, "pallor": 1, "rash": "no"}
    return pd.DataFrame(typical | columns)


@pytest.mark.parametrize(
    ("name", "value"),
    [("sugar", 7.2), ("sugar", 0), ("sugar", 999), ("troponin", -9), ("pallor", 99), ("pallor", 2)],
)
def test_row_out_of_range_is_withheld_with_a_reason(name, value, model):
    rows = create_rows(rash=["no", "no"]).astype({name: float}).set_axis(["a", "b"])
    rows.loc["b", name] = value
    result = model.predict_table(rows)
    assert result.probability.isna().tolist() == result.positive.isna().tolist() == [False, True]
    assert result.note["a"] == "" and f"{name} = {value} (supported: " in result.note["b"]
    for predict in (model.predict_proba, model.predict):
        with pytest.warns(UserWarning, match=f"1 of 2 rows have no probability.*{name}"):
            assert np.isnan(predict(rows)[1]).all()
    assert np.isfinite(model.predict_proba(rows, extrapolate=True)).all()


@pytest.mark.parametrize(
    "convert", [lambda t: t.assign(sugar=t.sugar / 18), lambda t: t.assign(pallor=2 - t.pallor)]
)
def test_column_in_other_units_or_codes_is_rejected_by_predict_and_validate(convert, model):
    table = convert(simulate_patients(60, seed=1))
    for run in (model.predict_table, lambda rows, **options: validate(model, rows, **options)):
        with pytest.raises(InputError, match="outside the model's range.*--extrapolate"):
            run(table)
    assert model.predict_table(table[:19]).probability.isna().any()
    assert validate(model, table, extrapolate=True).extrapolated_performance is None


DISTRIBUTIONS = {
    "normal": lambda rng, size: rng.normal(200, 45, size).round(),
    "signed": lambda rng, size: rng.normal(size=size),
    "heavy tails": lambda rng, size: rng.standard_t(6, size),
    "lognormal": lambda rng, size: rng.lognormal(3, 1.5, size).round(1),
    "negative": lambda rng, size: -rng.lognormal(1, 0.8, size).round(1),
    "gamma": lambda rng, size: rng.gamma(2, 2, size).round(1),
    "exponential": lambda rng, size: rng.exponential(5, size).round(1),
    "count": lambda rng, size: rng.poisson(2, size),
    "dispersed count": lambda rng, size: rng.negative_binomial(3, 0.15, size),
    "many zeros": lambda rng, size: rng.exponential(9, size).round() * (rng.random(size) < 0.3),
    "sodium": lambda rng, size: (139 + 3 * rng.standard_t(4, size)).round(),
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_under_one_in_1000_in_distribution_values_is_out_of_range(name):
    rng, out_of_range_rates = np.random.default_rng(0), []
    for _ in range(30):
        training, new = (DISTRIBUTIONS[name](rng, size).astype(float) for size in (200, 5000))
        usual = tuple(float(f"{x:.3g}") for x in np.percentile(training, [1, 99]))
        version_1_range = derive_supported_range(usual, np.median(training))[0]
        ranges = compute_supported_range(training), version_1_range
        out_of_range_rates.append([np.mean((new < low) | (new > high)) for low, high in ranges])
    assert (np.mean(out_of_range_rates, axis=0) < 1 / 1000).all()


def test_value_moderately_above_training_maximum_is_scored(model, development):
    rows = create_rows(troponin=[1.5 * development.troponin.max()], sugar=[260])
    assert model.predict_table(rows).probability[0] > 0.9


@pytest.mark.parametrize(("name", "levels"), [("pallor", [0, 1]), ("rash", ["no", "yes"])])
def test_missing_binary_variable_has_the_average_effect(name, levels, model, development):
    result = model.predict_table(create_rows(**{name: [*levels, None]}))
    absent, present, missing = logit(result.probability)
    share = np.mean(development[name] == levels[1])
    assert present - absent > 1 and missing == pytest.approx(absent + share * (present - absent))
    assert result.note.tolist() == ["", "", f"imputed: {name}"]


def test_row_with_no_known_predictor_is_withheld(model):
    result = model.predict_table(create_rows(rash=["no"]).reindex([0, 1]))
    assert result.probability.isna().tolist() == [False, True]
    assert result.note[1] == "no predictor is known"


def test_unlisted_label_is_scored_as_the_pooled_level(development, fast_options):
    table = development.assign(rash=["faint", "livid", "livid", *development.rash[3:]])
    model = analyze(table, "ill", **fast_options | {"methods": "Ridge"}).model
    result = model.predict_table(create_rows(rash=["livid", "blotchy", "other", "no"]))
    assert result.probability[0] == result.probability[1] == result.probability[2]
    assert result.note.tolist()[1:] == ["scored as other: rash = blotchy", "", ""]
    with pytest.raises(InputError, match="labels that the model does not list"):
        model.predict_table(create_rows(rash=["nein", "ja"] * 10))


def test_prediction_reads_exact_and_blank_labels_as_the_fit_did(development, fast_options):
    table = development.assign(
        rash=development.rash.replace("no", ""),
        dx=np.where(development.pallor, "414.1", np.resize(["414.10", "272.4", "780"], 600)),
        group=np.resize(["CCee", "ccee", "CcEe", "ccEE", "ccee"], 600),
    )
    result = analyze(table, "ill", **fast_options | {"methods": "Ridge"})
    assert [len(x.coefficients) for x in result.model.variables[3:]] == [2, 4, 4]
    np.testing.assert_allclose(result.model.predict_proba(table)[:, 1], result.risk)


def test_model_file_with_duplicate_variable_is_rejected(model, tmp_path):
    content = model.model_dump()
    content["variables"].append(content["variables"][0])
    (tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match="'sugar' is listed more than once"):
        load_model(tmp_path / "model.json")


def test_validation_counts_withheld_rows_and_scores_them_too(model):
    table = simulate_patients(300, seed=1)
    table.loc[:29, "sugar"], table.loc[30:36, "troponin"] = 0, np.nan
    result = validate(model, table)
    event_count = table.ill[:30].sum()
    assert tables.build_withheld_table(result).Withheld.tolist() == [event_count, 30 - event_count]
    assert tables.build_case_mix_table(result).Missing.tolist() == [0, 7, 0, 0]
    assert result.performance.estimate.equals(validate(model, table[30:]).performance.estimate)
    extrapolated = validate(model, table, extrapolate=True).performance
    assert result.extrapolated_performance.equals(extrapolated)
    assert "with them scored, the AUC is" in prose.format_validation_summary(result)


def test_validation_rejects_a_wholly_missing_predictor(model):
    with pytest.raises(InputError, match="no column 'troponin'"):
        validate(model, simulate_patients(100, seed=1).assign(troponin=np.nan))


def test_validation_recognizes_the_development_data(model, development, tmp_path):
    development.sample(frac=1, random_state=0).iloc[:, ::-1].to_csv(tmp_path / "a.csv", index=False)
    result = validate(model, tmp_path / "a.csv")
    assert result.is_development_data and "same data" in prose.format_validation_summary(result)
    same_counts = simulate_patients(600, seed=1).assign(ill=development.ill)
    assert not validate(model, same_counts).is_development_data
