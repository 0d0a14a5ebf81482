import numpy as np
import pandas as pd
import pytest
from clinical_tables import load_cohort, load_schema

from penlogit.clinical.diagnostics import detect_target_leakage, find_possible_categories
from penlogit.clinical.schema.inspection import inspect_table
from penlogit.errors import InputError

ROW_COUNT = 160
DAYS = pd.date_range("2020-01-01", periods=ROW_COUNT)


def sample_cells(*cells):
    return lambda rng: rng.permutation(np.resize(np.array(cells, object), ROW_COUNT))


def sample_integers(low, high):
    return lambda rng: rng.integers(low, high, ROW_COUNT)


def sample_normal(mean, deviation, decimals=0):
    return lambda rng: rng.normal(mean, deviation, ROW_COUNT).round(decimals)


def sample_lognormal(median, sigma, decimals=0):
    return lambda rng: rng.lognormal(np.log(median), sigma, ROW_COUNT).round(decimals)


def sample_formatted(template, low, high):
    return lambda rng: [template.format(x) for x in rng.integers(low, high, ROW_COUNT)]


ROLE_CASES = [
    ("n", lambda rng: rng.permutation(ROW_COUNT), "identifier"),
    ("PatientID", sample_integers(1e6, 1e7), "identifier"),
    ("chart", sample_integers(4e6, 5e6), "identifier"),
    ("ref", sample_integers(1e5, 1e6), "identifier"),
    ("ref", sample_integers(1e4, 1e5), "identifier"),
    ("ref", sample_normal(450_000, 50_000), "unresolved"),
    ("Lab Nr", lambda rng: rng.choice(9000, ROW_COUNT, replace=False), "identifier"),
    ("contact", sample_formatted("07{}", 1e8, 1e9), "identifier"),
    ("contact", sample_formatted("+44 7700 {}", 1e5, 1e6), "identifier"),
    ("contact", sample_formatted("555-{}", 1e6, 1e7), "identifier"),
    ("tube", lambda rng: [f"AB-{x}" for x in range(ROW_COUNT)], "identifier"),
    ("Surname", sample_cells("Ames", "Bell", "Cole"), "identifier"),
    ("seen", lambda rng: DAYS.strftime("%d.%m.%Y"), "date"),
    ("seen", lambda rng: DAYS, "date"),
    ("seen", lambda rng: DAYS.strftime("%d%b%Y"), "date"),
    ("seen", sample_integers(43_000, 45_000), "date"),
    ("seen", lambda rng: rng.uniform(43_000, 45_000, ROW_COUNT), "date"),
    ("seen", lambda rng: rng.choice(DAYS.strftime("%Y%m%d"), ROW_COUNT), "date"),
    ("BirthDate", sample_integers(10_000, 30_000), "date"),
    ("clinic day", sample_cells("2020-01-01", "2020-02-01"), "date"),
    ("story", lambda rng: [f"seen {'x' * x} twice" for x in range(ROW_COUNT)], "free text"),
    ("story", lambda rng: ["rang her son", "lives abroad"] + [""] * 158, "free text"),
    ("Remarks", sample_cells("see the letter", "see the scan"), "free text"),
    ("labs_complete", sample_cells(0, 1, 2), "bookkeeping"),
    ("Complete?", sample_cells("Complete", "Incomplete"), "bookkeeping"),
    ("form", sample_cells("Complete", "Unverified"), "bookkeeping"),
    ("redcap_data_access_group", sample_cells("north", "south"), "bookkeeping"),
    *[
        (name, sample_integers(1, 900), "follow-up time")
        for name in ["time", "futime", "OS_months", "Follow-up (days)", "days_to_death", "fu_time"]
    ],
    ("site", sample_cells("A"), "constant"),
    ("unused", sample_cells(""), "constant"),
    ("pt", sample_integers(10, 31), "measurement"),
    ("Thrombin time", sample_normal(17, 2, 1), "measurement"),
    ("followup_sbp", sample_normal(130, 15), "measurement"),
    ("exhaled NO", sample_lognormal(25, 0.5), "measurement"),
    ("uric acid", sample_normal(330, 600), "measurement"),
    ("copy number", sample_lognormal(50_000, 1.5), "measurement"),
    ("thrombo", sample_normal(250_000, 50_000), "measurement"),
    ("thrombo", lambda rng: 1000 * rng.integers(150, 450, ROW_COUNT), "measurement"),
    ("RBC", sample_normal(4_700_000, 400_000), "measurement"),
    ("bnp", sample_lognormal(900, 1.5), "measurement"),
    ("bw", sample_normal(3400, 500), "measurement"),
    ("salary", sample_integers(20_000, 90_000), "measurement"),
    ("stature", lambda rng: (2.54 * rng.integers(60, 76, ROW_COUNT)).round(2), "measurement"),
    ("bp", sample_formatted("{:03}", 60, 190), "measurement"),
    ("resection_complete", sample_cells(0, 1), "measurement"),
    ("resection", sample_cells("Complete", "Incomplete"), "category"),
    ("drug name", sample_cells("aspirin", "warfarin"), "category"),
    ("ward_id", sample_cells(1, 2, 3, 4), "category"),
    ("dx", sample_cells("I10", "E11.9", "J44.1", "N18.3"), "category"),
    ("procedure code", sample_cells(99213, 93000, 71020), "category"),
    ("lymph", sample_cells("0-2", "3-5", "6-8"), "category"),
]


@pytest.mark.parametrize(("name", "sampler", "role"), ROLE_CASES)
def test_column_role_is_inferred_from_name_and_values(name, sampler, role, patients, tmp_path):
    for seed in range(3):
        table = patients().assign(**{name: sampler(np.random.default_rng(seed))})
        table.to_csv(tmp_path / "table.csv", index=False)
        for source in (table, tmp_path / "table.csv"):
            schema = load_schema(source)
            assert schema[name].role == role, schema[name].reason
            assert schema[name].reason and schema["age"].role == "measurement"


def test_row_names_and_a_named_index_are_not_predictors(patients, tmp_path):
    table = patients().sample(frac=0.5, random_state=0).rename(lambda index: 7 * index)
    table.to_csv(tmp_path / "table.csv")
    assert load_schema(tmp_path / "table.csv")["V1"].role == "identifier"
    assert load_schema(table.rename_axis("k"))["k"].role == "identifier"


def test_options_restore_an_excluded_column(patients):
    table = patients().assign(n=np.arange(160), labs_complete=np.resize([0, 1, 2], 160))
    schema = load_schema(table, numeric="n", categorical="labs_complete")
    assert (schema["n"].role, schema["labs_complete"].role) == ("measurement", "category")


@pytest.mark.parametrize(
    ("label", "levels"), [("Yes", ["no", "Yes"]), (1, ["0", "1"]), ("CKD", ["blank", "CKD"])]
)
def test_one_label_or_blank_is_a_predictor(label, levels, patients):
    is_marked = np.arange(160) % 3 == 0
    column = load_schema(patients().assign(box=pd.Series(label, range(160)).where(is_marked)))[
        "box"
    ]
    assert column.levels == levels and column.values.tolist() == is_marked.tolist()


@pytest.mark.parametrize(
    ("labels", "level_count"),
    [
        (["CCDee", "ccDEE", "CcDEe"], 3),
        (["cDE", "CDe", "cde"], 3),
        (["Kk", "kk"], 2),
        (["D", "d"], 2),
        (["Male", "male", "MALE", "Female"], 2),
        (["M", "m", "F", "f"], 2),
        (["pT1", "pt1", "pT2"], 2),
        (["Yes", "yes", "NO", "no"], 2),
    ],
)
def test_case_distinguishes_labels_only_where_systematic(labels, level_count, patients):
    assert len(load_schema(patients().assign(x=np.resize(labels, 160)))["x"].levels) == level_count


@pytest.mark.parametrize(
    "codes",
    [
        ["414.1", "414.10", "585.6", "272.4", "780"],
        ["042", "414.01", "585.6", "272.4"],
        ["V58.61", "414.01", "E849.0", "272.4"],
    ],
)
def test_diagnosis_codes_are_categories_as_typed(codes, patients):
    assert sorted(load_schema(patients().assign(dx=np.resize(codes, 160)))["dx"].levels) == sorted(
        codes
    )


@pytest.mark.parametrize("date", [pd.Timestamp("2021-04-06"), "06-Apr", "Oct-14"])
def test_ranges_turned_into_dates_are_rejected(date, patients):
    table = patients().assign(size=np.resize(np.array(["0-3", date, "20-24"], object), 160))
    with pytest.raises(InputError, match="'size', row 2.*turned ranges.*--drop"):
        load_cohort(table)
    assert len(load_cohort(table, drop="size").variables) == 4


def test_n_is_the_reference_of_y_and_n(patients):
    assert load_schema(patients().assign(x=np.resize([*"YYN"], 160)))["x"].levels == ["N", "Y"]


def test_rare_labels_are_pooled_by_patient_count(patients):
    table = pd.concat([patients().assign(subject=range(160))] * 3, ignore_index=True)
    table.loc[table.subject < 4, "smoking"] = "pipe"
    table.loc[table.subject.between(4, 8), "smoking"] = "cigar"
    column = load_schema(table)["smoking"]
    assert column.levels == ["never", "cigar", "current", "former", "other"]
    assert np.sum(column.values == 4) == 12


@pytest.mark.parametrize(
    ("sampler", "codes"),
    [
        (sample_normal(120, 25), [0]),
        (sample_lognormal(120, 0.7), [0]),
        (sample_lognormal(3, 1, 1), [-9]),
        (sample_integers(20, 85), [888, 999]),
        (sample_normal(0, 1, 2), [-99, 99]),
        (sample_integers(0, 2), [9]),
        (sample_integers(1, 6), [-1, 99]),
        (sample_normal(50, 5, 1), [500]),
    ],
)
def test_repeated_detached_values_are_special(sampler, codes, patients):
    values = sampler(np.random.default_rng(0))
    values[:24] = np.resize(codes, 24)
    column = load_schema(patients().assign(x=values))["x"]
    assert column.special_values == codes and column.values.tolist() == values.tolist()


@pytest.mark.parametrize(
    "sampler",
    [
        sample_integers(-2, 3),
        sample_integers(0, 10),
        sample_integers(60, 101),
        sample_normal(0, 9),
        sample_lognormal(20, 1.5, 1),
        sample_cells(10, 20, 40, 80),
        lambda rng: rng.poisson(1.5, ROW_COUNT),
        lambda rng: rng.exponential(5, ROW_COUNT).round(1),
    ],
)
def test_ordinary_measurements_keep_every_value(sampler, patients):
    for seed in range(20):
        values = sampler(np.random.default_rng(seed))
        column = load_schema(patients().assign(x=values))["x"]
        assert column.special_values == [] and column.values.tolist() == values.tolist()


def test_extreme_value_of_skewed_measurement_is_reported_but_kept(patients):
    values = sample_lognormal(80, 0.45)(np.random.default_rng(0))
    values[3] = 1000
    column = load_schema(patients().assign(x=values))["x"]
    assert column.outliers == [(4, 1000, False)] and column.values[3] == 1000


def test_numeric_option_keeps_an_implausible_cell(patients):
    table = patients()
    table.loc[0, "age"] = 1950
    assert np.isnan(load_schema(table)["age"].values[0])
    assert load_schema(table, numeric="age")["age"].values[0] == 1950


def test_possible_categories_are_reported_until_declared(patients):
    table = patients().assign(thal=np.resize([3.0, 6.0, 7.0], 160))
    table.loc[0, "age"], table.loc[1, "crp"] = 999, -9
    assert find_possible_categories(load_cohort(table)) == ["thal"]
    cohort = load_cohort(table, missing=["age=999", -9], reference={"thal": 6})
    assert find_possible_categories(cohort) == []
    assert cohort.variables[-1].levels == ["6", "3", "7"]
    assert np.isnan(cohort.values).sum() == 2


@pytest.mark.parametrize(
    "labels", [("no", "Yes"), ("FALSE", "TRUE"), ("0.0", "1.0"), ("N", "Y"), ("F", "T")]
)
def test_boolean_outcome_labels_need_no_positive_option(labels, patients):
    table = patients()
    assert (load_cohort(table.assign(ill=np.take(labels, table.ill))).y == table.ill).all()


@pytest.mark.parametrize("labels", [("notckd", "ckd"), (1, 2), (-1, 1)])
def test_other_outcome_labels_require_positive_option(labels, patients):
    table = patients().assign(ill=lambda t: np.take(labels, t.ill))
    with pytest.raises(InputError, match="--positive"):
        load_cohort(table)
    assert (load_cohort(table, positive=labels[1]).y == patients().ill).all()


def test_every_outcome_label_must_be_assigned_to_a_class(patients):
    table = patients().assign(ill=lambda t: t.ill * np.resize([1, 2, 3], 160))
    assert (load_cohort(table, positive="1,2,3").y == patients().ill).all()
    with pytest.raises(InputError, match="'0', '3' under --positive or --negative"):
        load_cohort(table, positive=[1, 2])
    assert (load_cohort(table, positive=1, negative="0,2,3").y == (table.ill == 1)).all()


def test_rows_with_missing_outcome_are_dropped_and_counted(patients, tmp_path):
    table = patients().astype(object)
    table.loc[:2, "ill"] = None
    table.to_csv(tmp_path / "table.csv", index=False)
    schema = inspect_table(tmp_path / "table.csv", "ill")
    assert schema.row_numbers[0] == 5 and len(schema.y) == 157
    assert "3 of 160 rows" in schema.notes[0]


def test_target_leakage_is_detected(patients):
    table = patients()
    leaks = {
        "dose": table.ill * table.age,
        "ward": np.take(["home", "cardiac"], table.ill),
        "stage": table.crp.where(table.ill == 1),
    }
    assert detect_target_leakage(load_cohort(table.assign(**leaks))) == list(leaks)
