"""A `ConvergenceWarning` gives the settings, and the KKT violation that the fit reached."""

import re

import pytest
from examples import make_dataset
from optimality import compute_kkt_violation
from sklearn.exceptions import ConvergenceWarning

from penlogit import PenalizedLogit, PenalizedLogitCV, logit_path

OPTIONS = {"tol": 1e-9, "max_iter": 1}
X, y, _ = make_dataset()


def parse_violation(caught):
    message = str(caught[0].message)
    assert "tol=1e-09" in message and "max_iter=1 " in message
    return float(re.search(r"violation is (\S+)\. ", message)[1])


def test_path_warning_gives_the_violation_of_the_first_unconverged_fit():
    with pytest.warns(ConvergenceWarning) as caught:
        path = logit_path(X, y, "lasso", **OPTIONS)
    index = path.converged.argmin()
    model = (path.alphas[index], path.coefs[index], path.intercepts[index])
    expected = compute_kkt_violation(X, y, "lasso", *model)
    assert parse_violation(caught) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("penalty", ["lasso", "scad"])
def test_single_fit_warning_gives_the_violation_of_the_fitted_model(penalty):
    with pytest.warns(ConvergenceWarning) as caught:
        model = PenalizedLogit(penalty, alpha=0.05, **OPTIONS).fit(X, y)
    expected = compute_kkt_violation(X, y, penalty, 0.05, model.coef_, model.intercept_)
    assert parse_violation(caught) == pytest.approx(expected, rel=0.01)


def test_search_warning_gives_a_violation_above_tol():
    with pytest.warns(ConvergenceWarning) as caught:
        PenalizedLogitCV("lasso", **OPTIONS).fit(X, y)
    assert parse_violation(caught) > OPTIONS["tol"]
