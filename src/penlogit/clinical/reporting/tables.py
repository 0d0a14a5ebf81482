"""The tables of a clinical report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from penlogit.clinical.analysis import Analysis
from penlogit.clinical.external import ExternalValidation
from penlogit.clinical.fitting import RECOMMENDED
from penlogit.clinical.model.saved_model import Model
from penlogit.clinical.model.variables import Category, Number, Outcome, PiecewiseLinear, Variable
from penlogit.clinical.schema.description import COLUMN_HEADERS, describe_columns
from penlogit.evaluation import metrics as evaluation_metrics
from penlogit.evaluation.stability import compute_selection_frequency
from penlogit.models.additive_curves import Curve
from penlogit.plots.metric_formats import METRIC_FORMATS

_THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def format_number(value: float) -> str:
    """Return `value` to four significant digits, or as an integer from 1,000 to 1e12."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def format_interval(scores: pd.DataFrame, metric: str) -> str:
    """Return row `metric` of `scores` as "estimate (low to high)", or as much as is not NaN."""
    metric_format = METRIC_FORMATS[metric]
    estimate, low, high = scores.loc[metric, ["estimate", "low", "high"]]
    if np.isnan(estimate):
        return "–"
    if np.isnan([low, high]).any():
        return metric_format.format_value(estimate)
    interval = f"{metric_format.format_number(low)} to {metric_format.format_number(high)}"
    return f"{metric_format.format_value(estimate)} ({interval})"


def build_performance_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Return one model's formatted estimates and intervals, with one row per metric."""
    cells = {
        METRIC_FORMATS[metric].label: format_interval(scores, metric) for metric in scores.index
    }
    return pd.Series(cells, name="Estimate (95% interval)").rename_axis("Measure").to_frame()


def build_comparison_table(scores: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """Return formatted estimates and intervals, with a row per method and a column per metric."""
    methods = scores.index.unique("method")
    cells = {
        METRIC_FORMATS[metric].label: [
            format_interval(scores.loc[method], metric) for method in methods
        ]
        for metric in metrics
    }
    return pd.DataFrame(cells, methods.rename("Method"))


def build_choice_table(analysis: Analysis) -> pd.DataFrame:
    """Return the inner scores on all rows, and each method's share of the outer folds."""
    scores = analysis.scores.rename_axis("Method")
    table = scores.set_axis(["Variables", "Deviance", "Above the best", "Standard error"], axis=1)
    chosen = compute_selection_frequency(
        [[fit.selected_method] for fit in analysis.validation.fits[RECOMMENDED]]
    )
    table["Close enough"] = scores["excess_deviance"] <= scores["se"]
    table["Chosen in folds"] = chosen.reindex(table.index, fill_value=0)
    return table


def build_schema_table(analysis: Analysis) -> pd.DataFrame:
    """Return the role and encoding of each column, as `penlogit inspect` prints them."""
    cohort, rows = analysis.cohort, describe_columns(analysis.schema)
    # The predictors are the last rows, in the cohort's order.
    for index, variable in enumerate(cohort.variables, len(rows) - len(cohort.variables)):
        parts = [rows[index].values]
        if variable.name in cohort.group_of:
            parts.append(f"in group {cohort.group_of[variable.name]}")
        if variable.is_unpenalized:
            parts.append("kept, unpenalized")
        rows[index] = rows[index]._replace(values="; ".join(parts))
    return pd.DataFrame(rows, dtype=object).set_axis(COLUMN_HEADERS, axis=1)


def format_outcome(outcome: Outcome, positive: bool = True) -> str:
    return f"{outcome.name} = {' or '.join(outcome.positive if positive else outcome.negative)}"


def build_characteristics_table(analysis: Analysis) -> pd.DataFrame:
    """Return medians with quartiles, or counts, by outcome. Selected variables come first."""
    cohort, selected = analysis.cohort, set(analysis.selected)
    frame, regular = cohort.to_frame(), cohort.to_frame(mask_special=True)
    classes = [frame[cohort.y == label] for label in (1, 0)]
    quartiles = [
        regular[cohort.y == label].quantile([0.5, 0.25, 0.75]).to_dict("list") for label in (1, 0)
    ]
    rows = {}
    for variable in sorted(cohort.variables, key=lambda each: each.name not in selected):
        name = variable.name
        levels: dict[float, str] = dict(enumerate(variable.levels)) or {
            x: format_number(x) for x in _find_two_values(regular[name])
        }
        if not levels:
            label = "median (quartiles)" + (" of the rest" if variable.special_values else "")
            rows[name, label] = [_format_quartiles(*each[name]) for each in quartiles]
        levels |= {value: format_number(value) for value in variable.special_values}
        for value, level in levels.items():
            rows[name, level] = [_format_count(each[name].dropna() == value) for each in classes]
    headers = [
        f"{format_outcome(analysis.model.outcome, positive)} (n = {len(each):,})"
        for positive, each in zip((True, False), classes, strict=True)
    ]
    return pd.DataFrame(rows, headers).T.rename_axis(["Variable", "Value"])


def _find_two_values(column: pd.Series) -> list[Any]:
    """Return the distinct values of `column` if there are exactly two, else an empty list."""
    values = np.unique(column.dropna())
    return list(values) if len(values) == 2 else []


def _format_quartiles(median: float, low: float, high: float) -> str:
    return (
        "–"
        if np.isnan(median)
        else f"{format_number(median)} ({format_number(low)} to {format_number(high)})"
    )


def _format_count(matches: Any) -> str:
    return f"{matches.sum():,} ({matches.mean():.0%})" if len(matches) else "–"


def build_threshold_table(
    y: np.ndarray, risk: np.ndarray, prevalence: float | None
) -> pd.DataFrame:
    """Return the classification metrics at round thresholds above a twelfth of the event rate."""
    thresholds = [threshold for threshold in _THRESHOLDS if threshold > y.mean() / 12]
    table = evaluation_metrics.build_threshold_table(y, risk, thresholds, prevalence)
    labels = {metric: metric_format.label for metric, metric_format in METRIC_FORMATS.items()}
    return table.rename(columns={"threshold": "Threshold", "flagged": "Called positive", **labels})


def build_odds_ratio_table(analysis: Analysis) -> pd.DataFrame:
    """Return odds ratios in the user's units, by descending standard deviation of the term."""
    frame, regular = analysis.cohort.to_frame(), analysis.cohort.to_frame(mask_special=True)
    variables = analysis.model.variables
    log_odds_ratios = {
        (variable.name, comparison): value
        for variable in sorted(
            variables, key=lambda x: -x.compute_effects(frame[x.name].to_numpy()).std()
        )
        for comparison, value in _list_contrasts(variable, regular[variable.name])
    }
    index = pd.MultiIndex.from_tuples(log_odds_ratios, names=["Variable", "Comparison"])
    label = "Odds ratio" if analysis.model.method == "Fisher" else "Shrunken odds ratio"
    values = np.exp(np.clip(list(log_odds_ratios.values()), -700, 700))
    return pd.DataFrame({label: values}, index)


def _list_contrasts(variable: Variable, values: pd.Series) -> Iterator[tuple[str, float]]:
    """Yield each comparison and its log odds ratio. `values` exclude the special ones."""
    if isinstance(variable, Category):
        for level, coefficient in variable.coefficients.items():
            if level != variable.reference:
                yield f"{level}, against {variable.reference} (reference)", coefficient
        return
    pair = _find_two_values(values)
    baseline, role = (pair[0], "reference") if pair else (variable.typical, "median")
    compared = [special.value for special in variable.special_values]
    if pair or isinstance(variable, PiecewiseLinear):
        compared = [*(pair or getattr(variable, "knots", [])), *compared]
    else:
        # A step near the variable's spread: per cell/µl, every odds ratio would read 1.000.
        dispersion = np.ptp(values.quantile([0.25, 0.75])) or values.std()
        step = 10.0 ** np.floor(np.log10(1.5 * dispersion))
        step = step if (values % 1 > 0).any() else max(step, 1)
        yield f"each {format_number(step)} more", variable.coefficient * step
    baseline_effect, *effects = variable.compute_effects(np.array([baseline, *compared]))
    for value, effect in zip(compared, effects, strict=True):
        if value != baseline:
            yield (
                f"{format_number(value)}, against {format_number(baseline)} ({role})",
                effect - baseline_effect,
            )


def build_term_table(model: Model) -> pd.DataFrame:
    """Return the intercept and every coefficient, knot effect and missing-value effect."""
    rows = [("Intercept", "", model.intercept)]
    for variable in model.variables:
        if isinstance(variable, Category):
            entries = [(f"if {level}", effect) for level, effect in variable.coefficients.items()]
        else:
            entries = (
                [("× its value", variable.coefficient)]
                if isinstance(variable, Number)
                else [
                    (f"at {knot:.6g}", effect)
                    for knot, effect in zip(variable.knots, variable.effects, strict=True)
                ]
            )
            entries += [(f"instead, if {x.value:g}", x.effect) for x in variable.special_values]
        entries.append(("if missing", variable.missing_effect))
        rows += [(variable.name, *entry) for entry in entries]
    return pd.DataFrame(rows, columns=["Variable", "Term", "Adds to the score"])


def list_curves(model: Model) -> dict[str, Curve]:
    """Return the shape function of each piecewise-linear variable, by name."""
    return {
        variable.name: variable.to_curve()
        for variable in model.variables
        if isinstance(variable, PiecewiseLinear)
    }


def build_stability_table(analysis: Analysis, by_group: bool = False) -> pd.DataFrame:
    """Return the bootstrap selection frequency of each variable, or of each group."""
    group_of = analysis.cohort.group_of if by_group else {}
    names = dict.fromkeys(group_of.get(v.name, v.name) for v in analysis.cohort.variables)
    frequencies = compute_selection_frequency(analysis.resampled_variables, group_of)
    frequencies = frequencies.reindex(list(names), fill_value=0).sort_values(
        ascending=False, kind="stable"
    )
    is_selected = frequencies.index.isin([group_of.get(name, name) for name in analysis.selected])
    table = pd.DataFrame({"Chosen": frequencies, "In the final model": is_selected})
    return table.rename_axis("Group" if by_group else "Variable")


def build_patient_risk_table(analysis: Analysis) -> pd.DataFrame:
    """Return each row's fitted risk, out-of-fold risk and 95% bootstrap percentile interval."""
    low, high = np.quantile(analysis.resampled_risks, [0.025, 0.975], axis=0)
    held_out = analysis.validation.get_risks([RECOMMENDED])[RECOMMENDED].mean(axis=0)
    values = {"outcome": analysis.cohort.y, "risk": analysis.risk, "held_out_risk": held_out}
    rows = pd.Index(analysis.schema.row_numbers, name="row")
    return pd.DataFrame({**values, "bootstrap_low": low, "bootstrap_high": high}, rows)


def build_case_mix_table(result: ExternalValidation) -> pd.DataFrame:
    """Compare each variable's typical value in the development and the validation data."""
    rows = []
    for variable, reading in zip(result.model.variables, result.prediction.readings, strict=True):
        observed = pd.Series(reading.values).dropna()
        missing_count = len(reading.values) - len(observed)
        if isinstance(variable, Category):
            is_typical = observed == list(variable.coefficients).index(variable.typical)
            development_text = f"mostly {variable.typical}"
            validation_text = f"{variable.typical}: {_format_count(is_typical)}"
        else:
            regular = observed[~variable.find_special(observed.to_numpy())]
            development_text = format_number(variable.typical)
            validation_text = _format_quartiles(*regular.quantile([0.5, 0.25, 0.75]))
        counts = missing_count, reading.is_unsupported.sum()
        rows.append((variable.name, development_text, validation_text, *counts))
    headers = ["Variable", "In development", "Here", "Missing", "Out of range or unlisted"]
    return pd.DataFrame(rows, columns=headers)


def build_withheld_table(result: ExternalValidation) -> pd.DataFrame:
    """Return the numbers of scored and of withheld rows, by outcome."""
    is_withheld = result.prediction.is_withheld
    rows = [
        (
            format_outcome(result.outcome, bool(label)),
            np.sum(is_class & ~is_withheld),
            np.sum(is_class & is_withheld),
        )
        for label in (1, 0)
        for is_class in [result.y == label]
    ]
    return pd.DataFrame(rows, columns=["Outcome", "Scored", "Withheld"])


def build_validation_table(result: ExternalValidation) -> pd.DataFrame:
    """Return the performance table, with a second column that includes any withheld rows."""
    table = build_performance_table(result.performance)
    if result.extrapolated_performance is not None:
        table["With the withheld rows scored"] = build_performance_table(
            result.extrapolated_performance
        )
    return table
