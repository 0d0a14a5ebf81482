"""Penalized logistic regression at a fixed alpha."""

from numbers import Real
from typing import Any, Self

import numpy as np
lazy import pandas as pd
lazy from scipy.stats import norm

from penlogit.errors import InputError
from penlogit.models.convergence import warn_unconverged
from penlogit.models.inputs import FitInputs, validate_alphas, validate_fit_inputs
from penlogit.models.penalized import BasePenalizedLogit
from penlogit.solver import DEFAULT_MAX_ITER, DEFAULT_TOL, PathSolver, make_penalty
lazy from penlogit.models.likelihood import maximize_likelihood


class PenalizedLogit(BasePenalizedLogit):
    """Logistic regression with a convex, concave or group penalty, at a fixed alpha.

    The objective is::

        -sum_i w_i log p(y_i | intercept + x_i @ beta + offset_i) / sum_i w_i + P(beta)

    where the columns of `X` are standardized (ddof=0) and the intercept is not penalized. `coef_`
    is returned in the units of `X`. With r = `l1_ratio`, and K the number of non-constant columns
    in a group, the penalty P or its derivative P' is:

    - "elastic_net": ``alpha * sum(r * |beta| + (1 - r) * beta**2 / 2)``. "ridge" has r = 0 and
      "lasso" has r = 1.
    - "scad": ``P'(t) = alpha`` for t <= alpha, and ``max(gamma * alpha - t, 0) / (gamma - 1)``
      above that.
    - "mcp": ``P'(t) = max(alpha - t / gamma, 0)``.
    - "group_lasso", "group_scad", "group_mcp": the same functions of each orthonormalized group's
      L2 norm, with ``alpha * sqrt(rank)`` in place of alpha.
    - "composite_mcp": an outer MCP of the sum of a group's inner MCPs, both at ``sqrt(alpha)``
      [1]_.
    - "group_bridge": ``alpha * sum(K**(1 - gamma) * norm(beta_group, 1)**gamma)``.

    More than two classes give multinomial (softmax) regression. A feature's coefficients are then
    penalized by their L2 norm over the classes, so they are selected together, and sum to zero.

    Parameters
    ----------
    penalty : str or None, default="elastic_net"
        One of the ten names above, or None for unpenalized maximum likelihood.
    alpha : float, default=0.01
        The penalty strength, which must be positive. Ignored if `penalty` is None.
    l1_ratio : float, default=0.5
        The weight of the L1 term in "elastic_net", from 0 to 1. Other penalties ignore it.
    gamma : float, default=None
        The concavity parameter: above 2 for SCAD (None gives 3.7), above 1 for MCP (None gives 3),
        and between 0 and 1 for "group_bridge" (None gives 0.5). Convex penalties ignore it.
    feature_groups : array-like of shape (n_features,), mapping or "cluster", default=None
        The groups, which the group penalties, "composite_mcp" included, require. Either a label
        for each column; or a mapping from label to columns, in which an unlisted column is its own
        group; or "cluster", for 60 groups by Ward linkage on the columns' absolute correlations.
    penalty_factor : array-like of shape (n_features,) or mapping, default=None
        Non-negative multipliers of alpha, which are not rescaled: one for each column, or a mapping
        from group labels or columns, where the default is 1. A factor of 0 leaves a column
        unpenalized and removes it from its group. Under "group_lasso", "group_scad" and
        "group_mcp", a group's nonzero factors must be equal.
    link : {"logit", "probit"}, default="logit"
        The link function. "probit" supports only two classes.
    tol : float, default=1e-3
        The maximum violation of the optimality (KKT) conditions, relative to alpha. Under a convex
        penalty or "group_bridge", the final solution is refined beyond it.
    max_iter : int, default=1000
        The maximum number of Newton iterations at each alpha.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The coefficients in the units of `X`; one row for two classes.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts.
    selected_features_ : ndarray of shape (n_selected,)
        The columns with a nonzero coefficient: names if `X` has string names, otherwise indices.
    feature_groups_ : ndarray of shape (n_features,)
        Each column's group label.
    alpha_ : float
        `alpha`, or 0 if `penalty` is None.
    path_ : penlogit.solver.Path
        The solutions from the null model down to `alpha`, as described in `logit_path`. Not
        defined if `penalty` is None.
    stop_reason_ : {"completed", "saturated"}
        "saturated" if the fit stopped because its deviance fell below 1% of the null deviance,
        which indicates separated classes.
    standard_errors_ : ndarray of shape (1, 1 + n_features) or (n_classes, 1 + n_features)
        The Wald standard errors, with the intercept's first. With more than two classes,
        `classes_[0]` is the reference: its coefficients are 0 and its standard errors NaN. Defined
        only if `penalty` is None.
    deviance_ : float
        Minus twice the maximized log-likelihood. Defined only if `penalty` is None.
    n_iter_ : int
        The number of Newton iterations at `alpha`.
    has_offset_ : bool
        Whether `fit` received an offset.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names. Defined only if they are all strings.

    See Also
    --------
    PenalizedLogitCV : Selects alpha from the data.
    logit_path : Computes the solutions at many alphas.

    Notes
    -----
    SCAD and MCP are rescaled by the curvature v of the loss, as in ncvreg and grpreg:
    ``t = v * |beta|`` [2]_. For "scad" and "mcp", v is the column's curvature at the solution. The
    group forms fix v at its value for equal class probabilities, which is 1/4 for the logit link.

    A concave penalty has many local minima. The result is the one that warm starts reach from the
    null model, along the default grid of alphas.

    References
    ----------
    .. [1] Breheny and Huang (2009), for the composite MCP.
    .. [2] Breheny and Huang (2011), for adaptive rescaling.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from penlogit import PenalizedLogit
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = PenalizedLogit("lasso", alpha=0.1).fit(X, y)
    >>> model.selected_features_.tolist()
    ['mean concave points', 'worst radius', 'worst texture', 'worst concave points']
    >>> model.predict(X[:2]).tolist()
    [0, 0]

    Maximum likelihood also gives standard errors and p-values:

    >>> table = PenalizedLogit(None).fit(X[["mean radius"]], y).summary()
    >>> table[["term", "coefficient", "std_error"]].round(1)
              term  coefficient  std_error
    0    intercept         15.2        1.3
    1  mean radius         -1.0        0.1
    """

    def __init__(
        self,
        penalty: str | None = "elastic_net",
        *,
        alpha: float = 0.01,
        l1_ratio: float = 0.5,
        gamma: float | None = None,
        feature_groups: Any = None,
        penalty_factor: Any = None,
        link: str = "logit",
        tol: float = DEFAULT_TOL,
        max_iter: int = DEFAULT_MAX_ITER,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.gamma = gamma
        self.feature_groups = feature_groups
        self.penalty_factor = penalty_factor
        self.link = link
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """Fit the model at `alpha`.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
            The training data, which must be numeric and finite.
        y : array-like of shape (n_samples,)
            The class labels, of 2 to 100 classes. With two, the one that sorts last is positive.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. Integer weights are equivalent to repeated samples.
        offset : array-like of shape (n_samples,) or (n_samples, n_classes), default=None
            A fixed term of the linear predictor; 2-D for more than two classes. If it is given,
            the prediction methods require one too.

        Returns
        -------
        self : PenalizedLogit
            The fitted estimator.

        Raises
        ------
        InputError
            If an argument or a parameter is invalid, or if `penalty` is None and the data are
            separated or collinear.

        Warns
        -----
        ConvergenceWarning
            If `max_iter` is reached before `tol`.
        """
        # A previous fit with another `penalty` may have set attributes that this one does not.
        for attribute in ("path_", "standard_errors_", "deviance_"):
            self.__dict__.pop(attribute, None)
        if self.penalty is None:
            self._fit_unpenalized(validate_fit_inputs(self, None, X, y, sample_weight, offset))
            return self

        penalty = make_penalty(self.penalty, self.l1_ratio, self.gamma)
        if not isinstance(self.alpha, Real):
            raise InputError(f"alpha must be a number; got {self.alpha!r}.")
        validate_alphas([self.alpha])
        inputs = validate_fit_inputs(self, penalty, X, y, sample_weight, offset)
        self.alpha_ = float(self.alpha)
        solver = PathSolver(inputs.problem, penalty, self.tol, self.max_iter)
        solution = solver.solve_single_alpha(self.alpha_)
        self.path_ = solver.build_path(len(solver.alphas), solution.stop_reason)
        if not solution.converged[0]:
            warn_unconverged(
                "The fit",
                max_iter=self.max_iter,
                tol=self.tol,
                alpha=self.alpha_,
                kkt_violation=solver.results.kkt_violation[-1, -1],
            )
        n_iter = max(solution.n_iter[0], 1)  # scikit-learn requires a positive `n_iter_`.
        self._set_fitted_attributes(inputs, solution.coefs[0], solution.intercepts[0], n_iter)
        self.stop_reason_ = solution.stop_reason
        return self

    def summary(self) -> pd.DataFrame:
        """Tabulate the intercept and the coefficients of the selected features.

        A penalized fit has no standard errors or p-values, because those that ignore the
        selection overstate the evidence.

        Returns
        -------
        table : DataFrame
            One row for each term and each class other than `classes_[0]`. The columns are `term`,
            `group`, `class`, `reference_class` (always `classes_[0]`), `coefficient` and, under
            the logit link, `odds_ratio`. With more than two classes, `coefficient` is the class's
            row of `coef_` minus the reference class's row.

            If `penalty` is None, there are also the Wald `std_error`, the 95% limits `ci_low` and
            `ci_high`, their exponentials `odds_ratio_low` and `odds_ratio_high` under the logit
            link, and the two-sided `p_value`.
        """
        table = super().summary()
        if not hasattr(self, "standard_errors_"):
            return table
        standard_errors = self.standard_errors_
        if len(self.classes_) > 2:
            standard_errors = standard_errors[1:]
        is_tabulated = np.append(True, self.coef_.any(axis=0))  # The intercept always is.
        table["std_error"] = standard_errors[:, is_tabulated].ravel()
        half_width = norm.ppf(0.975) * table["std_error"]
        table["ci_low"] = table["coefficient"] - half_width
        table["ci_high"] = table["coefficient"] + half_width
        if self.link == "logit":
            with np.errstate(over="ignore"):
                table[["odds_ratio_low", "odds_ratio_high"]] = np.exp(table[["ci_low", "ci_high"]])
        table["p_value"] = 2 * norm.sf(abs(table["coefficient"] / table["std_error"]))
        return table

    def _fit_unpenalized(self, inputs: FitInputs) -> None:
        """Maximize the likelihood and set the fitted attributes."""
        result = maximize_likelihood(inputs.problem, inputs.feature_names)
        coef, intercept = result.estimates[:, 1:], result.estimates[:, 0]
        self._set_fitted_attributes(inputs, coef, intercept, result.n_iter)
        self.standard_errors_ = result.standard_errors
        self.deviance_ = result.deviance
        self.alpha_ = 0.0
        self.stop_reason_ = "completed"
