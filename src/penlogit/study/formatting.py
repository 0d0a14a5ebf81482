"""Format the study's results as Markdown and as display tables, for the notebooks.

`results` is the table that `run_study` returns. `comparisons` and `verdicts` are those of
`claims.build_comparisons` and `claims.evaluate_claims`, and `verdict_changes` is that of
`sensitivity.compare_verdicts`.
"""

from collections.abc import Iterable

import pandas as pd

from penlogit.datasets.scenarios import FEATURE_COUNT
from penlogit.evaluation.methods import PENALIZED_METHODS
from penlogit.study.arrhythmia.store import CaseStudyMetrics
from penlogit.study.claims import (
    EQUIVALENCE_MARGIN,
    FIRST_ARRHYTHMIA_CLAIM,
    count_outcomes,
    has_case_study,
)
from penlogit.study.methods import BAYES_METHOD, ORACLE_METHOD
from penlogit.study.summary import add_shortfall, compute_cell_means, estimate_paired_difference
from penlogit.study.verdicts import INCONCLUSIVE, OUTCOMES, TIE_MARGINS, VERDICTS, Difference

CLAIM_LABELS = {
    1: "small samples hurt Fisher most",
    2: "Fisher fits best and predicts worst",
    3: "collinearity ruins Fisher",
    4: "where SCAD-L wins and loses",
    5: "NET-L under correlation",
    6: "gMCP-L is unstable on clusters",
    7: "GB-L leads in accuracy and size",
    8: "the ranking with whole groups",
    9: "the ranking with zeros in groups",
    10: "GB-L on Arrhythmia",
    11: "GB-L beats an SVM",
    12: "combining two models helps",
    13: "NET-L is unstable",
    14: "gMCP-L fails on Arrhythmia",
}
_VERB_BY_SIGN = {
    "positive": "beats",
    "negative": "trails",
    "tie": "ties with",
    "unclear": "cannot be told from",
}


def format_list(items: Iterable[object]) -> str:
    """Return "a, b and c", or "none" if `items` is empty."""
    texts = [str(item) for item in items]
    if not texts:
        return "none"
    if len(texts) == 1:
        return texts[0]
    return f"{', '.join(texts[:-1])} and {texts[-1]}"


def format_difference(difference: Difference) -> str:
    """Return "estimate (low to high)", each number with a sign and one decimal."""
    estimate, low, high = map(
        _format_signed, (difference.estimate, difference.low, difference.high)
    )
    return f"{estimate} ({low} to {high})"


def format_comparison(
    results: pd.DataFrame, scenario: int, n: int, method: str, reference: str
) -> str:
    """Describe the paired difference in test accuracy between `method` and `reference`."""
    difference = estimate_paired_difference(
        results, (scenario, n, method), (scenario, n, reference)
    )
    verb = _VERB_BY_SIGN[difference.classify_sign(TIE_MARGINS["points"])]
    return f"{method} {verb} {reference}, {format_difference(difference)} points"


def list_best_penalties(mean_accuracy: pd.Series) -> list[str]:
    """Return the penalized methods that are tied with the most accurate, in descending order."""
    ranking = mean_accuracy[list(PENALIZED_METHODS)].sort_values(ascending=False)
    is_tied = 100 * (ranking.iloc[0] - ranking) < TIE_MARGINS["points"]
    return list(ranking.index[is_tied])


def format_worst_penalties(mean_accuracy: pd.DataFrame) -> str:
    """Name the least accurate penalized method for each n, the index of `mean_accuracy`."""
    worst_method = mean_accuracy[list(PENALIZED_METHODS)].idxmin(axis=1)
    sizes_by_method = worst_method.groupby(worst_method).groups
    return format_list(
        f"{method} at n = {format_list(sizes)}" for method, sizes in sizes_by_method.items()
    )


def format_run_summary(results: pd.DataFrame) -> str:
    """State the numbers of replicates, data sets, rows and failed fits."""
    failed_count = (results.error != "").sum()
    replicate_count = results.replicate.nunique()
    dataset_count = len(results.drop_duplicates(["scenario", "n", "replicate"]))
    text = (
        f"These results rest on {replicate_count} replicates at each sample size: "
        f"{dataset_count:,} data sets and {len(results):,} rows of results. "
        f"Failed fits: {failed_count or 'none'}."
    )
    if replicate_count < 500:
        text += " The paper uses 500 replicates; expect wider intervals here."
    return text


def format_accuracy_summary(results: pd.DataFrame, scenario: int) -> str:
    """Rank the penalized methods at each n, and give the accuracy of Fisher and the baselines."""
    mean_accuracy = compute_cell_means(results).loc[scenario]
    bayes_accuracy = mean_accuracy[BAYES_METHOD].iloc[0]
    lines = [f"No rule can be right for more than {bayes_accuracy:.1%} of this population.\n"]
    for n, row in mean_accuracy.iterrows():
        ranking = row[list(PENALIZED_METHODS)].sort_values(ascending=False)
        order = format_list(f"{method} ({accuracy:.1%})" for method, accuracy in ranking.items())
        comparison = format_comparison(results, scenario, n, ranking.index[0], ranking.index[1])
        lines.append(
            f"- At n = {n} the order is {order}; {comparison}. Fisher reaches {row['Fisher']:.1%}, "
            f"and knowing the true variables would give {row[ORACLE_METHOD]:.1%}."
        )
    return "\n".join(lines)


def format_selection_summary(results: pd.DataFrame, scenario: int) -> str:
    """Give each penalized method's true and false positives at the smallest and the largest n."""
    true_positives = compute_cell_means(results, "true_positives").loc[scenario]
    false_positives = compute_cell_means(results, "false_positives").loc[scenario]
    lines = ["On average, the true and the false variables chosen are:\n"]
    for n in true_positives.index[[0, -1]]:
        counts = "; ".join(
            f"{method} {true_positives.loc[n, method]:.1f} and {false_positives.loc[n, method]:.1f}"
            for method in PENALIZED_METHODS
        )
        lines.append(f"- at n = {n}, {counts}.")
    return "\n".join(lines)


def build_change_table(results: pd.DataFrame, from_scenario: int, to_scenario: int) -> pd.DataFrame:
    """Return the change in accuracy and in shortfall between two scenarios, by n and method."""
    results = add_shortfall(results)
    rows = {}
    for n in sorted(results.n.unique()):
        for method in PENALIZED_METHODS:
            cells = (to_scenario, n, method), (from_scenario, n, method)
            rows[n, method] = {
                header: format_difference(estimate_paired_difference(results, *cells, metric))
                for header, metric in (("Accuracy", "test_accuracy"), ("Shortfall", "shortfall"))
            }
    return pd.DataFrame(rows).T.rename_axis(["n", "Method"])


def format_claim_summary(comparisons: pd.DataFrame, verdicts: pd.DataFrame, claim: int) -> str:
    """Give a claim's text and verdict, and the outcomes of each of its statements."""
    row = verdicts.loc[claim]
    heading = f"**Claim {claim}. {row['the paper says']}** Verdict: **{row.verdict}**"
    if pd.notna(row["on shortfall"]):
        heading += f"; on the shortfall from the best possible, **{row['on shortfall']}**"
    lines = [f"{heading}.\n"]
    claim_comparisons = comparisons[comparisons.claim == claim]
    for statement, counts in count_outcomes(claim_comparisons, "statement").iterrows():
        outcomes = ", ".join(f"{counts[name]} {name}" for name in OUTCOMES if counts[name])
        rows = claim_comparisons[claim_comparisons.statement == statement]
        lines.append(f"- {statement}: {outcomes}{_format_estimate_range(rows)}.")
    if claim >= FIRST_ARRHYTHMIA_CLAIM and not has_case_study(comparisons):
        lines.append("\nA verdict needs the results on Arrhythmia, which this run does not have.")
    return "\n".join(lines)


def format_verdict_summary(verdicts: pd.DataFrame) -> str:
    """List the claims under each verdict."""
    lines = []
    for verdict in VERDICTS:
        claims = verdicts.index[verdicts.verdict == verdict]
        if len(claims):
            labels = "; ".join(f"{CLAIM_LABELS[claim]} ({claim})" for claim in claims)
            lines.append(f"- **{verdict.capitalize()}:** {labels}.")
    return "\n".join(lines)


def build_sensitivity_table(verdict_changes: pd.DataFrame) -> pd.DataFrame:
    """Return, for each variant, the comparisons that it reverses and the verdicts it changes."""
    rows = {}
    for check, table in verdict_changes.groupby("check", sort=False):
        table = table.droplevel("check")
        changes = [
            f"{claim}: {row.before} → {row.after}"
            for claim, row in table[table.before != table.after].iterrows()
        ]
        rows[check] = {
            "Replicates": table.replicates.iloc[0],
            "Comparisons reversed": f"{table.reversed.sum()} of {table.comparisons.sum()}",
            "In claims": format_list(table.index[table.reversed > 0]),
            "Verdicts that change": "; ".join(changes) or "none",
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Check")


def format_sensitivity_summary(verdict_changes: pd.DataFrame) -> str:
    """Count the changes between conclusive verdicts, and those to or from an inconclusive one."""
    changed = verdict_changes[verdict_changes.before != verdict_changes.after]
    conclusive = changed[(changed.before != INCONCLUSIVE) & (changed.after != INCONCLUSIVE)]
    details = "; ".join(f"claim {claim} under *{check}*" for check, claim in conclusive.index)
    if details:
        details = f": {details}"
    reversal_counts = verdict_changes.reversed.groupby("check", sort=False).sum()
    largest_counts = reversal_counts.sort_values(ascending=False).head(3)
    most_influential = format_list(
        f"*{check}* ({count})" for check, count in largest_counts.items() if count
    )
    return (
        f"One clear verdict replaces another in {len(conclusive)} of {len(verdict_changes)} pairs "
        f"of a check and a claim{details}. In {len(changed) - len(conclusive)} more, the change is "
        "to or from *cannot be told*, which few replicates readily cause. The checks that reverse "
        f"the most comparisons: {most_influential}."
    )


def format_plain_inverse_summary(results: pd.DataFrame) -> str:
    """State whether the `results` of `PlainFisher` give the paper's 60% in scenario 4."""
    train = compute_cell_means(results, "train_accuracy")["Fisher"][4]
    test = compute_cell_means(results, "test_accuracy")["Fisher"][4]
    deviations = (100 * pd.concat([train, test]) - 60).abs()
    if (deviations <= EQUIVALENCE_MARGIN).all():
        conclusion = "That is the paper's figure, so its finding may well describe the arithmetic."
    else:
        conclusion = (
            "That is not a steady 60%, so a plain inverse alone does not explain the paper's "
            "figure. Once n exceeds p, the magnified error lies mostly along the one direction "
            "in which the data never vary, where it cannot move a prediction."
        )
    large_n_accuracy = results.test_accuracy[(results.scenario == 4) & (results.n > FEATURE_COUNT)]
    return (
        "With a plain inverse, Fisher's accuracy in simulation 4 at n = "
        f"{format_list(test.index)} is {format_list(f'{value:.0%}' for value in train)} in "
        f"training and {format_list(f'{value:.0%}' for value in test)} in test. {conclusion} Of "
        f"the {len(large_n_accuracy)} draws with n above p, {(large_n_accuracy < 0.65).sum()} fall "
        "below 65% in test, and the inverse is refused in "
        f"{large_n_accuracy.isna().sum() or 'none'}. Rounding differs between programs, and the "
        "paper does not say how it inverted the matrix, so its own arithmetic remains a possible "
        "cause."
    )


def format_case_study_summary(case_study: CaseStudyMetrics | None) -> str:
    """Give the accuracy of GB-L and of the best method on Arrhythmia, if it was analysed."""
    if case_study is None:
        return "This run has no results on the Arrhythmia data."
    accuracy = case_study.scores.xs("accuracy", level="metric")
    bridge, best_method = accuracy.loc["GB-L"], accuracy.estimate.idxmax()
    return (
        f"On the Arrhythmia patients GB-L is {bridge.estimate:.1%} accurate (95% interval "
        f"{bridge.low:.1%} to {bridge.high:.1%}) against the paper's 77.9%, and the most accurate "
        f"of the models tried is {best_method}, at {accuracy.estimate[best_method]:.1%}."
    )


def build_recommendation_table(results: pd.DataFrame, titles: dict[int, str]) -> pd.DataFrame:
    """Return each scenario's best penalties by n, and the one with the fewest false positives.

    `titles` maps scenario numbers to row labels.
    """
    mean_accuracy = compute_cell_means(results)
    best_penalties = mean_accuracy.apply(lambda row: ", ".join(list_best_penalties(row)), axis=1)
    table = best_penalties.unstack("n").rename(columns="n = {}".format).rename_axis(columns=None)
    false_positives = compute_cell_means(results, "false_positives")[list(PENALIZED_METHODS)]
    table["Fewest false variables"] = false_positives.groupby("scenario").mean().idxmin(axis=1)
    return table.rename(index=titles).rename_axis("Simulation")


def format_recommendations(results: pd.DataFrame) -> str:
    """Recommend a penalty for each use case, from its shortfall and its false positives."""
    shortfall = compute_cell_means(add_shortfall(results), "shortfall")
    penalty_shortfall = shortfall[list(PENALIZED_METHODS)]
    regret = penalty_shortfall.sub(penalty_shortfall.min(axis=1), axis=0)
    max_regret = regret.max().sort_values()
    range_by_n = regret.max(axis=1).groupby("n").mean()
    false_positives = compute_cell_means(results, "false_positives")[list(PENALIZED_METHODS)]
    false_positives = false_positives.mean().sort_values()
    fisher_excess = shortfall["Fisher"] - penalty_shortfall.max(axis=1)
    return (
        "- **If you know of no groups** and cluster the columns, "
        f"{_format_penalty_ranking(penalty_shortfall.loc[[1, 2, 3, 4]])}\n"
        f"- **If you know the groups,** {_format_penalty_ranking(penalty_shortfall.loc[[5, 6]])}\n"
        f"- **If you want one default,** {max_regret.index[0]} is never more than "
        f"{max_regret.iloc[0]:.1f} points behind the best penalty. {max_regret.index[-1]} can be "
        f"{max_regret.iloc[-1]:.1f} behind.\n"
        f"- **If the list of variables is the aim,** {false_positives.index[0]} admits the fewest "
        f"false ones, {false_positives.iloc[0]:.1f} on average. {false_positives.index[-1]} admits "
        f"{false_positives.iloc[-1]:.1f}.\n"
        "- **Weigh the choice by the sample size.** The best and the worst penalty are "
        f"{range_by_n.iloc[0]:.1f} points apart at n = {range_by_n.index[0]} and "
        f"{range_by_n.iloc[-1]:.1f} at n = {range_by_n.index[-1]}.\n"
        "- **Before using Fisher's discriminant on this many variables,** note that it trails "
        f"even the worst penalty in {(fisher_excess > 0).sum()} of {len(fisher_excess)} settings, "
        f"by {fisher_excess.mean():.1f} points on average."
    )


def _format_penalty_ranking(shortfall: pd.DataFrame) -> str:
    """Name the columns of `shortfall` with the smallest, second smallest and largest mean."""
    ranking = shortfall.mean().sort_values()
    return (
        f"use {ranking.index[0]}, on average {ranking.iloc[0]:.1f} points short of the best "
        f"possible. Next is {ranking.index[1]} ({ranking.iloc[1]:.1f}), and last "
        f"{ranking.index[-1]} ({ranking.iloc[-1]:.1f})."
    )


def _format_estimate_range(comparisons: pd.DataFrame) -> str:
    """Return " (min to max unit)" for one statement's comparisons, or "" if all are NaN."""
    if comparisons.estimate.isna().all():
        return ""
    unit = comparisons.unit.iloc[0]
    decimals = 2 if TIE_MARGINS[unit] < 0.5 else 1
    minimum = _format_signed(comparisons.estimate.min(), decimals)
    maximum = _format_signed(comparisons.estimate.max(), decimals)
    return f" ({minimum} {unit})" if minimum == maximum else f" ({minimum} to {maximum} {unit})"


def _format_signed(value: float, decimals: int = 1) -> str:
    return f"{value:+z.{decimals}f}".replace("-", "−")
