import numpy as np
import pandas as pd
import pytest
from clinical_tables import load_cohort

from penlogit import analyze
from penlogit.clinical.reporting import prose
from penlogit.clinical.schema import near_copies
from penlogit.clinical.schema.inspection import inspect_table
from penlogit.errors import InputError
from penlogit.report.markdown import render_markdown


def simulate_visits(patient_count=40, visit_count=5, noise=0.1, seed=0, column_count=15):
    """Return a table of pure noise with one outcome per patient, and each row's patient."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patient_count), visit_count)
    values = rng.normal(size=(patient_count, column_count))[patient]
    table = pd.DataFrame((values + noise * rng.normal(size=values.shape)).round(2)).add_prefix("m")
    table["ill"] = rng.permutation(np.arange(patient_count) % 2)[patient]
    return table, patient


def assert_same_partition(actual, expected):
    assert pd.factorize(actual)[0].tolist() == pd.factorize(expected)[0].tolist()


def sample_codes(patient, low, high):
    return (low + np.random.default_rng(1).choice(high - low, patient.max() + 1, False))[patient]


KEYS = {
    "serial text": lambda patient: [f"K{x:03}" for x in patient],
    "counter": lambda patient: patient + 1,
    "random integers": lambda patient: sample_codes(patient, 10_000, 99_999),
    "long integers": lambda patient: sample_codes(patient, 0, 10**9) + 10**17,
    "suffix": lambda patient: [f"K{x}-{row % 5}" for row, x in enumerate(patient)],
    "prefix": lambda patient: [f"visit{row % 5}_K{x}" for row, x in enumerate(patient)],
    "letter": lambda patient: [f"K{x}{'abcde'[row % 5]}" for row, x in enumerate(patient)],
    "words": lambda patient: [f"{'ABCDEFGH'[x % 8]}ana {'RSTUV'[x // 8]}ell" for x in patient],
    "category type": lambda patient: pd.Categorical(patient + 500),
}


@pytest.mark.parametrize("noise", [0.1, 1.0])
@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("form", KEYS)
def test_patient_key_is_found_from_its_values(form, is_shuffled, noise):
    table, patient = simulate_visits(noise=noise)
    table["k"] = KEYS[form](patient)
    order = np.random.default_rng(0).permutation(200) if is_shuffled else np.arange(200)
    schema = inspect_table(table.iloc[order], "ill")
    assert [column.role for column in schema.columns] == ["measurement"] * 15 + [
        *("outcome", "patient key")
    ]
    assert_same_partition(schema.patients, patient[order])


@pytest.mark.parametrize("form", ["serial text", "counter", "random integers", "suffix", "words"])
def test_patient_key_is_found_when_only_the_outcome_is_constant(form):
    table, patient = simulate_visits(noise=50)
    assert_same_partition(
        inspect_table(table.assign(k=KEYS[form](patient)), "ill").patients, patient
    )


def test_key_on_each_patients_first_row_only_is_forward_filled():
    table, patient = simulate_visits(noise=1)
    table["k"] = pd.Series(patient + 1).where(table.index % 5 == 0)
    assert_same_partition(inspect_table(table, "ill").patients, patient)


def test_dropped_or_indexed_key_still_groups_and_other_numbers_are_excluded():
    table, patient = simulate_visits(noise=1)
    table = table.assign(subject=KEYS["serial text"](patient), k=patient + 101)
    for schema in (
        inspect_table(table, "ill", drop="subject"),
        inspect_table(table.set_index("subject"), "ill"),
    ):
        assert_same_partition(schema.patients, patient)
        assert sum(column.is_predictor for column in schema.columns) == 15


def test_measurement_constant_within_patients_groups_folds_and_stays_a_predictor():
    table, patient = simulate_visits(noise=0.7)
    schema = inspect_table(table.assign(height=sample_codes(patient, 1500, 1950) / 10), "ill")
    assert schema.patients is None and schema.columns[-1].role == "measurement"
    assert all(len(set(schema.fold_groups[patient == x])) == 1 for x in range(40))


def test_admission_time_with_constant_attributes_groups_the_folds():
    table, patient = simulate_visits(noise=50)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(sample_codes(patient, 0, 10**6), "s")
    schema = inspect_table(
        table.assign(age=sample_codes(patient, 20, 90) // 3, admitted=times), "ill"
    )
    assert schema.linking_column == "admitted"
    assert_same_partition(schema.fold_groups, patient)


def test_patient_like_name_with_a_few_unrelated_values_is_a_category(patients):
    schema = inspect_table(patients().assign(PID=np.arange(160) % 6), "ill")
    assert schema.patients is None and schema.columns[-1].role == "category"


def test_predictors_that_group_similar_rows_are_not_patient_keys():
    rng = np.random.default_rng(0)
    months, centre = np.sort(rng.integers(1, 61, 600)), np.arange(600) // 40
    county = rng.integers(0, 15, 600)
    table = pd.DataFrame(
        {
            "months": months,
            "length": (50 + months + rng.normal(0, 2, 600)).round(1),
            "mass": (3 + months / 4 + rng.normal(0, 0.5, 600)).round(1),
            "band": [f"{x // 5 * 5}-{x // 5 * 5 + 4}" for x in months],
            "centre": [f"C{x:02}" for x in centre],
            "area": [f"{'ABCDEFGHIJKLMNO'[x]}shire" for x in county],
            "coast": county % 2,
            "score": (score := rng.integers(0, 31, 600)),
            "ill": score < 12,
        }
    )
    schema = inspect_table(table, "ill")
    assert schema.patients is None and all(x.is_predictor for x in schema.columns[:-1])


def test_ambiguous_key_is_an_error_unless_an_option_resolves_it():
    table, patient = simulate_visits(12, 20, noise=1)
    table["k"] = KEYS["serial text"](patient)
    with pytest.raises(InputError, match="'k' may identify patients.*--patient.*--categorical"):
        load_cohort(table)
    assert inspect_table(table, "ill", patient="k").patient_count == 12
    assert load_cohort(table, categorical="k").variables[-1].name == "k"
    assert len(load_cohort(table, drop="k").variables) == 15


@pytest.mark.parametrize(
    ("has_key", "missing_share"), [(True, 0), (False, 0), (False, 0.15)], ids=str
)
def test_repeated_rows_of_pure_noise_score_at_chance_level(has_key, missing_share, fast_options):
    aucs = []
    for seed in range(8):
        table, patient = simulate_visits(seed=seed)
        is_missing = np.random.default_rng(seed).random((200, 16)) < missing_share
        table = table.mask(is_missing & (table.columns != "ill"))
        table = table.assign(k=KEYS["suffix"](patient)) if has_key else table
        result = analyze(table.sample(frac=1, random_state=seed), "ill", **fast_options)
        aucs.append(result.performance.loc[("Recommended", "auc"), "estimate"])
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.08)
    expected = "from 40 patients, grouped by" if has_key else "rows are copies or near copies"
    assert expected in render_markdown(prose.format_summary(result))


def test_copies_share_a_fold_but_count_as_separate_patients(patients):
    table = pd.concat([patients(), patients()[:3]])
    schema = inspect_table(table, "ill")
    assert schema.fold_groups.tolist() == [*range(160), 0, 1, 2] and schema.patient_count == 163


def test_chance_duplicates_of_binary_columns_are_not_grouped():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (400, 4)), columns=[*"abc", "ill"])
    assert inspect_table(table, "ill").fold_groups is None


@pytest.mark.parametrize("column_count", [3, 8, 30])
def test_independent_rows_are_not_grouped(column_count):
    for seed in range(10):
        table = simulate_visits(300, 1, seed=seed, column_count=column_count)[0]
        table.iloc[:, 1:-1] += table[["m0"]].to_numpy()
        assert inspect_table(table, "ill").fold_groups is None


def test_search_for_near_copies_compares_a_linear_number_of_pairs(monkeypatch):
    find_close_pairs, pair_counts = near_copies._RowSpace.find_close_pairs, []

    def count_pairs(self, rows, threshold):
        pair_counts[-1] += len(rows) ** 2
        return find_close_pairs(self, rows, threshold)

    monkeypatch.setattr(near_copies._RowSpace, "find_close_pairs", count_pairs)
    for patient_count in (2_000, 8_000):
        pair_counts.append(0)
        table, patient = simulate_visits(patient_count, 3, noise=0.05)
        order = np.random.default_rng(0).permutation(len(table))
        groups = inspect_table(table.iloc[order], "ill").fold_groups[order.argsort()]
        assert np.mean(np.ptp(groups.reshape(-1, 3), axis=1) == 0) > 0.99
        assert groups.max() > 0.98 * patient_count
    assert pair_counts[1] < 6 * pair_counts[0]  # A quadratic search would compare 16 times as many.
