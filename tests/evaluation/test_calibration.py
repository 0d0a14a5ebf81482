"""The calibration intercept and slope."""

import numpy as np
import pytest
import statsmodels.api as sm

from penlogit.evaluation.calibration import compute_calibration


@pytest.mark.parametrize("row_count", [40, 2000])
@pytest.mark.parametrize("scale, shift", [(1, 0), (0.05, 0), (4, 0), (1, -5), (-1, 2)])
def test_calibration_matches_statsmodels(row_count, scale, shift):
    rng = np.random.default_rng(0)
    true_log_odds = rng.normal(-1, 1.5, row_count)
    y = (true_log_odds + rng.logistic(size=row_count) > 0).astype(int)
    log_odds = scale * true_log_odds + shift
    binomial = sm.families.Binomial()
    intercept_model = sm.GLM(y, np.ones(row_count), binomial, offset=log_odds).fit(tol=1e-12)
    slope_model = sm.GLM(y, sm.add_constant(log_odds), binomial).fit(tol=1e-12)
    expected = {
        "calibration_intercept": intercept_model.params[0],
        "calibration_slope": slope_model.params[1],
    }
    assert compute_calibration(y, log_odds) == pytest.approx(expected, abs=1e-7)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("log_odds", [[-2.0, -1, 1, 2], [0.0] * 4], ids=["separated", "constant"])
def test_slope_is_nan_without_a_unique_finite_estimate(log_odds):
    calibration = compute_calibration(np.array([0, 0, 1, 1]), np.array(log_odds))
    assert np.isnan(calibration["calibration_slope"])
    assert calibration["calibration_intercept"] == pytest.approx(0)
