"""Firth's logistic regression."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from penlogit.datasets.scenarios import paper_scenario
from penlogit.errors import InputError
from penlogit.evaluation.firth import FirthLogit


def test_two_by_two_table_equals_adding_one_half_to_each_cell():
    counts = [7, 3, 6]
    X, y = np.repeat([0.0, 0, 1], counts)[:, None], np.repeat(["no", "yes", "yes"], counts)
    model = FirthLogit(refit_intercept=False).fit(X, y)
    assert model.intercept_[0] == pytest.approx(np.log(3.5 / 7.5), abs=1e-4)
    assert model.coef_[0, 0] == pytest.approx(np.log(6.5 / 0.5 * 7.5 / 3.5), abs=1e-4)
    assert list(model.predict([[0], [1]])) == ["no", "yes"]


@pytest.mark.filterwarnings("error")
def test_maximizes_penalized_likelihood_under_separation():
    X = paper_scenario(5).draw(200).X[:, :10]
    y, design = X.sum(axis=1) > 0, np.c_[np.ones(200), X]

    def compute_loss(beta):
        eta = design @ beta
        information = design.T / (2 + 2 * np.cosh(eta)) @ design
        return np.logaddexp(0, eta).sum() - y @ eta - np.linalg.slogdet(information)[1] / 2

    model = FirthLogit(refit_intercept=False).fit(X, y)
    reference_loss = minimize(compute_loss, np.zeros(11)).fun
    assert compute_loss(np.r_[model.intercept_, model.coef_[0]]) < reference_loss + 1e-6


def test_predictions_are_invariant_to_constant_duplicate_and_rescaled_columns():
    dataset = paper_scenario(1).draw(200)
    X = dataset.X[:, :8]
    X_redundant = np.c_[1e6 * X + 1e7, X[:, 0], np.full(200, 0.1)]
    model = FirthLogit().fit(X_redundant, dataset.y)
    expected = FirthLogit().fit(X, dataset.y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X_redundant), expected, atol=1e-5)
    assert model.coef_[0, -1] == 0


def test_single_class_is_rejected():
    with pytest.raises(InputError, match="two classes; got 1"):
        FirthLogit().fit(np.eye(4), np.ones(4))


def test_convergence_warning_reports_the_parameters():
    with pytest.warns(ConvergenceWarning, match=r"tol=1e-10 within max_iter=1 .* is \d"):
        FirthLogit(max_iter=1).fit([[0], [0], [1], [1]], [0, 0, 1, 1])


@pytest.mark.parametrize("is_separated", [False, True])
def test_refitted_intercept_makes_the_mean_risk_equal_the_prevalence(is_separated):
    rng = np.random.default_rng(0)
    X = rng.normal(50, 10, (300, 10))
    latent = X[:, 0] / 10 + (0 if is_separated else rng.logistic(size=300))
    y = latent >= np.sort(latent)[-19]
    model = FirthLogit().fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(19 / 300, rel=1e-9)
    uncorrected = FirthLogit(refit_intercept=False).fit(X, y)
    assert uncorrected.predict_proba(X)[:, 1].mean() > 1.05 * 19 / 300
    assert np.array_equal(model.coef_, uncorrected.coef_)


def test_refitted_intercept_without_predictors_is_the_log_odds_of_the_prevalence():
    model = FirthLogit().fit(np.ones((20, 2)), np.arange(20) < 3)
    assert model.intercept_[0] == pytest.approx(np.log(3 / 17))
