"""One call from a table of patients to a validated model."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from penlogit.clinical.cohort import Cohort, read_cohort
from penlogit.clinical.io.reader import read_table
from penlogit.clinical.io.table import Table
from penlogit.clinical.model.saved_model import Model
from penlogit.clinical.options import Options, check_options
from penlogit.clinical.reporting.publishing import (
    ANALYSIS,
    check_destination,
    write_report_directory,
)
from penlogit.clinical.schema.inference import Schema
from penlogit.clinical.schema.roles import Role
from penlogit.evaluation.metrics import count_minority_class
from penlogit.plots.metric_formats import METRIC_FORMATS

# Lazy, so that an invalid table is reported before these slow imports.
lazy from penlogit.clinical import fitting
lazy from penlogit.clinical.export import export_model
lazy from penlogit.evaluation.nested import cross_fit
lazy from penlogit.evaluation.stability import run_bootstrap

if TYPE_CHECKING:  # A dataclass would resolve a lazy import to read its field's type.
    from penlogit.evaluation.nested import Validation


@dataclass(frozen=True, repr=False)
class Analysis:
    """The result of `analyze`.

    Attributes
    ----------
    model : Model
        The recommended method, fitted to all rows.
    performance : DataFrame
        Out-of-fold `estimate`, with the 95% interval `low` to `high`, indexed by method and
        metric. The method "Recommended" is the whole procedure, including the choice of method.
    selected : list of str
        The names of the variables in `model`.
    schema : Schema
        The role and encoding of each column.
    cohort : Cohort
        The encoded predictors and outcome of the n_rows rows that have an outcome.
    options : Options
        The validated options.
    scores : DataFrame of shape (n_methods, 4)
        The inner cross-validation on all rows, from which the method was recommended: `size`,
        `deviance`, `excess_deviance` over the best method, and its standard error `se`.
    validation : Validation
        The splits and predictions of the outer cross-validation.
    resampled_variables : list of list of str
        The variables that the recommended method selects in each bootstrap sample.
    resampled_risks : ndarray of shape (n_bootstraps, n_rows)
        Each row's risk from the model of each bootstrap sample.
    risk : ndarray of shape (n_rows,)
        Each row's risk from `model`. These are in-sample predictions.
    skipped : dict of str to str
        The reason for each default method that was not run.
    converged : bool
        Whether all fits converged while `model` was tuned.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from penlogit import analyze
    >>> table = load_breast_cancer(as_frame=True).frame[["mean radius", "mean texture", "target"]]
    >>> options = dict(methods="Fisher", folds=3, repeats=1, bootstraps=2, jobs=1)
    >>> analysis = analyze(table, "target", positive=0, **options)
    >>> analysis.selected, analysis.risk.shape
    (['mean radius', 'mean texture'], (569,))
    """

    schema: Schema
    cohort: Cohort
    options: Options
    model: Model
    scores: pd.DataFrame
    validation: Validation
    resampled_variables: list[list[str]]
    resampled_risks: np.ndarray
    risk: np.ndarray
    skipped: dict[str, str] = field(default_factory=dict)
    converged: bool = True

    @cached_property
    def performance(self) -> pd.DataFrame:
        """Out-of-fold estimates and 95% intervals, by method and metric."""
        return self.validation.summarize_metrics()

    @property
    def selected(self) -> list[str]:
        """The names of the variables in `model`."""
        return [variable.name for variable in self.model.variables]

    def __repr__(self) -> str:
        auc = self.performance.loc[("Recommended", "auc"), "estimate"]
        auc_text = METRIC_FORMATS["auc"].format_value(auc)
        size = f"{len(self.selected):,} of {len(self.cohort.variables):,} variables"
        return f"{self.model.method} with {size}, held-out AUC {auc_text}"


def analyze(table: Any, target: str, *, out: str | Path | None = None, **options: Any) -> Analysis:
    """Compare methods on a table of patients, recommend one, and validate that choice.

    Each outer fold repeats the whole procedure on its training rows: imputation, encoding, tuning
    on shared inner folds, the recommendation and the threshold. The recommended model has the
    fewest variables among those within one paired standard error of the lowest inner deviance.

    Parameters
    ----------
    table : DataFrame, str or Path
        One row per observation. A file may be CSV, TSV, xlsx, xls, ods, SPSS, Stata or SAS.
    target : str
        The name of the binary outcome's column.
    out : str or Path, default=None
        A directory for `report.html`, the executed notebook, `model.json`, figures and CSV tables.
        If None, nothing is written.
    **options
        The options of `penlogit analyze`, which are listed below.

    Returns
    -------
    Analysis
        The fitted `model`, its out-of-fold `performance`, and the bootstrap results.

    Other Parameters
    ----------------
    positive, negative : label or list of labels, default=None
        The outcome's labels for disease, and the others. `positive` is optional for pairs such as
        0/1 and no/yes, and `negative` if only one label remains.
    patient : str, default=None
        The column that identifies patients, whose rows share a fold. None infers it.
    drop, keep : str or list of str, default=None
        Columns to exclude, and variables to include unpenalized in every model.
    categorical, numeric : str or list of str, default=None
        Columns to use as categories or as measurements, whatever their inferred role.
    reference : mapping of str to label, default=None
        The reference level of categorical columns.
    missing : code, list of codes or mapping of str to codes, default=None
        Codes for a missing value, in all columns or by column.
    groups : mapping of str to str, or Path, default=None
        Each variable's group for gMCP-L and GB-L, or a file with those two columns.
    methods : str or list of str, default=None
        Of Fisher, SCAD-L, NET-L, gMCP-L, GB-L, Ridge, Lasso, Firth and Additive. None runs all
        that apply to the table.
    threshold : float in (0, 1), default=None
        The least risk that is classified as positive. None maximizes sensitivity plus specificity
        in the inner folds.
    prevalence : float in (0, 1), default=None
        The prevalence for the predictive values. None uses the table's.
    folds : int, default=10
        Number of outer folds.
    repeats : int, default=3
        Number of repeats of the outer cross-validation.
    bootstraps : int, default=100
        Number of bootstrap samples for the stability of the selection and the risks.
    seed : int, default=0
        Seeds the folds and the bootstrap samples.
    jobs : int, default=-1
        Number of processes; -1 is one per core. It does not change the result.
    sheet : str, default=None
        The worksheet. None is the first.
    header : bool, default=None
        Whether the first row holds names. If False, the columns are V1, V2, .... If None, a first
        row that looks like data is an error.
    encoding, decimal : str, default=None
        The text encoding and the decimal mark. None detects them.

    Raises
    ------
    InputError
        If the table or an option is invalid, a column's role is unresolved, a class has fewer
        than 10 patients, or writing to `out` would overwrite a file that `analyze` did not write.

    References
    ----------
    .. [1] Nadeau and Bengio (2003), for the variance correction in the intervals.
    .. [2] Riley et al. (2019), Statistics in Medicine 38:1276, https://doi.org/10.1002/sim.7992,
       for the report's sample-size criteria.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from penlogit import analyze
    >>> table = load_breast_cancer(as_frame=True).frame[["mean radius", "mean texture", "target"]]
    >>> options = dict(methods="Fisher", folds=3, repeats=1, bootstraps=2, jobs=1)
    >>> analysis = analyze(table, "target", positive=0, **options)
    >>> analysis.model.method
    'Fisher'
    >>> print(f"{analysis.performance.loc[('Recommended', 'auc'), 'estimate']:.2f}")
    0.95
    """
    table = Path(table) if isinstance(table, str) else table
    settings = check_options(options)
    data = read_table(table, **settings.reading)
    schema, cohort = read_cohort(data, target, settings)
    if out is None:
        return _run_methods(schema, cohort, settings)
    check_destination(Path(out), ANALYSIS, [table, settings.groups])
    analysis = _run_methods(schema, cohort, settings)
    settings = _declare_category_types(settings, data, schema)
    write_report_directory(
        analysis, Path(out), ANALYSIS, table=table, target=target, options=settings
    )
    return analysis


def _declare_category_types(options: Options, table: Table, schema: Schema) -> Options:
    """Add pandas' `category` columns to `categorical`, since the notebook's CSV has no types."""
    categories = (column.name for column in schema.select_columns(Role.CATEGORY))
    declared = [name for name in categories if table.columns[name].is_categorical]
    return options.model_copy(update={"categorical": [*options.categorical, *declared]})


def _run_methods(schema: Schema, cohort: Cohort, options: Options) -> Analysis:
    methods, skipped = fitting.choose_methods(cohort, options.methods)
    try:
        return _fit_and_validate(schema, fitting.Procedure(cohort, methods, options), skipped)
    except fitting.UndefinedDiscriminantError as error:
        if not (methods := [name for name in methods if name != "Fisher"]):
            raise
        skipped["Fisher"] = error.reason
        return _fit_and_validate(schema, fitting.Procedure(cohort, methods, options), skipped)


def _fit_and_validate(
    schema: Schema, procedure: fitting.Procedure, skipped: dict[str, str]
) -> Analysis:
    cohort, options = procedure.cohort, procedure.options
    y, groups = cohort.y, cohort.fold_groups
    # First, so that the solver is compiled once, here, and not in every worker.
    candidates = procedure.fit(np.arange(len(y)), groups)
    scores = fitting.compute_inner_scores(candidates, y, groups)
    method = fitting.recommend_method(scores)
    final = candidates[method]

    resampling_options: dict[str, Any] = {
        "seed": options.seed,
        "groups": groups,
        "n_jobs": options.jobs,
    }
    fold_count = min(options.folds, count_minority_class(y, groups))
    validation = cross_fit(
        procedure.fit_outer_fold,
        y,
        fold_count=fold_count,
        repeat_count=options.repeats,
        **resampling_options,
    )
    validation.prevalence = options.prevalence
    refit = replace(procedure, methods=[method]).fit_bootstrap_sample
    variables, risks = zip(
        *run_bootstrap(refit, y, sample_count=options.bootstraps, **resampling_options), strict=True
    )
    return Analysis(
        schema=schema,
        cohort=cohort,
        options=options,
        model=export_model(schema, method, final),
        scores=scores,
        validation=validation,
        resampled_variables=list(variables),
        resampled_risks=np.array(risks),
        risk=procedure.predict_cohort({method: final})[method],
        skipped=skipped,
        converged=final.converged,
    )
