"""Sensitivity analyses ("checks" in the report): smaller studies that each change one assumption.

A variant is a table of results that replace the main study's rows with the same keys.
"""

from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from penlogit.datasets.scenarios import (
    CLUSTER_COUNT,
    Draw,
    Scenario,
    make_grouped_normal,
    paper_scenario,
)
from penlogit.evaluation.methods import PAPER_METHODS, PENALIZED_METHODS
from penlogit.models.base import LinearClassifier
from penlogit.study.claims import build_comparisons, count_outcomes
from penlogit.study.methods import BAYES_METHOD, Grouping, study_methods
from penlogit.study.runner import run_study
from penlogit.study.store import KEY_COLUMNS
from penlogit.study.verdicts import MET, NOT_MET, Difference
lazy from penlogit.models.clustering import cluster_columns

# One replicate of all the analyses takes about three times as long as one of the main study.
REPLICATE_DIVISOR = 25
GRPREG_RESULTS_FILE = files("penlogit.study") / "grpreg_bridge.csv"


class PlainFisher(LinearClassifier):
    """Linear discriminant analysis that inverts the pooled covariance even if it is singular."""

    # The inverse of a singular matrix is determined by rounding, which differs between platforms.
    repeatable = False

    def fit(self, X: np.ndarray, y: np.ndarray) -> PlainFisher:
        """Fit to `X` of shape (n_samples, n_features) and labels `y` of 0 and 1."""
        self.classes_ = np.array([0, 1])
        class_means = np.array([X[y == label].mean(axis=0) for label in self.classes_])
        residuals = X - class_means[y]
        precision = np.linalg.inv(residuals.T @ residuals / (len(y) - 2))
        self.coef_ = (precision @ (class_means[1] - class_means[0]))[None]
        prior_log_odds = np.log(y.mean() / (1 - y.mean()))
        self.intercept_ = prior_log_odds - self.coef_ @ class_means.mean(axis=0)
        return self


def run_all_studies(results_directory: str | Path, replicates: int, n_jobs: int = -1) -> None:
    """Run or resume the main study and its sensitivity analyses, in `n_jobs` processes."""
    run_study(results_directory, replicates, jobs=n_jobs)
    run_sensitivity_analyses(results_directory, replicates, n_jobs)


def run_sensitivity_analyses(
    results_directory: str | Path, replicates: int, n_jobs: int = -1
) -> dict[str, pd.DataFrame]:
    """Run or resume the analyses under `results_directory/checks`, and return their rows by name.

    `replicates` is that of the main study.
    """
    reduced_replicates = min(replicates, max(2, replicates // REPLICATE_DIVISOR))
    return {
        name: run_study(
            Path(results_directory, "checks", name.replace(" ", "_")),
            reduced_replicates,
            jobs=n_jobs,
            progress_label=f"Check: {name}",
            **options,
        )
        for name, options in _build_analysis_options().items()
    }


def build_variants(analyses: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Return the variants: `analyses`, with the outer folds scored both ways, and grpreg's fits."""
    variants = dict(analyses)
    outer_fold_results = variants.pop("outer folds")
    variants["outer folds, scored exactly"] = outer_fold_results
    variants["outer folds, held-out rows"] = outer_fold_results.assign(
        test_accuracy=outer_fold_results.held_out_accuracy
    )
    with GRPREG_RESULTS_FILE.open() as file:
        variants["grpreg's bridge"] = pd.read_csv(file, skiprows=1).assign(method="GB-L")
    return variants


def describe_grpreg_provenance() -> str:
    """Return grpreg's version and the command that computed its stored fits, as Markdown."""
    header = GRPREG_RESULTS_FILE.read_text().splitlines()[0]
    version, command = header.removeprefix("# ").split("; ")
    return f"{version}, by `{command}`"


def substitute_variant(
    results: pd.DataFrame, variant: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `results` on the shared replicates, before and after substituting `variant`."""
    baseline, variant = _select_shared_replicates(results, variant)
    substituted = pd.concat([variant, baseline]).drop_duplicates(KEY_COLUMNS)
    return baseline, substituted.sort_values(KEY_COLUMNS)


def append_variant(results: pd.DataFrame, variant: pd.DataFrame, method_name: str) -> pd.DataFrame:
    """Return `results` on the shared replicates, with `variant` added as `method_name`."""
    baseline, variant = _select_shared_replicates(results, variant)
    return pd.concat([baseline, variant.assign(method=method_name)])


def estimate_effects(results: pd.DataFrame, variants: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the `Difference` in test accuracy, in points, by variant and affected method."""
    baseline_accuracy = results.set_index(KEY_COLUMNS).test_accuracy
    effects = {}
    for name, variant in variants.items():
        variant_accuracy = variant.set_index(KEY_COLUMNS).test_accuracy
        change = 100 * (variant_accuracy - baseline_accuracy).dropna()
        replicate_means = change.groupby(["replicate", "method"]).mean().unstack()
        effects[name] = {
            method: Difference.from_replicates(values) for method, values in replicate_means.items()
        }
    return pd.DataFrame(effects).T.reindex(columns=PAPER_METHODS).rename_axis("Check")


def compare_verdicts(results: pd.DataFrame, variants: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Compare the verdicts before and after substituting each variant, on the same replicates.

    Returns
    -------
    verdict_changes : DataFrame
        Indexed by `check` and `claim`. `before` and `after` are the verdicts. `replicates`,
        `comparisons` and `reversed` are counts, the last of the comparisons that are met in one
        and not met in the other.
    """
    tables, baseline_comparisons = {}, {}
    for name, variant in variants.items():
        baseline, substituted = substitute_variant(results, variant)
        replicate_count = baseline.replicate.nunique()
        if replicate_count not in baseline_comparisons:
            baseline_comparisons[replicate_count] = _build_accuracy_comparisons(baseline)
        before = baseline_comparisons[replicate_count]
        after = _build_accuracy_comparisons(substituted)
        is_conclusive = before.outcome.isin([MET, NOT_MET]) & after.outcome.isin([MET, NOT_MET])
        is_reversed = is_conclusive & (before.outcome != after.outcome)
        tables[name] = pd.DataFrame(
            {
                "replicates": replicate_count,
                "before": count_outcomes(before).verdict,
                "after": count_outcomes(after).verdict,
                "reversed": is_reversed.groupby(before.claim).sum(),
                "comparisons": before.groupby("claim").size(),
            }
        )
    return pd.concat(tables, names=["check"])


def _build_accuracy_comparisons(results: pd.DataFrame) -> pd.DataFrame:
    return build_comparisons(results).query("scale != 'shortfall'")


def _select_shared_replicates(
    results: pd.DataFrame, variant: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    return (
        results[results.replicate.isin(variant.replicate)],
        variant[variant.replicate.isin(results.replicate)],
    )


def _build_analysis_options() -> dict[str, dict[str, Any]]:
    """Return each analysis's arguments of `run_study`, limited to the rows that it affects."""
    methods = study_methods(*PAPER_METHODS, BAYES_METHOD)
    return {
        "average linkage": _build_grouping_options(_group_by_average_linkage),
        "adjacent blocks": _build_grouping_options(_group_adjacent_features),
        "independent groups": {"scenarios": _build_grouped_scenarios(0.5, 0.0), "methods": methods},
        "tight groups": {"scenarios": _build_grouped_scenarios(0.9, 0.6), "methods": methods},
        "mix 0.2": {"methods": study_methods("NET-L", l1_ratio=0.2)},
        "mix 0.8": {"methods": study_methods("NET-L", l1_ratio=0.8)},
        "tuned by error rate": {"methods": study_methods(*PENALIZED_METHODS, scoring="accuracy")},
        "outer folds": {"methods": methods, "outer_folds": 1},
        "plain inverse": {"scenarios": [1, 4], "methods": {"Fisher": PlainFisher()}},
    }


def _build_grouping_options(grouping: Grouping) -> dict[str, Any]:
    return {"scenarios": range(1, 5), "methods": study_methods("gMCP-L", "GB-L", grouping=grouping)}


def _group_by_average_linkage(draw: Draw) -> np.ndarray:
    return cluster_columns(draw.X, n_groups=CLUSTER_COUNT, method="average")


def _group_adjacent_features(draw: Draw) -> np.ndarray:
    return np.arange(draw.X.shape[1]) // 5


def _build_grouped_scenarios(
    within_correlation: float, factor_correlation: float
) -> list[Scenario]:
    """Return scenarios 5 and 6 with other parameters of `make_grouped_normal`."""
    scenarios = []
    for scenario in map(paper_scenario, (5, 6)):
        groups = np.asarray(scenario.groups)
        predictors = make_grouped_normal(groups, within_correlation, factor_correlation)
        scenarios.append(replace(scenario, predictors=predictors))
    return scenarios
