"""The paper's six simulation scenarios, and the components to define others."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.special import expit
lazy import pandas as pd

from penlogit.errors import InputError
lazy from penlogit.models.clustering import cluster_columns

SCENARIO_NUMBERS = range(1, 7)
SAMPLE_SIZES = (200, 500, 1000)
FEATURE_COUNT = 300
FOLD_COUNT = 10
CLUSTER_COUNT = 60


@dataclass(frozen=True, eq=False)
class Normal:
    """A multivariate normal distribution of the features, with mean zero.

    Linear models are scored by numerical integration in a scenario with this distribution and no
    nonlinear term.

    Parameters
    ----------
    mixing : ndarray of shape (n_factors, n_features)
        A sample is a row of independent standard normal values times `mixing`, so the covariance
        is ``mixing.T @ mixing``. It may be singular.

    Examples
    --------
    >>> distribution = Normal(np.array([[1.0, 2.0]]))
    >>> distribution(np.random.default_rng(0), 5).shape
    (5, 2)
    """

    mixing: np.ndarray

    @classmethod
    def with_covariance(cls, covariance: np.ndarray) -> Normal:
        """Create the distribution from its covariance matrix.

        Parameters
        ----------
        covariance : array-like of shape (n_features, n_features)
            A positive definite matrix.

        Returns
        -------
        distribution : Normal
            Its `mixing` is the upper Cholesky factor of `covariance`.

        Raises
        ------
        InputError
            If `covariance` is not square or not positive definite.

        Examples
        --------
        >>> Normal.with_covariance(np.diag([4.0, 9.0])).mixing.tolist()
        [[2.0, 0.0], [0.0, 3.0]]
        """
        try:
            return cls(np.linalg.cholesky(covariance).T)
        except np.linalg.LinAlgError as error:
            raise InputError(
                "`covariance` must be square and positive definite; the Cholesky factorization of "
                f"the array of shape {np.shape(covariance)} failed."
            ) from error

    def __call__(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """Return a sample of shape (n, n_features)."""
        return rng.standard_normal((n, len(self.mixing))) @ self.mixing


@dataclass(frozen=True, eq=False)
class Scenario:
    """A data-generating process: y ~ Bernoulli(expit(intercept + X @ coef + nonlinear(X))).

    Parameters
    ----------
    number : int
        A positive identifier, which is also part of each data set's seed. The paper's scenarios
        are 1 to 6.
    title : str
        The scenario's name in figures and tables.
    predictors : Normal or callable
        ``predictors(rng, n)`` returns an array of shape (n, n_features), sampled with the
        `numpy.random.Generator` `rng`.
    coef : array-like of shape (n_features,)
        The true coefficients.
    groups : array-like of shape (n_features,), default=None
        Each feature's group label. If None, the features of each data set are clustered.
    intercept : float, default=0.0
        The true intercept.
    nonlinear : callable, default=None
        Maps `X` to an array of shape (n,) that is added to the log-odds.
    minimal_coef : array-like of shape (n_features,), default=None
        For collinear features, the coefficients with the smallest support that give the same
        log-odds as `coef`. None means `coef`.

    Raises
    ------
    InputError
        If `number` is not a positive integer, or `predictors`, `coef` and `groups` disagree on
        the number of features.

    Examples
    --------
    >>> scenario = Scenario(7, "Small", autoregressive(0.5, p=4), coef=[2, 0, -1, 0])
    >>> scenario.support.tolist()
    [0, 2]
    """

    number: int
    title: str
    predictors: Callable[[np.random.Generator, int], np.ndarray]
    coef: np.ndarray
    groups: np.ndarray | None = None
    intercept: float = 0.0
    nonlinear: Callable[[np.ndarray], np.ndarray] | None = None
    minimal_coef: np.ndarray | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.number, int | np.integer) or self.number < 1:
            raise InputError(f"`number` must be a positive integer; got number={self.number!r}.")
        object.__setattr__(self, "coef", np.asarray(self.coef, dtype=float))
        feature_count = len(self.coef)
        sample_shape = np.shape(self.predictors(np.random.default_rng(0), 2))
        if sample_shape != (2, feature_count):
            raise InputError(
                f"Scenario {self.number} has {feature_count} coefficients, so `predictors(rng, 2)` "
                f"must have shape (2, {feature_count}); got {sample_shape}."
            )
        if self.groups is not None and len(self.groups) != feature_count:
            raise InputError(
                f"`groups` of scenario {self.number} must have one group label for each of "
                f"{feature_count} features; got {len(self.groups)}."
            )

    @property
    def oracle_coef(self) -> np.ndarray:
        """The sparsest true coefficients: `minimal_coef` if it is given, otherwise `coef`."""
        if self.minimal_coef is None:
            return self.coef
        return np.asarray(self.minimal_coef, dtype=float)

    @property
    def support(self) -> np.ndarray:
        """The indices of the nonzero entries of `oracle_coef`."""
        return np.flatnonzero(self.oracle_coef)

    def compute_log_odds(self, X: np.ndarray) -> np.ndarray:
        """Return the true log-odds, of shape (n,), for `X` of shape (n, n_features)."""
        linear_predictor = self.intercept + X @ self.coef
        if self.nonlinear is None:
            return linear_predictor
        return linear_predictor + self.nonlinear(X)

    def draw(self, n: int, replicate: int = 0) -> Draw:
        """Sample a data set with the seed ``[replicate, number, n]``.

        Parameters
        ----------
        n : int
            Number of rows.
        replicate : int, default=0
            Index of the Monte-Carlo replicate.

        Returns
        -------
        draw : Draw
            The same arguments always give the same data set.

        Examples
        --------
        >>> paper_scenario(1).draw(n=200, replicate=3).X.shape
        (200, 300)
        """
        rng = np.random.default_rng([replicate, self.number, n])
        X = np.asarray(self.predictors(rng, n), dtype=float)
        y = (rng.random(n) < expit(self.compute_log_odds(X))).astype(int)
        return Draw(self, n, replicate, X, y)


@dataclass(frozen=True, eq=False)
class Draw:
    """A simulated data set, with the feature groups and the folds that all methods share.

    Parameters
    ----------
    scenario : Scenario
        The process that generated the data.
    n : int
        The sample size in the seed. It is unchanged by `select_rows`.
    replicate : int
        The replicate index in the seed.
    X : ndarray of shape (n_samples, n_features)
        The features.
    y : ndarray of shape (n_samples,)
        The outcomes, 0 or 1.

    Attributes
    ----------
    groups : ndarray of shape (n_features,)
        The scenario's group labels or, if it has none, at most 60 clusters of the columns of `X`.
    folds : ndarray of shape (n_samples,)
        Each row's stratified fold, from 0 to 9.

    Examples
    --------
    >>> draw = paper_scenario(5).draw(n=100)
    >>> draw.groups[:7].tolist()
    [0, 0, 0, 0, 0, 1, 1]
    >>> np.bincount(draw.folds).tolist()
    [10, 10, 10, 10, 10, 10, 10, 10, 10, 10]
    """

    scenario: Scenario
    n: int
    replicate: int
    X: np.ndarray
    y: np.ndarray

    @cached_property
    def groups(self) -> np.ndarray:
        """Each feature's group label."""
        if self.scenario.groups is not None:
            return np.asarray(self.scenario.groups)
        return cluster_columns(self.X, n_groups=min(CLUSTER_COUNT, self.X.shape[1]))

    @cached_property
    def folds(self) -> np.ndarray:
        """Each row's fold index."""
        # The rows are independent, so a round-robin assignment within each class needs no shuffle.
        order_by_class = np.argsort(self.y, kind="stable")
        return np.argsort(order_by_class) % FOLD_COUNT

    def select_rows(self, mask: np.ndarray) -> Draw:
        """Return the rows where `mask` is true. `groups` and `folds` are recomputed from them."""
        return replace(self, X=self.X[mask], y=self.y[mask])

    def export(self, output_directory: str | Path) -> None:
        """Write the data set as two CSV files, with folds and groups numbered from 1 as in R.

        Parameters
        ----------
        output_directory : str or Path
            Created if necessary. It receives `data.csv`, with the columns y, fold, x1, x2 and so
            on, and `variables.csv`, with the columns variable, group and coef.

        Examples
        --------
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as directory:
        ...     paper_scenario(6).draw(n=50).export(directory)
        ...     sorted(path.name for path in Path(directory).iterdir())
        ['data.csv', 'variables.csv']
        """
        feature_names = [f"x{index + 1}" for index in range(self.X.shape[1])]
        data = pd.DataFrame(self.X, columns=feature_names)
        data.insert(0, "y", self.y.astype(int))
        data.insert(1, "fold", self.folds + 1)
        group_numbers = pd.factorize(self.groups)[0] + 1
        variables = pd.DataFrame(
            {"variable": feature_names, "group": group_numbers, "coef": self.scenario.coef}
        )
        Path(output_directory).mkdir(parents=True, exist_ok=True)
        data.to_csv(Path(output_directory, "data.csv"), index=False)
        variables.to_csv(Path(output_directory, "variables.csv"), index=False)


def autoregressive(rho: float, p: int = FEATURE_COUNT) -> Normal:
    """Create a normal distribution with unit variances and AR(1) correlation.

    Parameters
    ----------
    rho : float
        Features i and j have correlation ``rho ** abs(i - j)``. It must be in (-1, 1).
    p : int, default=300
        Number of features.

    Returns
    -------
    distribution : Normal
        A value for the `predictors` of a `Scenario`.

    Examples
    --------
    >>> mixing = autoregressive(0.5, p=3).mixing
    >>> (mixing.T @ mixing)[0].tolist()
    [1.0, 0.5, 0.25]
    """
    indices = np.arange(p)
    return Normal.with_covariance(rho ** abs(indices[:, None] - indices))


def make_grouped_normal(
    groups: np.ndarray, within_correlation: float = 0.5, factor_correlation: float = 0.6
) -> Normal:
    """Create a factor model with unit variances and one latent factor for each group.

    Parameters
    ----------
    groups : ndarray of int of shape (n_features,)
        Each feature's group index.
    within_correlation : float, default=0.5
        The correlation within a group, which is the fraction of variance due to its factor.
    factor_correlation : float, default=0.6
        The factors of groups j and k have correlation ``factor_correlation ** abs(j - k)``.
    """
    factor_covariance = factor_correlation ** abs(groups[:, None] - groups)
    noise_covariance = (1 - within_correlation) * np.eye(len(groups))
    return Normal.with_covariance(within_correlation * factor_covariance + noise_covariance)


def padded(*leading: float, p: int = FEATURE_COUNT) -> np.ndarray:
    """Pad coefficients with zeros.

    Parameters
    ----------
    *leading : float
        The first coefficients.
    p : int, default=300
        Total number of coefficients.

    Returns
    -------
    coef : ndarray of shape (p,)
        `leading`, followed by zeros.

    Examples
    --------
    >>> padded(2, -1, p=4).tolist()
    [2.0, -1.0, 0.0, 0.0]
    """
    return np.pad(np.array(leading, dtype=float), (0, p - len(leading)))


@cache
def paper_scenario(number: int) -> Scenario:
    """Return one of the paper's six scenarios, each with 300 normal features.

    Parameters
    ----------
    number : {1, 2, 3, 4, 5, 6}
        1 to 3 have AR(1) correlation 0.1, 0.5 and 0.8, and 4 is 1 with exact collinearity. 5 and
        6 have groups, without and with zero coefficients inside the active groups.

    Returns
    -------
    scenario : Scenario
        A cached instance. Do not modify its arrays.

    Raises
    ------
    InputError
        If `number` is not 1 to 6.

    References
    ----------
    .. [1] Zhuang, Li, Lin and Wen. "Disease diagnosis based on penalized logistic regression" (in
       Chinese). Fujian Agriculture and Forestry University.
    .. [2] Wei and Huang (2010), whose factor model is assumed for scenarios 5 and 6.

    Examples
    --------
    >>> scenario = paper_scenario(4)
    >>> scenario.title, len(scenario.support)
    ('Exact collinearity', 6)
    """
    coef = padded(-2, 1, 1, 0.5, -1, 1, 2, 3.5)
    if number in (1, 2, 3):
        strength, rho = [("Weak", 0.1), ("Moderate", 0.5), ("Strong", 0.8)][number - 1]
        return Scenario(number, f"{strength} correlation", autoregressive(rho), coef)
    if number == 4:
        mixing = autoregressive(0.1).mixing
        mixing[:, 0] = mixing[:, 1:4] @ [2, 4, 2]
        minimal_coef = padded(-1.75, 0.5, 0, 0, -1, 1, 2, 3.5)
        return Scenario(4, "Exact collinearity", Normal(mixing), coef, minimal_coef=minimal_coef)
    if number == 5:
        groups = np.arange(FEATURE_COUNT) // 5
        coef = padded(0.5, 1, 1.5, 2, 2.5, 2, 2, 2, 2, 2)
        return Scenario(5, "Groups without zeros", make_grouped_normal(groups), coef, groups)
    if number == 6:
        groups = np.repeat(np.arange(74), [5] * 4 + [4] * 70)
        coef = padded(-3, -2, -1, 1, 2, -3, -2, -1, 1, 0, *[0] * 10, 2, -2, 1, 1.5, -1.5, 1.5)
        return Scenario(6, "Groups with zeros", make_grouped_normal(groups), coef, groups)
    raise InputError(f"The paper's scenarios are numbered 1 to 6; got {number!r}.")
