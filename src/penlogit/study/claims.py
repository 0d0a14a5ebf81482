"""The paper's fourteen claims, each expressed as statements that are tested by comparisons.

In the simulations, methods are paired by data set. The data sets of different scenarios or sample
sizes are independent, so pairing them by replicate index is valid too.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from penlogit.datasets.scenarios import SAMPLE_SIZES, SCENARIO_NUMBERS, paper_scenario
from penlogit.evaluation.methods import PAPER_METHODS, PENALIZED_METHODS
from penlogit.study.arrhythmia.store import CaseStudyMetrics
from penlogit.study.methods import BAYES_METHOD
from penlogit.study.verdicts import (
    EQUIVALENCE,
    INCONCLUSIVE,
    NON_INFERIORITY,
    OUTCOMES,
    RULES,
    SUPERIORITY,
    TIE_MARGINS,
    Difference,
    combine_outcomes,
    compute_std_pseudovalues,
)

CLAIMS = {
    1: "Every method loses accuracy as n falls, Fisher most.",
    2: "In simulations 1–3 Fisher has the highest training and the lowest test accuracy.",
    3: "In simulation 4 Fisher falls to about 60%, in training and test, at every n.",
    4: "SCAD-L improves with correlation, is best in 1, and is the worst penalty in 4.",
    5: "NET-L improves with correlation and can pass SCAD-L.",
    6: "gMCP-L on clustered groups is unstable.",
    7: "GB-L is best or second in 1–4, excellent in all six, and counts variables best.",
    8: "From 4 to 5 SCAD-L and NET-L lose and group methods gain; in 5 gMCP-L beats GB-L.",
    9: "All are worse in 6 than 5; gMCP-L wins only at small n, trails GB-L and picks more.",
    10: "On Arrhythmia GB-L is best in training and test: 77.9% with 12 variables.",
    11: "GB-L beats elastic-net selection followed by an SVM.",
    12: "Combining GB-L with gMCP-L should raise accuracy.",
    13: "NET-L is extremely unstable.",
    14: "On Arrhythmia gMCP-L is inaccurate and picks many variables.",
}
# The verdicts on this claim and all later ones need the Arrhythmia case study.
FIRST_ARRHYTHMIA_CLAIM = 10
SCAD, NET, GMCP, GB = PENALIZED_METHODS
# In percentage points: the margin for "about" a stated accuracy, and for "excellent".
EQUIVALENCE_MARGIN = 5.0
EXCELLENCE_MARGIN = 1.0


class Case(NamedTuple):
    """One comparison, with its axis `label` and the `method` that sets its colour in a figure."""

    label: str
    method: str
    difference: Difference


@dataclass(frozen=True)
class Statement:
    """A testable part of a claim.

    Attributes
    ----------
    text : str
        The statement as the report shows it.
    rule : str
        A key of `RULES`, which is applied to each case.
    cases : sequence of Case
        The comparisons.
    unit : {"points", "variables", "stability"}
        The unit of the differences.
    scale : {"both", "accuracy", "shortfall"}
        Which of a claim's two verdicts the statement counts toward. The scales differ only
        between scenarios, whose Bayes accuracies differ.
    margin : float or None
        The rule's margin. None means ``TIE_MARGINS[unit]``.
    """

    text: str
    rule: str
    cases: Sequence[Case]
    unit: str = "points"
    scale: str = "both"
    margin: float | None = None

    def evaluate_cases(self) -> Iterator[dict[str, Any]]:
        """Yield a row of the table of comparisons for each case."""
        margin = TIE_MARGINS[self.unit] if self.margin is None else self.margin
        for case in self.cases:
            yield {
                "statement": self.text,
                "scale": self.scale,
                "rule": self.rule,
                "unit": self.unit,
                "margin": margin,
                "case": case.label,
                "method": case.method,
                **asdict(case.difference),
                "outcome": RULES[self.rule](case.difference, margin),
            }


type Statements = Iterator[Statement]


def build_comparisons(
    results: pd.DataFrame, case_study: CaseStudyMetrics | None = None
) -> pd.DataFrame:
    """Return one row for each comparison, ordered by claim.

    Parameters
    ----------
    results : DataFrame
        The study's rows, for all of the paper's scenarios and sample sizes.
    case_study : CaseStudyMetrics, default=None
        The metrics on Arrhythmia. If None, the comparisons that need them are omitted.
    """
    statements_by_claim = _build_simulation_statements(results)
    if case_study is not None:
        statements_by_claim += _build_case_study_statements(case_study)
    rows = [
        {"claim": claim} | row
        for claim, statements in statements_by_claim
        for statement in statements
        for row in statement.evaluate_cases()
    ]
    return pd.DataFrame(rows).sort_values("claim", kind="stable", ignore_index=True)


def count_outcomes(comparisons: pd.DataFrame, by: str = "claim") -> pd.DataFrame:
    """Return the `verdict` and the count of each outcome, for each value of the column `by`."""
    columns = {"verdict": comparisons.groupby(by, sort=False).outcome.agg(combine_outcomes)}
    for outcome in OUTCOMES:
        has_outcome = comparisons.outcome == outcome
        columns[outcome] = has_outcome.groupby(comparisons[by], sort=False).sum()
    return pd.DataFrame(columns)


def has_case_study(comparisons: pd.DataFrame) -> bool:
    """Return whether `comparisons` includes those on Arrhythmia."""
    return bool((comparisons.claim == FIRST_ARRHYTHMIA_CLAIM).any())


def evaluate_claims(comparisons: pd.DataFrame) -> pd.DataFrame:
    """Return each claim's text, verdict and outcome counts.

    A claim that compares scenarios has a second verdict, `on shortfall`, on the excess over the
    Bayes error.
    """
    is_shortfall = comparisons.scale == "shortfall"
    table = count_outcomes(comparisons[~is_shortfall]).reindex(list(CLAIMS))
    table[list(OUTCOMES)] = table[list(OUTCOMES)].fillna(0).astype(int)
    if not has_case_study(comparisons):
        table.loc[FIRST_ARRHYTHMIA_CLAIM:, "verdict"] = INCONCLUSIVE
    has_both_scales = comparisons.claim.isin(comparisons.claim[is_shortfall])
    shortfall_comparisons = comparisons[has_both_scales & (comparisons.scale != "accuracy")]
    table["on shortfall"] = count_outcomes(shortfall_comparisons).verdict
    table.insert(0, "the paper says", pd.Series(CLAIMS))
    return table


def _build_simulation_statements(results: pd.DataFrame) -> list[tuple[int, Statements]]:
    """Return (claim, statements) for the claims on the simulations.

    Each table below has one row for each replicate, and the columns (scenario, n, method).
    Accuracies are in per cent.
    """
    wide = results.pivot(index="replicate", columns=["scenario", "n", "method"]).sort_index(axis=1)
    train = 100 * wide["train_accuracy"].astype(float)
    test = 100 * wide["test_accuracy"].astype(float)
    size = wide["n_variables"].astype(float)
    test_std, size_std = compute_std_pseudovalues(test), compute_std_pseudovalues(size)
    return [
        (1, _assess_sample_size_effect(test)),
        (2, _assess_fisher_overfitting(train, test)),
        (3, _assess_fisher_collinearity(train, test)),
        (4, _assess_scad_ranking(test)),
        (5, _assess_elastic_net_ranking(test)),
        (6, _assess_group_mcp_instability(test_std)),
        (7, _assess_group_bridge_ranking(test, size, size_std)),
        (8, _assess_group_effect(test)),
        (9, _assess_within_group_sparsity_effect(test, size)),
        (13, _assess_elastic_net_instability(test_std, size_std)),
    ]


def _assess_sample_size_effect(test: pd.DataFrame) -> Statements:
    gains = {
        number: test[number, SAMPLE_SIZES[-1]] - test[number, SAMPLE_SIZES[0]]
        for number in SCENARIO_NUMBERS
    }
    cases = [
        _make_case(str(number), method, gain[method])
        for number, gain in gains.items()
        for method in PAPER_METHODS
    ]
    yield Statement("Accuracy is higher at n = 1000 than at 200", SUPERIORITY, cases)
    cases = [
        _make_case(str(number), "Fisher", _compute_margin(gain, "Fisher", PAPER_METHODS))
        for number, gain in gains.items()
    ]
    yield Statement("Fisher loses more than any other method", SUPERIORITY, cases)


def _assess_fisher_overfitting(train: pd.DataFrame, test: pd.DataFrame) -> Statements:
    cases = _build_margin_cases(train, [1, 2, 3], "Fisher")
    yield Statement("Fisher is highest in training", NON_INFERIORITY, cases)
    cases = _build_margin_cases(-test, [1, 2, 3], "Fisher")
    yield Statement("Fisher is lowest in test", NON_INFERIORITY, cases)


def _assess_fisher_collinearity(train: pd.DataFrame, test: pd.DataFrame) -> Statements:
    for name, accuracy in (("Training", train), ("Test", test)):
        cases = [
            _make_case(f"n = {n}", "Fisher", accuracy[4, n, "Fisher"] - 60) for n in SAMPLE_SIZES
        ]
        text = f"{name} accuracy is about 60%"
        yield Statement(text, EQUIVALENCE, cases, margin=EQUIVALENCE_MARGIN)


def _assess_scad_ranking(test: pd.DataFrame) -> Statements:
    yield from _assess_improvement(test, [SCAD], from_scenario=1, to_scenario=3)
    yield Statement("SCAD-L is best in 1", NON_INFERIORITY, _build_margin_cases(test, [1], SCAD))
    cases = _build_margin_cases(-test, [4], SCAD, PENALIZED_METHODS)
    yield Statement("SCAD-L is the worst penalty in 4", NON_INFERIORITY, cases)


def _assess_elastic_net_ranking(test: pd.DataFrame) -> Statements:
    yield from _assess_improvement(test, [NET], from_scenario=1, to_scenario=3)
    best_case = max(_build_margin_cases(test, [1, 2, 3], NET, [SCAD]), key=_get_estimate)
    yield Statement("NET-L beats SCAD-L in its best cell of 1–3", SUPERIORITY, [best_case])


def _assess_group_mcp_instability(test_std: pd.DataFrame) -> Statements:
    cases = []
    for number, n in product([1, 2, 3, 4], SAMPLE_SIZES):
        std = test_std[number, n]
        excess_std = std[GMCP] - std[_list_other_methods(GMCP)].mean(axis=1)
        cases.append(_make_case(f"{number}\n{n}", GMCP, excess_std))
    yield Statement(
        "gMCP-L's accuracy has a larger SD than the other penalties'", SUPERIORITY, cases
    )


def _assess_group_bridge_ranking(
    test: pd.DataFrame, size: pd.DataFrame, size_std: pd.DataFrame
) -> Statements:
    cases = _build_margin_cases(test, [1, 2, 3, 4], GB, rank=2)
    yield Statement("GB-L is best or second in 1–4", NON_INFERIORITY, cases)
    cases = _build_margin_cases(test, SCENARIO_NUMBERS, GB)
    text = "GB-L is within a point of the best method"
    yield Statement(text, NON_INFERIORITY, cases, margin=EXCELLENCE_MARGIN)
    true_size = [len(paper_scenario(number).support) for number, _, _ in size.columns]
    size_error = (size - true_size).abs()
    for text, table in (("is nearest the truth", size_error), ("has the smallest SD", size_std)):
        cases = _build_margin_cases(-table, SCENARIO_NUMBERS, GB, PENALIZED_METHODS)
        yield Statement(f"GB-L's variable count {text}", NON_INFERIORITY, cases, "variables")


def _assess_group_effect(test: pd.DataFrame) -> Statements:
    yield from _assess_improvement(test, [SCAD, NET], from_scenario=5, to_scenario=4)
    yield from _assess_improvement(test, [GMCP, GB], from_scenario=4, to_scenario=5)
    cases = _build_margin_cases(test, [5], GMCP, [GB])
    yield Statement("gMCP-L beats GB-L in 5", SUPERIORITY, cases)


def _assess_within_group_sparsity_effect(test: pd.DataFrame, size: pd.DataFrame) -> Statements:
    yield from _assess_improvement(test, PAPER_METHODS, from_scenario=6, to_scenario=5)
    for n, sign, rule, text in (
        (SAMPLE_SIZES[0], 1, SUPERIORITY, "gMCP-L beats SCAD-L and NET-L at small n"),
        (SAMPLE_SIZES[-1], -1, NON_INFERIORITY, "gMCP-L does not beat them at large n"),
    ):
        cases = [
            _make_case(f"n = {n}", method, sign * (test[6, n, GMCP] - test[6, n, method]))
            for method in (SCAD, NET)
        ]
        yield Statement(text, rule, cases)
    cases = _build_margin_cases(test, [6], GB, [GMCP])
    yield Statement("GB-L beats gMCP-L in 6", SUPERIORITY, cases)
    cases = _build_margin_cases(size, [6], GMCP, [GB])
    yield Statement("gMCP-L picks more than GB-L", SUPERIORITY, cases, "variables")


def _assess_elastic_net_instability(test_std: pd.DataFrame, size_std: pd.DataFrame) -> Statements:
    for name, std, unit in (("accuracy", test_std, "points"), ("count", size_std, "variables")):
        cases = _build_margin_cases(std, SCENARIO_NUMBERS, NET, PENALIZED_METHODS)
        text = f"NET-L's {name} has the largest SD of the penalties"
        yield Statement(text, SUPERIORITY, cases, unit)


def _assess_improvement(
    test: pd.DataFrame, methods: Sequence[str], from_scenario: int, to_scenario: int
) -> Statements:
    """Yield the statement that `methods` improve between two scenarios, once on each scale."""
    if len(methods) == 1:
        subject = f"{methods[0]} is"
    elif len(methods) == 2:
        subject = f"{methods[0]} and {methods[1]} are"
    else:
        subject = "All five are"
    for scale, predicate in (("accuracy", "more accurate"), ("shortfall", "nearer the best")):
        cases = []
        for n in SAMPLE_SIZES:
            before, after = test[from_scenario, n], test[to_scenario, n]
            if scale == "shortfall":
                before = before.sub(before[BAYES_METHOD], axis=0)
                after = after.sub(after[BAYES_METHOD], axis=0)
            cases += [_make_case(f"n = {n}", name, after[name] - before[name]) for name in methods]
        text = f"{subject} {predicate} in {to_scenario} than {from_scenario}"
        yield Statement(text, SUPERIORITY, cases, scale=scale)


def _build_margin_cases(
    table: pd.DataFrame,
    scenario_numbers: Sequence[int],
    method: str,
    candidates: Iterable[str] = PAPER_METHODS,
    rank: int = 1,
) -> list[Case]:
    """Return a case of `_compute_margin` for each scenario and sample size of `table`."""
    cases = []
    for number, n in product(scenario_numbers, SAMPLE_SIZES):
        label = f"{number}\n{n}" if len(scenario_numbers) > 1 else f"n = {n}"
        margin = _compute_margin(table[number, n], method, candidates, rank)
        cases.append(_make_case(label, method, margin))
    return cases


def _compute_margin(
    table: pd.DataFrame, method: str, candidates: Iterable[str], rank: int = 1
) -> pd.Series:
    """Return the column `method` minus the other candidate with the `rank`-th largest mean."""
    means = table.mean().to_dict()
    ranking = sorted(_list_other_methods(method, candidates), key=means.get, reverse=True)
    return table[method] - table[ranking[rank - 1]]


def _build_case_study_statements(metrics: CaseStudyMetrics) -> list[tuple[int, Statements]]:
    """Return (claim, statements) for the claims on Arrhythmia.

    The intervals are the case study's, which account for the sampling of patients.
    """
    return [
        (10, _assess_published_results(metrics)),
        (11, _assess_svm_ranking(metrics)),
        (12, _assess_combination_effect(metrics)),
        (13, _assess_selection_instability(metrics)),
        (14, _assess_group_mcp_ranking(metrics)),
    ]


def _assess_published_results(metrics: CaseStudyMetrics) -> Statements:
    other_methods = _list_other_methods(GB, PAPER_METHODS)
    for name, metric in (("training", "train_accuracy"), ("test", "accuracy")):
        worst_case = min(_build_paired_cases(metrics, GB, other_methods, metric), key=_get_estimate)
        yield Statement(f"GB-L is best in {name}", NON_INFERIORITY, [worst_case])
    cases = [
        _build_published_case(metrics, "overall", GB, "accuracy", 77.9),
        _build_published_case(metrics, "patients", NET, "sensitivity", 87.5),
        _build_published_case(metrics, "patients", GMCP, "sensitivity", 78.3),
        _build_published_case(metrics, "patients", GB, "sensitivity", 57.1),
    ]
    yield Statement("Accuracy is about the paper's", EQUIVALENCE, cases, margin=EQUIVALENCE_MARGIN)
    cases = [_build_published_case(metrics, "variables", GB, "size", 12)]
    yield Statement("GB-L picks about 12", EQUIVALENCE, cases, "variables", margin=6)


def _assess_svm_ranking(metrics: CaseStudyMetrics) -> Statements:
    cases = _build_paired_cases(metrics, GB, ["NET + SVM"], "accuracy")
    yield Statement("GB-L is more accurate", SUPERIORITY, cases)


def _assess_combination_effect(metrics: CaseStudyMetrics) -> Statements:
    cases = [
        Case(method, GB, _get_paired_difference(metrics, method, GB, "accuracy"))
        for method in ("GB-L or gMCP-L", "GB-L, gMCP-L averaged")
    ]
    yield Statement("The combination beats GB-L alone", SUPERIORITY, cases)


def _assess_selection_instability(metrics: CaseStudyMetrics) -> Statements:
    stability = metrics.selection["stability"]
    margin = stability[_list_other_methods(NET)].min() - stability[NET]
    # The outer fits share most of their rows, so the index has no valid confidence interval.
    cases = [Case("Arrhythmia", NET, Difference(margin, margin, margin))]
    yield Statement("NET-L's selection is the least stable", SUPERIORITY, cases, "stability")


def _assess_group_mcp_ranking(metrics: CaseStudyMetrics) -> Statements:
    other_methods = _list_other_methods(GMCP)
    cases = _build_paired_cases(metrics, GMCP, other_methods, "accuracy", reverse=True)
    yield Statement("gMCP-L is less accurate", SUPERIORITY, cases)
    cases = _build_paired_cases(metrics, GMCP, other_methods, "size")
    yield Statement("gMCP-L picks more", SUPERIORITY, cases, "variables")


def _build_paired_cases(
    metrics: CaseStudyMetrics,
    method: str,
    other_methods: Iterable[str],
    metric: str,
    reverse: bool = False,
) -> list[Case]:
    """Return `method` minus each of `other_methods`, or the opposite if `reverse`."""
    cases = []
    for other_method in other_methods:
        first, second = (other_method, method) if reverse else (method, other_method)
        difference = _get_paired_difference(metrics, first, second, metric)
        cases.append(Case(f"against\n{other_method}", method, difference))
    return cases


def _build_published_case(
    metrics: CaseStudyMetrics, label: str, method: str, metric: str, published_value: float
) -> Case:
    """Return the case of the method's `metric` minus the paper's `published_value`."""
    interval = _scale_interval(metrics.scores.loc[method, metric], metric)
    return Case(f"{label}\n{published_value:g}", method, Difference(*interval - published_value))


def _get_paired_difference(
    metrics: CaseStudyMetrics, method: str, reference: str, metric: str
) -> Difference:
    return Difference(*_scale_interval(metrics.differences.loc[method, reference, metric], metric))


def _scale_interval(row: pd.Series, metric: str) -> pd.Series:
    """Return the row's `estimate`, `low` and `high`, in per cent unless `metric` is "size"."""
    scale = 1 if metric == "size" else 100
    return scale * row[["estimate", "low", "high"]]


def _make_case(label: str, method: str, values: pd.Series) -> Case:
    """Return the case whose difference is the mean of `values`, one for each replicate."""
    return Case(label, method, Difference.from_replicates(values))


def _get_estimate(case: Case) -> float:
    return case.difference.estimate


def _list_other_methods(method: str, candidates: Iterable[str] = PENALIZED_METHODS) -> list[str]:
    return [name for name in candidates if name != method]
