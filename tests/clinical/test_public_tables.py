"""Schema inference on public clinical tables. Each test skips if its file is absent."""

import numpy as np
import pytest
from clinical_tables import load_cohort

from penlogit.clinical.schema.inspection import inspect_table
from penlogit.errors import InputError

HEART = {"target": "V14", "positive": "1,2,3,4", "header": False}
HEPATITIS = "1=Hepatitis,2=Fibrosis,3=Cirrhosis"
PANEL = "cleveland coronary cytology hcv heart_failure hepatitis infarction liver mammographic"
# Each file's options, its columns that vary but are not predictors, and its cells that are errors.
TABLES = {
    "SAheart.csv": ({"target": "chd"}, {}, {}),
    "alon_colon.csv": ({"target": "class", "positive": "t"}, {}, {}),
    "arrhythmia.data": ({"header": False}, {}, {"V3": [608, 780]}),
    "dermatology.data": ({"header": False}, {}, {}),
    "kidney_messy.csv": (
        {"target": "class", "positive": "ckd"},
        {},
        {"sod": [4.5], "pot": [39, 47]},
    ),
    "processed.cleveland.data": (HEART, {}, {}),
    "exports/processed.switzerland.data": (HEART, {}, {}),
    "exports/processed.va.data": (HEART, {}, {}),
    "exports/reprocessed.hungarian.data": (HEART, {}, {}),
    "exports/alizadeh.xlsx": ({"target": "Cath", "positive": "Cad"}, {}, {}),
    "exports/hcvdat0.csv": (
        {"target": "Category", "positive": HEPATITIS, "missing": "0s=suspect Blood Donor"},
        {},
        {},
    ),
    "exports/heart_failure.csv": ({"target": "DEATH_EVENT"}, {"time": "follow-up time"}, {}),
    "exports/parkinsons.data": ({"target": "status"}, {"name": "patient key"}, {}),
    "exports/tongji_375.xlsx": (
        {"target": "outcome"},
        {"PATIENT_ID": "patient key"}
        | dict.fromkeys(["RE_DATE", "Admission time", "Discharge time"], "date"),
        {},
    ),
    **{
        f"panel/{name}.csv": ({"target": "outcome", "header": True}, {}, {})
        for name in [*PANEL.split(), "pima", "saheart"]
    },
    "panel/thyroid.csv": ({"target": "outcome"}, {}, {"age": [455]}),
}


@pytest.mark.parametrize("file_name", TABLES)
def test_only_expected_columns_and_cells_are_excluded(file_name, public_data):
    options, expected_roles, expected_errors = TABLES[file_name]
    columns = inspect_table(public_data(file_name), **options).columns
    excluded = [x for x in columns if not x.is_predictor and x.distinct_count > 1]
    assert {x.name: x.role for x in excluded} == expected_roles
    errors = {x.name: sorted(o.value for o in x.outliers if o.is_removed) for x in columns}
    assert {name: values for name, values in errors.items() if values} == expected_errors


def test_kidney_table_has_expected_shape_levels_and_missing_count(public_data):
    cohort = load_cohort(public_data("kidney_messy.csv"), "class", positive="ckd")
    assert cohort.values.shape == (400, 24) and cohort.y.sum() == 250
    assert np.isnan(cohort.values).sum() == 1012 + 3  # The three impossible electrolytes.
    assert sorted(len(variable.levels) for variable in cohort.variables) == [0] * 14 + [2] * 10


def test_repeated_measurements_are_counted_by_patient(public_data):
    assert inspect_table(public_data("exports/tongji_375.xlsx"), "outcome").patient_count == 375
    with pytest.raises(InputError, match=r"only 8 patients \(by 'name'\)"):
        load_cohort(public_data("exports/parkinsons.data"), "status")


def test_undeclared_missing_codes_of_heart_tables_are_special_values(public_data):
    hungary = load_cohort(public_data("exports/reprocessed.hungarian.data"), **HEART)
    assert hungary.to_frame(mask_special=True).min().min() == 0
    long_beach = load_cohort(public_data("exports/processed.va.data"), **HEART)
    assert long_beach.to_frame(mask_special=True).V5.min() == 100
