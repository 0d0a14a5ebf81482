"""The additive model's basis functions and knots."""

import numpy as np
import pytest

from penlogit.models.additive_terms import build_basis

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)


def build_column_terms(values, weights=None):
    weights = np.ones(len(values)) if weights is None else weights
    return build_basis(values[:, None], weights, QUANTILES, is_linear=np.array([False]))


def make_edge_case_columns():
    rng = np.random.default_rng(0)
    normal, uniform = rng.standard_normal(400), rng.random(400)
    return {
        "normal": normal,
        "skewed": np.exp(3 * normal),
        "binary": (uniform < 0.3).astype(float),
        "rare indicator": (np.arange(400) < 4).astype(float),
        "zero-inflated": np.where(uniform < 0.04, 20 + normal, 0),
        "missing": np.where(uniform < 0.2, np.nan, normal),
        "constant or missing": np.where(uniform < 0.2, np.nan, 7.0),
        "outliers": np.where(uniform < 0.04, 1e12, normal),
    }


COLUMNS = make_edge_case_columns()


@pytest.mark.parametrize("name", COLUMNS)
def test_curve_equals_linear_combination_of_centered_terms(name):
    values, rng = COLUMNS[name], np.random.default_rng(1)
    weights = rng.uniform(1, 2, len(values))
    terms = build_column_terms(values, weights)
    design = terms.build_design(values[:, None], weights)
    assert design.shape[1] > 0
    assert (design.std(axis=0) > 0.01).all()
    np.testing.assert_allclose(weights @ design, 0, atol=1e-9)

    coef = rng.standard_normal(design.shape[1])
    curve = terms.build_curve(coef, values, weights)
    np.testing.assert_allclose(curve(values), design @ coef, atol=1e-9)


@pytest.mark.parametrize("name", COLUMNS)
def test_integer_weights_equal_repeated_rows(name):
    counts = np.random.default_rng(2).integers(1, 4, 400)
    weighted = build_column_terms(COLUMNS[name], counts.astype(float))
    repeated = build_column_terms(COLUMNS[name].repeat(counts))
    np.testing.assert_array_equal([weighted.start, weighted.end], [repeated.start, repeated.end])


def test_outer_knots_exclude_outliers():
    assert build_column_terms(COLUMNS["outliers"]).end.max() < 5


def test_zero_inflated_feature_has_knots_among_nonzero_values():
    assert len(set(build_column_terms(COLUMNS["zero-inflated"]).end)) >= 3


@pytest.mark.parametrize("values", [[3.0] * 50, [np.nan] * 50, [0.0] * 48 + [1.0] * 2])
def test_terms_supported_by_fewer_than_three_rows_are_omitted(values):
    assert len(build_column_terms(np.array(values)).column) == 0
