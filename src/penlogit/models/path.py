"""The regularization path, with no selection of alpha."""

from typing import Any

from penlogit.models.convergence import warn_unconverged
from penlogit.models.inputs import validate_alphas, validate_fit_inputs
from penlogit.models.linear import PenalizedLogit
from penlogit.solver import DEFAULT_ALPHA_COUNT, SATURATED, Path, PathSolver, make_penalty


def logit_path(
    X: Any,
    y: Any,
    penalty: str = "elastic_net",
    *,
    alphas: Any = DEFAULT_ALPHA_COUNT,
    sample_weight: Any = None,
    offset: Any = None,
    **options: Any,
) -> Path:
    """Compute the regularization path of penalized logistic regression.

    Minimizes the objective of `PenalizedLogit`, the mean negative log-likelihood plus a penalty
    on the standardized coefficients, at each alpha in descending order with warm starts.

    Parameters
    ----------
    X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
        The training data, which must be numeric and finite.
    y : array-like of shape (n_samples,)
        The class labels. With two classes, the one that sorts last is positive.
    penalty : str, default="elastic_net"
        Any penalty of `PenalizedLogit` other than None.
    alphas : int or array-like of shape (n_alphas,), default=100
        The positive penalty strengths, or their number; at most 10,000. A number gives a
        logarithmic grid from the smallest alpha that selects no feature down to 0.01 times that.
        For ridge, the grid starts at that alpha of ``l1_ratio=0.001`` and ends at 1e-5 times it.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative weights. Integer weights are equivalent to repeated samples.
    offset : array-like of shape (n_samples,) or (n_samples, n_classes), default=None
        A fixed term of the linear predictor; 2-D for more than two classes.
    **options : dict
        `l1_ratio`, `gamma`, `feature_groups`, `penalty_factor`, `link`, `tol` and `max_iter`, as
        in `PenalizedLogit`.

    Returns
    -------
    path : penlogit.solver.Path
        A named tuple, whose fields include:

        alphas : ndarray of shape (n_alphas,)
            The alphas that were solved, in descending order.
        coefs : ndarray of shape (n_alphas, n_features) or (n_alphas, n_classes, n_features)
            The coefficients in the units of `X`; 3-D for more than two classes.
        intercepts : ndarray of shape (n_alphas,) or (n_alphas, n_classes)
            The intercepts.
        stop_reason : {"completed", "saturated"}
            "saturated" if the path ends early, before the first alpha whose deviance is below 1%
            of the null deviance.
        converged : ndarray of bool of shape (n_alphas,)
            False where `max_iter` was reached before `tol`.
        n_iter : ndarray of shape (n_alphas,)
            The number of Newton iterations at each alpha.

    Warns
    -----
    ConvergenceWarning
        If the fit at any alpha does not converge.

    See Also
    --------
    PenalizedLogit : The model at one alpha, with the penalties' definitions and references.
    PenalizedLogitCV : Selects alpha from the data.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from penlogit import logit_path
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> path = logit_path(X, y, "lasso", alphas=[0.1, 1.0])
    >>> path.alphas.tolist(), path.coefs.shape
    ([1.0, 0.1], (2, 30))
    >>> (path.coefs != 0).sum(axis=1).tolist()
    [0, 4]
    """
    if "alpha" in options:
        raise TypeError(f"logit_path takes alphas, not alpha; got alpha={options['alpha']!r}.")
    estimator = PenalizedLogit(penalty, **options)
    solver_penalty = make_penalty(penalty, estimator.l1_ratio, estimator.gamma)
    alphas = validate_alphas(alphas)
    inputs = validate_fit_inputs(estimator, solver_penalty, X, y, sample_weight, offset)
    solver = PathSolver(inputs.problem, solver_penalty, estimator.tol, estimator.max_iter)
    solver.set_alphas(solver.make_grid(alphas))
    solver.solve_until(len(solver.alphas))
    # A saturated fit is not a solution, so it is returned only if there is no other.
    solved_count = int((solver.results.status != SATURATED).sum())
    stop_reason = "completed" if solved_count == len(solver.alphas) else "saturated"
    path = solver.build_path(max(solved_count, 1), stop_reason)
    if not path.converged.all():
        first_unconverged = path.converged.argmin()
        warn_unconverged(
            f"{sum(~path.converged)} of the path's {len(path.alphas)} fits",
            max_iter=estimator.max_iter,
            tol=estimator.tol,
            alpha=path.alphas[first_unconverged],
            kkt_violation=solver.results.kkt_violation[first_unconverged, -1],
        )
    return path
