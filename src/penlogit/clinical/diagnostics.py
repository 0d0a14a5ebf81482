"""Diagnostics of an analysis, as Markdown sentences in descending order of severity."""

from collections.abc import Iterable, Iterator
from math import ceil, log

import numpy as np
import pandas as pd

from penlogit.clinical.analysis import Analysis
from penlogit.clinical.cohort import Cohort
from penlogit.clinical.fitting import RECOMMENDED
from penlogit.evaluation.auc import compute_auc
from penlogit.evaluation.stability import compute_selection_frequency
from penlogit.report.markdown import plain

LEAKAGE_AUC = 0.98


def format_names(names: Iterable[object], max_count: int = 8) -> str:
    """Return `names` as an escaped Markdown enumeration of at most `max_count` items."""
    words = [f"*{plain(name)}*" for name in names]
    if len(words) > max_count:
        words[max_count - 1 :] = [f"{len(words) - max_count + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def compute_null_deviance(prevalence: float) -> float:
    return -2 * (prevalence * log(prevalence) + (1 - prevalence) * log(1 - prevalence))


def compute_riley_sizes(parameters: int, prevalence: float, r_squared: float) -> dict[str, int]:
    """Return the sample size by each criterion of Riley et al. (2019), given the Cox-Snell R²."""

    def compute_size(shrinkage: float) -> int:
        return ceil(parameters / ((shrinkage - 1) * log(1 - r_squared / shrinkage)))

    optimism = 0.05 * (1 - np.exp(-compute_null_deviance(prevalence)))
    return {
        "Effects need shrinking by at most 10%": compute_size(0.9),
        "Nagelkerke's R² is overstated by at most 0.05": compute_size(
            r_squared / (r_squared + optimism)
        ),
        "The overall risk is known to within 0.05": ceil(
            prevalence * (1 - prevalence) * (1.96 / 0.05) ** 2
        ),
    }


def estimate_sample_size(analysis: Analysis) -> tuple[float, dict[str, int]]:
    """Return the expected R² (the held-out one, at least 15% of its maximum) and Riley's sizes."""
    prevalence = analysis.cohort.y.mean()
    null = compute_null_deviance(prevalence)
    deviance = analysis.performance.loc[(RECOMMENDED, "deviance"), "estimate"]
    r_squared = max(1 - np.exp(deviance - null), 0.15 * (1 - np.exp(-null)))
    return r_squared, compute_riley_sizes(analysis.cohort.parameter_count, prevalence, r_squared)


def detect_target_leakage(cohort: Cohort) -> list[str]:
    """Return the variables whose value or missingness alone has an AUC of `LEAKAGE_AUC` or more."""
    names = []
    for variable, values in zip(cohort.variables, cohort.values.T, strict=True):
        is_observed = ~np.isnan(values)
        score = values[is_observed]
        if variable.levels:
            level = score.astype(int)
            score = np.bincount(level, cohort.y[is_observed])[level] / np.bincount(level)[level]
        areas = [compute_auc(cohort.y, 1.0 * is_observed)]
        # A handful of values, or of patients a category, can separate by chance.
        if np.bincount(cohort.y[is_observed], minlength=2).min() >= max(
            8, len(variable.levels) / 2
        ):
            areas.append(compute_auc(cohort.y[is_observed], score))
        if any(max(area, 1 - area) >= LEAKAGE_AUC for area in areas):
            names.append(variable.name)
    return names


def find_possible_categories(cohort: Cohort) -> list[str]:
    """Return the measurements that have three to seven values, all integers."""
    names = []
    for variable, values in zip(cohort.variables, cohort.values.T, strict=True):
        distinct = np.setdiff1d(values[~np.isnan(values)], variable.special_values)
        if not variable.levels and 3 <= len(distinct) <= 7 and (distinct % 1 == 0).all():
            names.append(variable.name)
    return names


def diagnose_performance(scores: pd.DataFrame) -> Iterator[str]:
    """Yield warnings on discrimination and calibration, from estimates and intervals by metric."""
    if not scores.loc["auc", "low"] > 0.5:
        yield "**No better than chance**, as far as these data go: the AUC's interval reaches 0.5."
        return
    slope, level = scores.loc["calibration_slope"], scores.loc["calibration_intercept"]
    if slope["high"] < 1 or slope["low"] > 1:
        direction = "extreme" if slope["high"] < 1 else "cautious"
        yield (
            f"**The risks are too {direction}**: the calibration slope is {slope['estimate']:.2f}."
        )
    if level["high"] < 0 or level["low"] > 0:
        direction = "high" if level["high"] < 0 else "low"
        yield (
            f"**The risks are too {direction} on average**: "
            f"the calibration intercept is {level['estimate']:.2f}, not 0."
        )


def diagnose_analysis(analysis: Analysis) -> Iterator[str]:
    cohort = analysis.cohort
    if leaks := detect_target_leakage(cohort):
        yield (
            f"**The outcome is given away** by {format_names(leaks)}, with no other variable's "
            "help. If that was recorded after the diagnosis, or defines it, these results mean "
            "nothing: run again with `--drop`."
        )
    elif analysis.performance.loc[(RECOMMENDED, "auc"), "estimate"] >= 0.99:
        yield (
            "**Almost too good.** Check that the variables played no part in making the diagnosis, "
            "and that those without it are like the patients who would be tested in practice."
        )
    yield from diagnose_performance(analysis.performance.loc[RECOMMENDED])
    *shrinkage_sizes, intercept_size = estimate_sample_size(analysis)[1].values()
    patient_count, required_count = (
        analysis.schema.patient_count,
        max(*shrinkage_sizes, intercept_size),
    )
    if patient_count < max(shrinkage_sizes):
        yield (
            f"**Too few patients for so many candidates.** For {cohort.parameter_count:,} "
            f"coefficients, [Riley's criteria](#09_sample_size) ask for {required_count:,} "
            f"patients ({ceil(required_count * cohort.y.mean()):,} with the outcome), and there "
            f"are {patient_count:,}. Expect other variables and odds ratios from another sample."
        )
    elif patient_count < intercept_size:
        yield (
            f"**Few patients.** [Riley's criteria](#09_sample_size) ask for {required_count:,} to "
            f"know the overall risk to within 5 percentage points, and there are {patient_count:,}."
        )
    frequencies = compute_selection_frequency(analysis.resampled_variables)
    if unstable := [name for name in analysis.selected if frequencies.get(name, 0) < 0.5]:
        names = format_names(unstable)
        yield f"**Chosen in under half of the resamples**, and so not established: {names}."
    yield from _diagnose_data(analysis)
    if not analysis.converged:
        yield "**Some fits stopped short of convergence** while the final model was being tuned."


def _diagnose_data(analysis: Analysis) -> Iterator[str]:
    cohort = analysis.cohort
    if categories := find_possible_categories(cohort):
        yield (
            f"**Possible categories** were read as measurements: {format_names(categories)}. "
            "Declare any whose numbers are only names with `--categorical`."
        )
    if pooled := [column.name for column in analysis.schema.columns if column.pooled_level]:
        yield (
            f"**Rare labels** of {format_names(pooled)} were [pooled](#09_columns). "
            "Correct any that are typing errors."
        )
    missing_shares = cohort.to_frame().isna().mean()[analysis.selected]
    if high_missingness := list(missing_shares.index[missing_shares > 0.2]):
        yield (
            f"**Over a fifth of the values are missing** in {format_names(high_missingness)}. "
            "They are imputed with one value, so the model partly learns who was tested."
        )
