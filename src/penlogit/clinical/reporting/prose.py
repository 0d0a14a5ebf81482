"""The computed sentences of a clinical report, as Markdown."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from penlogit.clinical.analysis import Analysis
from penlogit.clinical.diagnostics import diagnose_analysis, diagnose_performance, format_names
from penlogit.clinical.external import SAME_DATA_NOTICE, ExternalValidation
from penlogit.clinical.fitting import DENSE_METHODS, INNER_FOLDS, RECOMMENDED
from penlogit.clinical.model.saved_model import Model
from penlogit.clinical.model.variables import Category, Number, Outcome
from penlogit.clinical.options import Options
from penlogit.clinical.reporting.tables import (
    build_odds_ratio_table,
    format_interval,
    format_outcome,
)
from penlogit.clinical.schema.description import describe_grouping, list_decisions
from penlogit.report.markdown import plain

_METHOD_DESCRIPTIONS = {
    "Fisher": "Fisher's linear discriminant",
    "SCAD-L": "logistic regression with the SCAD penalty",
    "NET-L": "logistic regression with the elastic net penalty",
    "gMCP-L": "logistic regression with the group MCP penalty",
    "GB-L": "logistic regression with the group bridge penalty",
    "Ridge": "logistic regression with the ridge penalty",
    "Lasso": "logistic regression with the lasso penalty",
    "Firth": "Firth's bias-reduced logistic regression",
    "Additive": "penalized logistic regression with a curve for each variable",
}
_MAX_EQUATION_TERMS = 40
_MIN_VALIDATION_CLASS_SIZE = 100


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def _format_events(y: np.ndarray, outcome: Outcome, noun: str = "rows") -> str:
    label = plain(format_outcome(outcome))
    return f"Of {len(y):,} {noun}, {y.sum():,} ({y.mean():.1%}) have *{label}*"


def _format_performance(scores: pd.DataFrame) -> str:
    return (
        f"a sensitivity of {format_interval(scores, 'sensitivity')} and a specificity of "
        f"{format_interval(scores, 'specificity')}. The AUC is "
        f"**{format_interval(scores, 'auc')}**, where 0.5 is a coin toss and 1 is perfect. "
        "Brackets hold 95% intervals."
    )


def _format_list(title: str, sentences: Iterable[str], default: str = "") -> str:
    bullets = "\n".join(f"- {sentence}" for sentence in sentences)
    return f"**{title}**\n\n{bullets}" if bullets else default


def _format_cautions(sentences: Iterable[str]) -> str:
    return _format_list("What should worry you", sentences, "No check raised a concern.")


def format_summary(analysis: Analysis) -> str:
    model, cohort = analysis.model, analysis.cohort
    uses = (
        f"{len(model.variables):,} of {_format_count(len(cohort.variables), 'candidate variable')}"
    )
    ranked = build_odds_ratio_table(analysis).index.unique("Variable")
    uses += (
        f": {format_names(ranked, 12)}" if model.variables else ", so every patient gets one risk"
    )
    if len(ranked) > 12 and analysis.scores["size"].min() < len(ranked):
        uses += " ([smaller models](#09_choice) did measurably worse; `--methods` can ask for one)"
    return (
        f"{_format_events(cohort.y, model.outcome)}, the outcome to predict. The recommended "
        f"model is **{model.method}** ({_METHOD_DESCRIPTIONS[model.method]}). It uses {uses}. "
        f"It calls a patient positive at a risk of {model.threshold:.1%} or more.\n\n"
        "On patients held out from every step, building a model this way gave "
        f"{_format_performance(analysis.performance.loc[RECOMMENDED])}\n\n"
        f"{_format_list('How the table was read', map(plain, list_decisions(analysis.schema)))}\n\n"
        f"{_format_cautions(diagnose_analysis(analysis))}\n\n"
        "The model has not been tested on patients from another place or time. Do that, with "
        "`penlogit validate`, before it informs anyone's care."
    )


def format_data_description(analysis: Analysis) -> str:
    schema, is_missing = analysis.schema, np.isnan(analysis.cohort.values)
    sentences = [f"The table is {plain(schema.source)}.", *map(plain, schema.notes)]
    sentences.append(f"{_format_events(analysis.cohort.y, analysis.model.outcome)}.")
    sentences.append(plain(describe_grouping(schema)))
    if incomplete_count := int(is_missing.any(axis=1).sum()):
        sentences.append(
            f"Values are missing in {_format_count(incomplete_count, 'row')} "
            f"({is_missing.sum():,} in all). These rows are kept, by imputation: a missing "
            "measurement is replaced with the training rows' median, and a missing category or "
            "yes/no sign has the average effect."
        )
        if "Additive" in analysis.scores.index:
            sentences.append("The additive model gives every missing value the average effect.")
    else:
        sentences.append("No value of a candidate variable is missing.")
    return " ".join(sentences)


def format_design(analysis: Analysis) -> str:
    validation, options = analysis.validation, analysis.options
    threshold = "The threshold is the one that you gave."
    if options.threshold is None:
        threshold = (
            "Each fold also chose its own threshold, the one with the highest sensitivity plus "
            "specificity in its inner folds."
        )
    return (
        f"The patients were split into {validation.fold_count} folds, "
        f"{_format_count(validation.repeat_count, 'time')}. "
        "Each fold in turn was set aside while the "
        f"rest were used to impute, scale, tune every method in up to {INNER_FOLDS} inner folds, "
        f"and choose among the methods. {threshold} {format_prevalence_note(options)}"
    )


def format_prevalence_note(options: Options) -> str:
    if options.prevalence is None:
        return "Predictive values hold where the outcome is as common as in this table."
    return f"Predictive values are for a prevalence of {100 * options.prevalence:g}%."


def format_methods(analysis: Analysis) -> str:
    lines = []
    for name in analysis.scores.index:
        lines.append(f"- **{name}**: {_METHOD_DESCRIPTIONS[name]}.")
        if unconverged_count := sum(not fit.converged for fit in analysis.validation.fits[name]):
            folds = _format_count(unconverged_count, "fold")
            lines[-1] += f" In {folds} a fit did not converge; it still counts."
    lines += [f"- **{name}** was not run: {reason}." for name, reason in analysis.skipped.items()]
    return "\n".join(lines)


def format_equation(model: Model) -> str:
    terms = [f"{model.intercept:.6g}"]
    for each in model.variables:
        name = f"*{plain(each.name)}*"
        if isinstance(each, Number):
            terms.append(f"{each.coefficient:.6g} × {name}")
        elif isinstance(each, Category):
            steps = each.coefficients.items()
            terms += [f"{step:.6g} × ({name} is {plain(level)})" for level, step in steps if step]
        else:
            terms.append(f"curve({name})")
    if len(terms) > _MAX_EQUATION_TERMS:
        terms[1:] = [f"the {len(terms) - 1:,} other terms of the table below"]
    score = " + ".join(terms).replace("+ -", "− ")
    notes = {
        "category": "A statement in brackets counts 1 if true and 0 if not.",
        "curve": "A curve runs straight between the table's points, and is flat beyond them.",
        "special": "A value that the table lists apart replaces the variable's term.",
    }
    kinds: set[str] = {each.kind for each in model.variables}
    if any(getattr(each, "special_values", None) for each in model.variables):
        kinds.add("special")
    return (
        f"> score = {'−' + score[1:] if score[0] == '-' else score}\n>\n"
        "> risk = 1 / (1 + exp(−score))\n\n"
        + " ".join(note for kind, note in notes.items() if kind in kinds)
    )


def format_stability(analysis: Analysis) -> str:
    risks, threshold = analysis.resampled_risks, analysis.model.threshold
    low, high = np.quantile([len(each) for each in analysis.resampled_variables], [0.05, 0.95])
    sizes = f"Nine in ten of these models had {low:,.0f} to {high:,.0f} variables."
    if analysis.model.method in DENSE_METHODS:
        sizes = "This method selects nothing: it uses every variable that varies."
    changed = np.mean((risks >= threshold) != (analysis.risk >= threshold))
    return (
        f"{analysis.model.method} was built again, with its imputation and tuning, on "
        f"{len(risks):,} bootstrap samples of the patients. All copies of a patient stayed in one "
        f"tuning fold. {sizes} A "
        f"patient's risk moved by **{100 * np.abs(risks - analysis.risk).mean():.1f} percentage "
        f"points** on average, and {changed:.1%} of the calls at the saved threshold changed."
    )


def format_validation_summary(result: ExternalValidation) -> str:
    model, (y, risk) = result.model, result.get_scored_rows()
    cautions = [*diagnose_performance(result.performance), *map(plain, result.notes)]
    if result.extrapolated_performance is not None:
        withheld = result.y[result.prediction.is_withheld]
        cautions.insert(
            0,
            f"**[Withheld](#10_withheld): {_format_count(len(withheld), 'row')}**, "
            f"{withheld.sum():,} with the outcome and {len(withheld) - withheld.sum():,} without. "
            "The figures above leave them out; with them scored, the AUC is "
            f"{format_interval(result.extrapolated_performance, 'auc')}.",
        )
    if (minority_count := np.bincount(y).min()) < _MIN_VALIDATION_CLASS_SIZE:
        cautions.append(
            f"**Few patients.** Only {minority_count} have the rarer outcome; the usual minimum "
            f"for a validation is {_MIN_VALIDATION_CLASS_SIZE}."
        )
    development = model.development
    opening = f"**{SAME_DATA_NOTICE}**\n\n" if result.is_development_data else ""
    return (
        f"{opening}The saved model ({plain(model.method)}, "
        f"{_format_count(len(model.variables), 'variable')}) was applied unchanged to "
        f"{plain(result.source)}. {_format_events(y, result.outcome, 'scored rows')}, and the "
        f"mean predicted risk is {risk.mean():.1%}. The model was built on {development.rows:,} "
        f"rows, {development.events / development.rows:.1%} of them with the outcome.\n\n"
        f"Calling patients positive at a risk of {result.threshold:.1%} or more gives "
        f"{_format_performance(result.performance)}\n\n{_format_cautions(cautions)}"
    )
