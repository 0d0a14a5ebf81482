"""Read one JSON request per line; cross-validate, refit, and write the time and the model.

The cross-validation of adelie and skglm does not accept these folds and penalties, so their solvers
are called fold by fold. None of these peers standardizes, so X is standardized once, untimed.
"""

import json
import sys
import time
import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

ALPHA_MIN_RATIO = 0.01  # penlogit's value, which gives a shorter path than these peers' defaults.


def to_column_major(X):
    return sparse.csc_matrix(X) if sparse.issparse(X) else np.asfortranarray(X)


def cross_validate(fit_path, X, y, folds):
    """Return the alpha, coefficients and intercept with the lowest held-out deviance.

    `fit_path(X, y, alphas)` returns (alphas, coefs, intercepts); `alphas=None` is the default grid.
    """
    alphas, coefs, intercepts = fit_path(X, y, None)
    losses = np.zeros(len(alphas))
    for fold in np.unique(folds):
        is_test = folds == fold
        _, fold_coefs, fold_intercepts = fit_path(to_column_major(X[~is_test]), y[~is_test], alphas)
        # A path that ended early uses its last model for the remaining alphas.
        model_indices = np.minimum(np.arange(len(alphas)), len(fold_coefs) - 1)
        eta = (X[is_test] @ fold_coefs.T + fold_intercepts)[:, model_indices]
        losses += (np.logaddexp(0, eta) - y[is_test, None] * eta).sum(axis=0)
    best_index = losses.argmin()
    return alphas[best_index], coefs[best_index], intercepts[best_index]


def fit_adelie(X, y, folds, group_starts, request):
    import adelie

    def fit_path(X, y, alphas):
        if alphas is None:
            alphas = request.get("alphas")
        state = adelie.grpnet(
            adelie.matrix.sparse(X) if sparse.issparse(X) else X,
            adelie.glm.binomial(y),
            groups=group_starts,
            alpha=0.5 if request["penalty"] == "elastic_net" else 1.0,
            lmda_path=None if alphas is None else np.array(alphas),
            min_ratio=ALPHA_MIN_RATIO,
            early_exit="alphas" not in request,
            progress_bar=False,
        )
        return np.array(state.lmdas), state.betas.toarray(), np.array(state.intercepts)

    return cross_validate(fit_path, X, y, folds)


def fit_skein_glm(X, y, folds, group_starts, request):
    import skein_glm
    from sklearn.model_selection import PredefinedSplit

    family = "Multinomial" if y.max() > 1 else "Logistic"
    estimator_class = getattr(skein_glm, f"{family}{request['penalty'].upper()}PathCV")
    model = estimator_class(cv=PredefinedSplit(folds), lambda_min_ratio=ALPHA_MIN_RATIO).fit(X, y)
    return model.lambda_best_, model.coef_, model.intercept_


def fit_skglm(X, y, folds, group_starts, request):
    from skglm import datafits, penalties, solvers

    deadline = time.perf_counter() + request["timeout"]
    penalty_classes = {"scad": (penalties.SCAD, 3.7), "mcp": (penalties.MCPenalty, 3.0)}
    penalty_class, gamma = penalty_classes[request["penalty"]]
    solver = solvers.AndersonCD(ws_strategy="fixpoint", fit_intercept=True)

    def fit_path(X, y, alphas):
        if alphas is None:
            alpha_max = np.abs(X.T @ (y - y.mean())).max() / len(y)
            alphas = alpha_max * np.geomspace(1, ALPHA_MIN_RATIO, 100)
        solutions = [np.zeros(X.shape[1] + 1)]  # The coefficients, then the intercept.
        for alpha in alphas:
            if time.perf_counter() > deadline:
                raise TimeoutError
            warm_start = solutions[-1].copy()
            eta = X @ warm_start[:-1] + warm_start[-1]
            problem = X, 2 * y - 1, datafits.Logistic(), penalty_class(alpha, gamma)
            solutions.append(solver.solve(*problem, warm_start, eta)[0])
        path = np.array(solutions[1:])
        return alphas, path[:, :-1], path[:, -1]

    return cross_validate(fit_path, X, y, folds)


FIT_FUNCTIONS = {"adelie": fit_adelie, "skein_glm": fit_skein_glm, "skglm": fit_skglm}


def compute_standardization(X, groups, orthonormalize):
    """Return (center, transform, group_starts), where `(X - center) @ transform` is standardized.

    With `orthonormalize`, each group becomes orthonormal and contiguous; otherwise `group_starts`
    is None. Sparse columns are scaled but not centered, which would make them dense.
    """
    scaler = StandardScaler(with_mean=False).fit(X)
    center = np.zeros(X.shape[1]) if sparse.issparse(X) else scaler.mean_
    transform = sparse.diags((scaler.var_ > 0) / scaler.scale_).tocsc()
    if not orthonormalize:
        return center, transform, None
    columns_by_group = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    bases = []
    for columns in columns_by_group:
        centered = np.asarray(X[:, columns] - scaler.mean_[columns])
        standardized = centered @ transform[:, columns][columns]
        _, singular_values, Vt = np.linalg.svd(standardized, full_matrices=False)
        basis = Vt.T / np.maximum(singular_values, 1e-300) * len(centered) ** 0.5
        bases.append(basis[:, singular_values > 1e-6])
    transform = transform[:, np.concatenate(columns_by_group)] @ sparse.block_diag(bases)
    group_bounds = np.unique(np.cumsum([0] + [basis.shape[1] for basis in bases]))
    return center, transform, group_bounds[:-1]


def read_problem(request):
    """Return X, y, groups and folds from the files that the request names."""

    def read_array(name):
        return np.fromfile(Path(request["directory"], name))

    if request["sparse"]:
        indices = read_array("rows").astype(int), read_array("columns").astype(int)
        X = sparse.csc_matrix((read_array("X"), indices), request["shape"])
    else:
        X = read_array("X").reshape(request["shape"])
    return X, read_array("y"), read_array("groups"), read_array("folds").astype(int)


def handle_request(peer, request):
    X, y, groups, folds = read_problem(request)
    center, transform, group_starts = compute_standardization(
        X, groups, orthonormalize=request["penalty"] == "group_lasso"
    )
    Z = to_column_major((X if request["sparse"] else X - center) @ transform)
    start = time.perf_counter()
    try:
        alpha, coef, intercept = FIT_FUNCTIONS[peer](Z, y, folds, group_starts, request)
    except TimeoutError:
        return {"timed_out": True}
    except Exception as error:
        return {"error": repr(error)}
    seconds = time.perf_counter() - start
    coef = np.atleast_2d(coef) @ transform.T
    terms = np.column_stack([np.ravel(intercept) - coef @ center, coef])
    return {"seconds": seconds, "alpha": float(alpha), "terms": terms.tolist()}


def main():
    warnings.simplefilter("ignore")
    peer = sys.argv[1]
    for line in sys.stdin:
        response = handle_request(peer, json.loads(line))
        print(json.dumps(response | {"version": version(peer)}), flush=True)


if __name__ == "__main__":
    main()
