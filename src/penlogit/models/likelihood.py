"""Unpenalized maximum likelihood, with Wald standard errors."""

from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, sparse, special
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

from penlogit.errors import InputError
from penlogit.models.validation import format_label
from penlogit.solver import Array, PathSolver, Problem, make_penalty

MAX_ELEMENTS = 100_000_000  # Of X, which is copied to a dense array.
MAX_COEFFICIENTS = 5000
NEGLIGIBLE_ALPHA = 1e-13
# The linear program for separation runs only if a fitted probability is this close to 1.
SEPARATION_CHECK_MARGIN = 1e-5


class LikelihoodFit(NamedTuple):
    """Maximum-likelihood estimates in the units of `X`.

    The arrays have shape (1, 1 + n_features) for two classes, and otherwise
    (n_classes, 1 + n_features), with the intercepts in column 0. With more than two classes, row 0
    is the reference class, whose estimates are 0 and whose standard errors are NaN.
    """

    estimates: Array
    standard_errors: Array
    deviance: float
    n_iter: int


def maximize_likelihood(problem: Problem, feature_names: Array) -> LikelihoodFit:
    """Fit the unpenalized model, and compute standard errors from the observed information.

    Constant columns get a coefficient of 0. Raises `InputError` if the other columns are
    collinear or separate the classes, since no unique finite maximum exists then.
    """
    feature_count = problem.X.shape[1]
    output_count = max(problem.y.max(), 1)  # Linear predictors: one for each non-reference class.
    _check_size(problem.X.shape, output_count)
    problem = _to_dense_weighted_rows(problem)
    design, nonconstant, to_original_units = _standardize(problem.X)
    _check_full_rank(design, feature_names[nonconstant])
    estimates, n_iter = _fit_coefficients(design, problem)

    true_class_probability = _compute_true_class_probability(design, problem, estimates)
    has_extreme_probability = true_class_probability.max() > 1 - SEPARATION_CHECK_MARGIN
    if has_extreme_probability and _is_separated(design, problem.y):
        raise InputError(
            "Complete or quasi-complete separation: a linear combination of the columns of X "
            "predicts a class of y perfectly, so penalty=None has no finite solution. "
            "Choose a penalty."
        )
    if output_count == 1:
        information = _compute_binary_information(
            design, problem, estimates[0], true_class_probability
        )
    else:
        information = _compute_softmax_information(design, problem, estimates)

    transform = np.kron(np.eye(output_count), to_original_units)
    variances = np.sum(transform @ np.linalg.inv(information) * transform, axis=1)
    standard_errors = np.sqrt(variances).reshape(output_count, -1)
    estimates = (transform @ estimates.ravel()).reshape(output_count, -1)
    if output_count > 1:
        estimates = np.vstack([np.zeros(feature_count + 1), estimates])
        standard_errors = np.vstack([np.full(feature_count + 1, np.nan), standard_errors])
    deviance = -2 * problem.sample_weight @ np.log(true_class_probability)
    return LikelihoodFit(estimates, standard_errors, deviance, n_iter)


def _check_size(shape: tuple[int, int], output_count: int) -> None:
    element_count, coefficient_count = shape[0] * shape[1], shape[1] * output_count
    if element_count > MAX_ELEMENTS or coefficient_count > MAX_COEFFICIENTS:
        raise InputError(
            f"penalty=None takes at most {MAX_ELEMENTS:,} elements of X and {MAX_COEFFICIENTS:,} "
            f"coefficients; got {element_count:,} and {coefficient_count:,}. Choose a penalty."
        )


def _to_dense_weighted_rows(problem: Problem) -> Problem:
    """Return the rows of `problem` that have positive weight, with `X` as a float64 array."""
    has_weight = problem.sample_weight > 0
    X = problem.X[has_weight]
    return problem._replace(
        X=np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float),
        y=problem.y[has_weight],
        sample_weight=problem.sample_weight[has_weight],
        offset=None if problem.offset is None else problem.offset[has_weight],
    )


def _standardize(X: Array) -> tuple[Array, Array, Array]:
    """Return the design matrix, the indices of its columns in `X`, and the inverse transform.

    The design matrix is a column of ones followed by the standardized non-constant columns. The
    transform is the matrix that maps its coefficients to the intercept and coefficients of `X`.
    """
    nonconstant = np.flatnonzero(np.ptp(X, axis=0) > 0)
    center, scale = X.mean(axis=0)[nonconstant], X.std(axis=0)[nonconstant]
    design = np.column_stack([np.ones(len(X)), (X[:, nonconstant] - center) / scale])
    to_original_units = np.zeros((X.shape[1] + 1, design.shape[1]))
    to_original_units[0] = np.append(1, -center / scale)
    to_original_units[nonconstant + 1, np.arange(1, design.shape[1])] = 1 / scale
    return design, nonconstant, to_original_units


def _check_full_rank(design: Array, feature_names: Array) -> None:
    """Raise `InputError` for the first column of `design` in the span of those before it."""
    row_count, column_count = design.shape
    if column_count > row_count:
        raise InputError(
            f"penalty=None has no unique solution with {column_count} coefficients and "
            f"{row_count} rows: separation or collinearity is certain. Choose a penalty."
        )
    residual_scale = np.abs(np.diag(linalg.qr(design, mode="r")[0])) / np.sqrt(row_count)
    is_collinear = residual_scale < 1e-7
    if is_collinear.any():
        name = feature_names[is_collinear.argmax() - 1]  # Column 0 is the intercept.
        raise InputError(
            f"Column {format_label(name)} is collinear with the preceding columns of X, so "
            "penalty=None has no unique solution. Drop it, or choose a penalty."
        )


def _fit_coefficients(design: Array, problem: Problem) -> tuple[Array, int]:
    """Return the coefficients of `design`, (n_outputs, n_columns), and the iteration count.

    Solves a ridge problem with a negligible alpha on an orthonormal basis of `design`, where
    convergence does not depend on the columns' correlations.
    """
    Q, R = linalg.qr(design, mode="economic")
    orthonormal_problem = problem._replace(
        X=Q, feature_groups=np.arange(len(R)), penalty_factor=np.ones(len(R))
    )
    solver = PathSolver(orthonormal_problem, make_penalty("ridge"), tol=1e-3, max_iter=200)
    solution = solver.solve_single_alpha(NEGLIGIBLE_ALPHA)
    eta = Q @ np.atleast_2d(solution.coefs[0]).T + solution.intercepts[0]
    if eta.shape[1] > 1:
        eta = eta[:, 1:] - eta[:, :1]  # Relative to the reference class.
    return linalg.solve_triangular(R, Q.T @ eta).T, int(solution.n_iter[0])


def _make_family(link: str) -> families.Binomial:
    return families.Binomial(families.links.Probit() if link == "probit" else None)


def _compute_true_class_probability(design: Array, problem: Problem, estimates: Array) -> Array:
    """Return each row's fitted probability of its observed class."""
    if len(estimates) > 1:
        probabilities = _compute_softmax_probabilities(design, problem, estimates)
        return probabilities[np.arange(len(design)), problem.y]
    eta = design @ estimates[0]
    if problem.offset is not None:
        eta += problem.offset
    with np.errstate(over="ignore"):
        return _make_family(problem.link).fitted((2 * problem.y - 1) * eta)


def _compute_softmax_probabilities(design: Array, problem: Problem, estimates: Array) -> Array:
    eta = np.column_stack([np.zeros(len(design)), design @ estimates.T])
    if problem.offset is not None:
        eta += problem.offset
    return special.softmax(eta, axis=1)


def _compute_binary_information(
    design: Array, problem: Problem, estimates: Array, true_class_probability: Array
) -> Array:
    """Return the observed information matrix for the logit or probit link."""
    # Rows that are fitted exactly contribute no information, and overflow in statsmodels.
    is_informative = true_class_probability < 1 - 1e-12
    model = GLM(
        problem.y[is_informative],
        design[is_informative],
        family=_make_family(problem.link),
        offset=None if problem.offset is None else problem.offset[is_informative],
        freq_weights=problem.sample_weight[is_informative],
    )
    return -model.hessian(estimates, scale=1.0)


def _compute_softmax_information(design: Array, problem: Problem, estimates: Array) -> Array:
    """Return the information matrix, with one block for each pair of non-reference classes.

    statsmodels' multinomial model supports neither weights nor offsets.
    """
    probabilities = _compute_softmax_probabilities(design, problem, estimates)

    def compute_block(row_class: int, column_class: int) -> Array:
        weight = problem.sample_weight * probabilities[:, row_class]
        weight *= (row_class == column_class) - probabilities[:, column_class]
        return (design.T * weight) @ design

    classes = range(1, probabilities.shape[1])
    return np.block([[compute_block(row, column) for column in classes] for row in classes])


def _is_separated(design: Array, y: Array) -> bool:
    """Test for complete or quasi-complete separation (Albert and Anderson, 1984).

    A margin is the linear predictor of a row's observed class minus that of another class. The
    data are separated if some coefficients make all margins non-negative and their sum positive,
    which a linear program decides.
    """
    class_count = y.max() + 1
    contrasts = np.eye(class_count)[:, 1:]
    margins = sparse.vstack(
        [
            sparse.kron(
                sparse.coo_array([contrasts[observed] - contrasts[other]]), design[y == observed]
            )
            for observed, other in permutations(range(class_count), 2)
        ]
    )
    margin_sum = np.ravel(margins.sum(axis=0))
    solution = optimize.linprog(
        -margin_sum, A_ub=-margins, b_ub=np.zeros(margins.shape[0]), bounds=(-1, 1)
    )
    return bool(-solution.fun > 1e-5)
