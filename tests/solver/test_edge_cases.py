"""Numerically degenerate input: constant, collinear, separable and badly scaled data."""

import numpy as np
import pytest
from examples import (
    ALL_PENALTIES,
    CONVEX_PENALTIES,
    choose_moderate_alpha,
    fit_at_alpha,
    make_dataset,
)
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import PredefinedSplit

from penlogit import PenalizedLogit, PenalizedLogitCV, logit_path

pytestmark = pytest.mark.filterwarnings("error")
X, y, GROUPS = make_dataset()
FOLD_INDICES = np.arange(len(y)) % 5


@pytest.fixture(params=ALL_PENALTIES)
def penalty(request):
    return request.param


@pytest.fixture
def alpha(penalty):
    return choose_moderate_alpha(X, y, penalty, feature_groups=GROUPS)


def fit_cv(penalty, X=X, y=y, feature_groups=GROUPS, sample_weight=None, **options):
    options = {"cv": PredefinedSplit(FOLD_INDICES), "alphas": 25, **options}
    model = PenalizedLogitCV(penalty, feature_groups=feature_groups, **options)
    return model.fit(X, y, sample_weight)


def test_constant_columns_and_groups_are_ignored(penalty, alpha):
    expected = fit_at_alpha(X, y, penalty, alpha, feature_groups=GROUPS).coef_
    X_padded = np.c_[X, np.full((len(X), 3), [0.1, 0, 1e9])]
    for matrix in (X_padded, sparse.csr_array(X_padded)):
        model = fit_at_alpha(matrix, y, penalty, alpha, feature_groups=[*GROUPS, 0, 99, 99])
        assert not model.coef_[0, 30:].any()
        assert model.coef_[:, :30] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("noise_std", [0, 1e-7])
def test_fold_matches_separate_fit_when_a_column_varies_only_in_held_out_rows(
    penalty, alpha, noise_std
):
    column = 0.3 + noise_std * np.random.default_rng(0).standard_normal(len(y))
    is_train = FOLD_INDICES > 0
    outlier_rows = [np.argmax(~is_train & (y == label)) for label in (0, 1)]
    column[outlier_rows] = 5.0
    X_extended, groups = np.c_[X, column], [*GROUPS, 0]

    model = fit_cv(penalty, X_extended, feature_groups=groups, alphas=[alpha], tol=1e-9)
    fold_model = fit_at_alpha(
        X_extended[is_train], y[is_train], penalty, alpha, feature_groups=groups
    )
    if noise_std == 0:
        assert fold_model.coef_[0, -1] == 0
    test_rows = np.setdiff1d(np.flatnonzero(~is_train), outlier_rows)
    expected = fold_model.decision_function(X_extended[test_rows])
    assert model.held_out_decision_[test_rows] == pytest.approx(expected, abs=1e-5)


def test_rank_deficient_groups_have_bounded_coefficients(penalty):
    category = np.digitize(X[:, 0], np.quantile(X[:, 0], [0.3, 0.6]))
    X_collinear = np.c_[np.eye(3)[category], X[:, 1], X[:, 1], X[:, 6:]]
    groups = [-1, -1, -1, -2, -2, *GROUPS[6:]]
    coefs = logit_path(X_collinear, y, penalty, feature_groups=groups, alphas=10).coefs
    assert np.abs(coefs[:6]).max() < 10
    assert coefs[5, :5].any()
    assert not np.any((coefs != 0) & (np.abs(coefs) < 1e-12))
    if penalty in ("group_lasso", "group_mcp", "group_scad"):
        assert coefs[:, 3] == pytest.approx(coefs[:, 4])


@pytest.mark.parametrize("unpenalized", [[7], [6, 7, 8]])
def test_zero_penalty_factor_leaves_a_column_unpenalized(penalty, unpenalized):
    factor = np.where(np.isin(np.arange(30), unpenalized), 0.0, 1.0)
    path = logit_path(X, y, penalty, feature_groups=GROUPS, penalty_factor=factor)
    assert path.coefs[:, unpenalized].all()
    if penalty != "ridge":
        assert list(np.flatnonzero(path.coefs[0])) == unpenalized
        assert np.count_nonzero(path.coefs[1]) > len(unpenalized)
        expected = PenalizedLogit(None).fit(X[:, unpenalized], y).coef_[0]
        assert path.coefs[0, unpenalized] == pytest.approx(expected, abs=1e-4)


def test_explicit_alphas_reproduce_the_default_path(penalty):
    options = {"feature_groups": GROUPS, "tol": 1e-8}
    path = logit_path(X, y, penalty, **options)
    shuffled_alphas = np.random.default_rng(0).permutation(path.alphas)
    explicit_path = logit_path(X, y, penalty, alphas=shuffled_alphas, **options)
    assert np.array_equal(explicit_path.alphas, path.alphas)
    assert np.array_equal(explicit_path.coefs, path.coefs)
    for indices in ([30], [10, 40]):
        partial_path = logit_path(X, y, penalty, alphas=path.alphas[indices], **options)
        assert partial_path.coefs == pytest.approx(path.coefs[indices], abs=1e-6)
    model = fit_at_alpha(X, y, penalty, path.alphas[30], **options)
    assert model.coef_[0] == pytest.approx(path.coefs[30], abs=1e-6)
    assert len(fit_cv(penalty, alphas=path.alphas[[30]]).alphas_) == 1


@pytest.mark.parametrize("row_count", [40, 150])
def test_separable_classes_saturate_with_finite_coefficients(penalty, row_count):
    X, _, groups = make_dataset(row_count, row_count // 5)
    y = X[:, 0] > X[:, 1]
    path = logit_path(X, y, penalty, feature_groups=groups, alphas=np.geomspace(1, 1e-7, 30))
    assert path.stop_reason == "saturated"
    assert len(path.alphas) == len(path.coefs) == len(path.intercepts) == len(path.converged) < 30
    for model in (
        fit_cv(penalty, X, y, groups, cv=5),
        fit_at_alpha(X, y, penalty, 1e-5, feature_groups=groups),
    ):
        assert np.isfinite(model.coef_).all()
        assert model.score(X, y) > 0.9


def test_unconverged_fits_are_reported(penalty):
    options = {"feature_groups": GROUPS, "max_iter": 1, "tol": 1e-10}
    with pytest.warns(ConvergenceWarning, match="n_unconverged"):
        model = fit_cv(penalty, **options)
    assert model.cv_results_["n_unconverged"].sum() > 0
    assert np.isfinite(model.cv_results_["mean_score"]).all()
    with pytest.warns(ConvergenceWarning):
        path = logit_path(X, y, penalty, **options)
    assert not path.converged.all()


def test_single_informative_feature_is_selected(penalty):
    y = X[:, 0] / X[:, 0].std() + X[:, 9] / X[:, 9].std() > 0
    assert fit_cv(penalty, X[:, :1], y, feature_groups=[0]).coef_[0, 0] > 0


def test_single_constant_feature_gives_the_null_model(penalty):
    model = fit_cv(penalty, np.ones((len(y), 1)), feature_groups=[0])
    assert model.predict_proba([[1.0]])[0, 1] == pytest.approx(y.mean())


def test_integer_weights_equal_repeated_rows(penalty):
    sample_weight = np.random.default_rng(0).integers(0, 4, len(y))
    rows = np.repeat(np.arange(len(y)), sample_weight)
    options = {"alphas": 12, "tol": 1e-8, "rule": "1se"}
    repeated = fit_cv(penalty, X[rows], y[rows], cv=PredefinedSplit(FOLD_INDICES[rows]), **options)
    weighted = fit_cv(penalty, sample_weight=sample_weight, **options)
    assert weighted.alpha_ == pytest.approx(repeated.alpha_)
    assert weighted.coef_ == pytest.approx(repeated.coef_, abs=1e-6)
    expected_error = repeated.cv_results_["se_score"][weighted.best_index_]
    assert weighted.cv_results_["se_score"][weighted.best_index_] == pytest.approx(expected_error)


def test_predictions_are_invariant_to_scale_dtype_and_memory_layout(penalty, alpha):
    X_integer = np.round(X * 8)
    reference = fit_at_alpha(X_integer, y, penalty, alpha, feature_groups=GROUPS)
    expected = reference.predict_proba(X_integer)
    X_read_only = X_integer.copy()
    X_read_only.flags.writeable = False
    variants = {
        "rescaled": X_integer * np.where(np.arange(30) % 2, 1e-8, 1e8),
        "shifted": X_integer + 1e9,
        "float32": X_integer.astype(np.float32),
        "int16": X_integer.astype(np.int16),
        "read-only": X_read_only,
        "Fortran order": np.asfortranarray(X_integer),
        "strided": np.repeat(X_integer, 2, axis=1)[:, ::2],
    }
    for name, matrix in variants.items():
        original = matrix.copy()
        model = fit_at_alpha(matrix, y, penalty, alpha, feature_groups=GROUPS)
        assert model.predict_proba(matrix) == pytest.approx(expected, abs=1e-6), name
        assert np.array_equal(matrix, original), name


@pytest.mark.parametrize("penalty", CONVEX_PENALTIES)
def test_sparse_input_is_not_modified_and_duplicate_entries_are_summed(penalty):
    coo = sparse.coo_array(X * (np.abs(X) > 2))
    csc = coo.tocsc()
    expected = fit_at_alpha(csc, y, penalty, 0.02, feature_groups=GROUPS).coef_
    assert np.array_equal(csc.toarray(), coo.toarray())

    duplicated = sparse.coo_array((np.tile(coo.data / 2, 2), np.tile(coo.coords, 2)), X.shape)
    actual = fit_at_alpha(duplicated, y, penalty, 0.02, feature_groups=GROUPS).coef_
    assert actual == pytest.approx(expected)


def test_folds_converge_with_heavy_tailed_features(penalty):
    X_lognormal = np.exp(3 * X / X.std(axis=0))[:, :9]
    model = fit_cv(penalty, X_lognormal, feature_groups=GROUPS[:9])
    assert not model.cv_results_["n_unconverged"].any()
