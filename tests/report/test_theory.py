"""The textbook implementations against statsmodels, the solver and closed forms."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from penlogit import PenalizedLogit, theory

X, y = theory.simulate_data(200, [1.0, -1.0, 0.0, 0.0], intercept=-0.5, rho=0.3)


@pytest.mark.parametrize(
    ("optimizer", "epochs", "tolerance"),
    [
        (theory.run_newton, 8, 1e-10),
        (theory.run_gradient_descent, 200, 1e-6),
        (theory.run_stochastic_gradient_descent, 100, 0.02),
    ],
)
def test_optimizer_converges_to_the_statsmodels_estimate(optimizer, epochs, tolerance):
    Z = sm.add_constant(X)
    reference = sm.Logit(y, Z).fit(disp=False, tol=1e-12)
    assert optimizer(Z, y, epochs)[-1] == pytest.approx(reference.params, abs=tolerance)
    assert theory.compute_loss(Z, y, reference.params) == pytest.approx(-reference.llf / len(y))


@pytest.mark.parametrize(
    ("prior", "penalty", "weight"),
    [(stats.norm(scale=0.3), "ridge", 1 / 0.3**2), (stats.laplace(scale=0.1), "lasso", 1 / 0.1)],
)
def test_penalized_fit_equals_the_posterior_mode(prior, penalty, weight):
    mode = theory.find_posterior_mode(X, y, prior.logpdf)
    model = PenalizedLogit(penalty, alpha=weight / len(y), tol=1e-8).fit(X, y)
    assert mode == pytest.approx(np.r_[model.intercept_, model.coef_[0]], abs=1e-5)
    assert (mode == 0).any() == (penalty == "lasso")


def test_proximal_operators_match_their_closed_forms():
    z = np.linspace(0, 5, 51)
    soft_threshold = np.maximum(z - 1, 0)
    assert theory.compute_proximal_operator("lasso", z) == pytest.approx(soft_threshold, abs=1e-3)
    assert theory.compute_proximal_operator("mcp", z) == pytest.approx(
        np.minimum(1.5 * soft_threshold, z), abs=1e-3
    )
    scad = np.select([z <= 2, z <= 3.7], [soft_threshold, (2.7 * z - 3.7) / 1.7], z)
    assert theory.compute_proximal_operator("scad", z) == pytest.approx(scad, abs=1e-3)


def test_bridge_proximal_operator_is_discontinuous_at_the_entry_alpha():
    alpha, entry_coef = theory.compute_bridge_entry(slope=2.0, curvature=1.0)
    below, above = theory.compute_proximal_operator("group_bridge", np.array([1.999, 2.001]), alpha)
    assert below == 0
    assert above == pytest.approx(entry_coef, abs=0.01)


def test_only_the_bi_level_penalty_selects_within_a_group():
    z = np.linspace(0.5, 3, 11)
    assert set(theory.count_nonzero_coefficients(np.hypot, z).flat) == {0, 2}
    assert set(theory.count_nonzero_coefficients(lambda a, b: 2 * np.sqrt(a + b), z).flat) == {
        0,
        1,
        2,
    }
