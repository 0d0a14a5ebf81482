"""Every penalty's path satisfies its KKT conditions, according to an independent checker."""

import itertools

import numpy as np
import pytest
from examples import ALL_PENALTIES, choose_moderate_alpha, fit_at_alpha, make_dataset
from optimality import compute_kkt_violation, compute_path_kkt_violation
from scipy import optimize, sparse, special

from penlogit import logit_path
from penlogit.solver.penalties import compute_penalty_derivative, compute_penalty_value

pytestmark = pytest.mark.filterwarnings("error")

# Up to this many elements of X the solver uses only float64, so float32 needs a larger problem.
FLOAT64_MAX_ELEMENTS = 20_000


def measure_path_violation(X, y, penalty, tol=1e-3, alphas=100, **options):
    """Fit a path, require it to be nontrivial, and return its largest KKT violation."""
    path = logit_path(X, y, penalty, tol=tol, alphas=alphas, **options)
    assert len(path.alphas) >= 3
    assert path.coefs[-1].any()
    return compute_path_kkt_violation(X, y, penalty, path, **options)


@pytest.mark.parametrize("penalty", ALL_PENALTIES)
@pytest.mark.parametrize("shape", [(300, 30), (60, 240)])
@pytest.mark.parametrize("tol", [1e-3, 1e-7])
def test_path_is_optimal_at_every_alpha(penalty, shape, tol):
    X, y, groups = make_dataset(*shape)
    assert measure_path_violation(X, y, penalty, tol, feature_groups=groups) < 1.1 * tol


@pytest.mark.parametrize("penalty", ALL_PENALTIES)
@pytest.mark.parametrize("link", ["logit", "probit", "softmax"])
@pytest.mark.parametrize("has_weights, has_offset", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_fit_is_optimal_and_invariant_to_storage_and_order(penalty, link, has_weights, has_offset):
    rng = np.random.default_rng([ALL_PENALTIES.index(penalty), len(link), has_weights, has_offset])
    class_count = 3 if link == "softmax" else 2
    X, y, groups = make_dataset(220, 21, rng.integers(100), class_count, density=0.4)
    X[:, 4] = rng.normal(50, 2, len(X))  # One dense column among sparse ones.
    row_options = {}
    if has_weights:
        row_options["sample_weight"] = rng.exponential(size=len(y))
    if has_offset:
        row_options["offset"] = rng.normal(0, 0.5, (len(y), 3) if link == "softmax" else len(y))
    column_options = {"feature_groups": groups, "penalty_factor": rng.uniform(0.5, 2, 7)[groups]}
    column_options["penalty_factor"][7] = 0
    options = {"link": "probit" if link == "probit" else "logit", **row_options, **column_options}
    for matrix in (X, sparse.csr_array(X)):
        assert measure_path_violation(matrix, y, penalty, alphas=8, **options) < 2e-3

    alpha = choose_moderate_alpha(X, y, penalty, **options)
    dense_coef = fit_at_alpha(X, y, penalty, alpha, **options).coef_
    assert np.count_nonzero(dense_coef.any(axis=0)) > 1
    sparse_coef = fit_at_alpha(sparse.csc_matrix(X), y, penalty, alpha, **options).coef_
    assert sparse_coef == pytest.approx(dense_coef, abs=1e-6)

    row_order, column_order = rng.permutation(len(y)), rng.permutation(X.shape[1])
    options |= {name: values[row_order] for name, values in row_options.items()}
    options |= {name: values[column_order] for name, values in column_options.items()}
    permuted = fit_at_alpha(X[row_order][:, column_order], y[row_order], penalty, alpha, **options)
    assert permuted.coef_ == pytest.approx(dense_coef[:, column_order], abs=1e-6)


@pytest.mark.parametrize("penalty", ALL_PENALTIES)
@pytest.mark.parametrize("class_count", [2, 3])
def test_screening_discards_no_active_feature(penalty, class_count):
    # y depends on differences of highly correlated columns, whose gradients therefore change
    # abruptly along the path. The concave paths also end ill-conditioned, near separation.
    rng = np.random.default_rng(class_count)
    noise = rng.standard_normal((300, 150))
    X = 0.3 * noise + rng.standard_normal((300, 15))[:, np.arange(150) % 15]
    signal = X[:, :4] + 2 * (noise[:, 15:19] - noise[:, 30:34])
    eta = signal @ rng.normal(0, 0.5, (4, class_count))
    y = np.argmax(eta + rng.gumbel(size=eta.shape), axis=1)
    options = {"feature_groups": np.arange(150) // 3, "sample_weight": rng.integers(0, 4, 300)}
    assert X.size > FLOAT64_MAX_ELEMENTS
    assert measure_path_violation(X, y, penalty, alphas=60, **options) < 1.2e-3


@pytest.mark.parametrize("seed", range(4))
def test_screening_discards_no_active_bridge_group(seed):
    """A zero group always satisfies the KKT conditions, so compare with unscreened sparse input."""
    X, y, groups = make_dataset(2000, 300, seed)

    def find_selected_groups(matrix):
        path = logit_path(matrix, y, "group_bridge", feature_groups=groups, alphas=150)
        return np.add.reduceat(path.coefs != 0, np.arange(0, 300, 3), axis=1) > 0

    screened, unscreened = find_selected_groups(X), find_selected_groups(sparse.csr_array(X))
    assert screened[-1].sum() > 5
    assert np.array_equal(screened, unscreened)


def test_tolerance_near_float32_precision_is_met():
    X, y, _ = make_dataset(20_000, 12)
    order = np.argsort(y)  # Sorting by class maximizes the partial sums and their rounding error.
    assert measure_path_violation(X[order], y[order], "lasso", tol=2e-5, alphas=30) < 2.4e-5


@pytest.mark.parametrize("penalty", ["ridge", "elastic_net", "group_lasso"])
@pytest.mark.parametrize("class_count", [2, 3])
def test_path_is_optimal_with_working_set_too_large_for_stored_hessian(penalty, class_count):
    X, y, groups = make_dataset(400, 600, class_count=class_count, density=0.02)
    options = {"alphas": 6, "feature_groups": groups}
    assert measure_path_violation(sparse.csr_array(X), y, penalty, **options) < 2e-3
    assert measure_path_violation(X[:40] + 1, y[:40], penalty, l1_ratio=0.05, **options) < 2e-3


@pytest.mark.parametrize("penalty", ["group_bridge", "composite_mcp"])
def test_bi_level_path_is_optimal_with_unequal_factors_in_a_group(penalty):
    X, y, groups = make_dataset()
    options = {"feature_groups": groups, "penalty_factor": np.linspace(0.5, 2, 30)[::-1]}
    assert measure_path_violation(X, y, penalty, **options) < 2e-3


@pytest.mark.parametrize("penalty", ALL_PENALTIES)
def test_checker_detects_perturbed_coefficients(penalty):
    X, y, groups = make_dataset()
    alpha = choose_moderate_alpha(X, y, penalty, feature_groups=groups)
    model = fit_at_alpha(X, y, penalty, alpha, feature_groups=groups)
    violation = compute_kkt_violation(
        X, y, penalty, alpha, 1.1 * model.coef_, model.intercept_, feature_groups=groups
    )
    assert violation > 1e-2


@pytest.mark.parametrize("penalty", ALL_PENALTIES)
def test_penalty_value_is_the_integral_of_its_slope(penalty):
    t = np.linspace(0.05, 3, 2001)
    value, derivative = (
        compute_penalty_value(penalty, t, 0.6),
        compute_penalty_derivative(penalty, t, 0.6),
    )
    assert np.gradient(value, t)[1:-1] == pytest.approx(derivative[1:-1], abs=1e-3)
    assert compute_penalty_value(penalty, 0.0, 0.6) == pytest.approx(0)


def test_composite_mcp_is_an_mcp_of_an_mcp_at_level_sqrt_alpha():
    def compute_mcp(t, level, gamma):
        t = np.minimum(t, gamma * level)
        return level * t - t**2 / (2 * gamma)

    t, level, gamma = np.linspace(0, 1, 50), 0.2, 3
    expected = compute_mcp(compute_mcp(t, level, gamma), level, gamma * level / 2)
    assert compute_penalty_value("composite_mcp", t, level**2) == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(600, 40), (300, 400)])
def test_bridge_selects_features_within_groups(shape):
    rng = np.random.default_rng(1)
    X, groups = rng.standard_normal(shape), np.arange(shape[1]) // 5
    y = 2 * X[:, 0] - 2 * X[:, 1] + 2 * X[:, 7] + rng.logistic(size=len(X)) > 0
    path = logit_path(X, y, "group_bridge", feature_groups=groups)
    assert [0, 1, 7] in [np.flatnonzero(coef).tolist() for coef in path.coefs]


@pytest.mark.parametrize("seed", range(4))
def test_bridge_objective_is_close_to_the_minimum_over_all_supports(seed):
    X, y, groups = make_dataset(80, 6, seed)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    path = logit_path(X, y, "group_bridge", feature_groups=groups, alphas=12)
    design = np.c_[np.ones(80), X]

    def compute_objective_and_gradient(free_parameters, embedding, alpha):
        parameters = embedding @ free_parameters
        coef, eta = parameters[1:], design @ parameters
        root_norms = np.sqrt(np.bincount(groups, np.abs(coef)) + 1e-300)
        objective = np.mean(np.logaddexp(0, eta) - y * eta) + alpha * 3**0.5 * root_norms.sum()
        loss_gradient = design.T @ (special.expit(eta) - y) / 80
        penalty_gradient = np.append(0, alpha * 3**0.5 * np.sign(coef) / (2 * root_norms[groups]))
        return objective, embedding.T @ (loss_gradient + penalty_gradient)

    def minimize_on_support(support, alpha):
        embedding = np.eye(7)[:, [True, *support]]
        start = np.zeros(embedding.shape[1])
        for strength in (0, alpha):  # The unpenalized fit is the warm start.
            result = optimize.minimize(
                compute_objective_and_gradient,
                start,
                args=(embedding, strength),
                method="L-BFGS-B",
                jac=True,
                options={"maxfun": 60},
            )
            start = result.x
        return result.fun

    for index in (1, 3, 6):
        alpha = path.alphas[index]
        supports = itertools.product([False, True], repeat=6)
        expected = min(minimize_on_support(support, alpha) for support in supports)
        parameters = np.append(path.intercepts[index], path.coefs[index])
        actual, _ = compute_objective_and_gradient(parameters, np.eye(7), alpha)
        assert actual == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("small_factor", [0.3, 0.05])
def test_screening_is_safe_for_the_bridge_with_unequal_factors_in_a_group(small_factor):
    X, y, _ = make_dataset(500, 400, 2)
    options = {
        "feature_groups": np.arange(400) // 8,
        "penalty_factor": np.where(np.arange(400) % 2, small_factor, 1.0),
    }
    path = logit_path(X, y, "group_bridge", **options)
    assert compute_path_kkt_violation(X, y, "group_bridge", path, **options) < 1.1e-3
