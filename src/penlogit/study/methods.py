"""The study's methods: the paper's five and two baselines.

`study.json` stores the class names and parameter names of these estimators.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

from penlogit.datasets.scenarios import Draw, Scenario
from penlogit.evaluation.firth import FirthLogit
from penlogit.evaluation.methods import PAPER_METHODS, make_paper_methods
from penlogit.models.base import LinearClassifier

ORACLE_METHOD = "Oracle Firth"
BAYES_METHOD = "Best possible"
# Above this ratio of rows to features, LDA's lsqr solver gives the same classifier as its SVD
# solver in half the time.
_LSQR_MIN_ROWS_PER_FEATURE = 1.25

type Grouping = Callable[[Draw], np.ndarray]


class OracleFirth(FirthLogit):
    """Firth's logistic regression on the feature indices `columns`, with zeros elsewhere."""

    def __init__(self, columns: np.ndarray) -> None:
        super().__init__()
        self.columns = columns

    def fit(self, X: Any, y: Any) -> OracleFirth:
        """Fit on ``X[:, columns]``, and expand `coef_` to all features."""
        super().fit(X[:, self.columns], y)
        self.n_features_in_ = X.shape[1]
        coef = np.zeros((1, X.shape[1]))
        coef[:, self.columns] = self.coef_
        self.coef_ = coef
        return self


class TrueModel(LinearClassifier):
    """The Bayes classifier of `scenario`, whose accuracy is an upper bound for every method."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario

    def fit(self, X: Any, y: Any) -> TrueModel:
        """Set the fitted attributes from the scenario. `X` and `y` are ignored."""
        self.classes_ = np.array([0, 1])
        self.coef_ = self.scenario.oracle_coef[None]
        self.intercept_ = np.array([self.scenario.intercept])
        return self

    def decision_function(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Return the true log-odds, including any nonlinear term, plus `offset`."""
        log_odds = self.scenario.compute_log_odds(X)
        return log_odds if offset is None else log_odds + offset


def study_methods(
    *names: str, grouping: Grouping | None = None, **options: Any
) -> dict[str, Callable[[Draw], Any]]:
    """Return the study's methods, for the `methods` argument of `run_study`.

    Parameters
    ----------
    *names : str
        Any of "Fisher", "SCAD-L", "NET-L", "gMCP-L", "GB-L", "Oracle Firth" and "Best possible".
        With no names, all seven are returned.
    grouping : callable, default=None
        Maps a `Draw` to group labels of shape (n_features,). None uses ``draw.groups``.
    **options
        Parameters of `PenalizedLogitCV` for the four penalized methods.

    Returns
    -------
    methods : dict of str to callable
        By name, a function from a `Draw` to an unfitted estimator. The penalized methods
        cross-validate on ``draw.folds``.

    References
    ----------
    .. [1] Zhuang, Li, Lin and Wen. "Disease diagnosis based on penalized logistic regression" (in
       Chinese). Fujian Agriculture and Forestry University.

    Examples
    --------
    >>> from penlogit.datasets.scenarios import paper_scenario
    >>> methods = study_methods("NET-L", "Best possible", l1_ratio=0.8)
    >>> methods["NET-L"](paper_scenario(5).draw(n=50)).l1_ratio
    0.8
    """
    factories: dict[str, Any] = {
        name: partial(_build_paper_estimator, name, grouping, options) for name in PAPER_METHODS
    }
    factories[ORACLE_METHOD] = _build_oracle
    factories[BAYES_METHOD] = _build_bayes_classifier
    return {name: factories[name] for name in names or factories}


def build_estimator(method: Any, draw: Draw) -> Any:
    """Return an unfitted estimator, with every `random_state` that is None seeded from `draw`.

    `method` is an estimator, which is cloned, or a function from a `Draw` to an estimator.
    """
    estimator = clone(method) if hasattr(method, "fit") else method(draw)
    # The last element separates this random stream from those of the data and the test set.
    seed_sequence = np.random.SeedSequence([draw.replicate, draw.scenario.number, draw.n, 2])
    seed = int(seed_sequence.generate_state(1)[0])
    unseeded_parameters = [
        name
        for name, value in estimator.get_params().items()
        if name.split("__")[-1] == "random_state" and value is None
    ]
    return estimator.set_params(**dict.fromkeys(unseeded_parameters, seed))


def _build_paper_estimator(
    name: str, grouping: Grouping | None, options: dict[str, Any], draw: Draw
) -> Any:
    feature_groups = grouping(draw) if grouping else draw.groups
    options = {"cv": PredefinedSplit(draw.folds)} | options
    estimator = make_paper_methods(feature_groups, **options)[name]
    row_count, feature_count = draw.X.shape
    if name == "Fisher" and row_count > _LSQR_MIN_ROWS_PER_FEATURE * feature_count:
        estimator.set_params(solver="lsqr")
    return estimator


def _build_oracle(draw: Draw) -> OracleFirth:
    return OracleFirth(draw.scenario.support)


def _build_bayes_classifier(draw: Draw) -> TrueModel:
    return TrueModel(draw.scenario)
