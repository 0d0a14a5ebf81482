"""Find the column that identifies patients who have several rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from penlogit.clinical.hints import Hint, find_hints
from penlogit.clinical.schema import evidence
from penlogit.clinical.schema.categories import get_natural_sort_key
from penlogit.clinical.schema.roles import ColumnSchema, Role
from penlogit.clinical.schema.similarity import Similarity, measure_similarity, sample_columns

_MIN_GROUPS, _MIN_NAMED_GROUPS, _MANY_GROUPS = 10, 5, 20
_MAX_ROWS_PER_PATIENT = 200  # On average, unless the column is named as a patient key.
_FEW_ROWS_PER_PATIENT, _MANY_ROWS_PER_PATIENT = 5, 50
_MAX_MEASUREMENT_CANDIDATES = 16
# Mean intraclass correlations.
_MODERATE, _STRONG, _VERY_STRONG = 0.25, 0.5, 0.75
_SIMILAR_ROWS_REASON = "rows with the same value are far more alike than other rows"
_SAME_OUTCOME_REASON = "rows with the same value always have the same outcome"
# The patient's part of a label that is unique to the row: S01_2, visit2-S01, S01b.
_STEM_PATTERNS = {
    "without its suffix": re.compile(r"(.+?)[-_./# ]+[^-_./# ]+"),
    "without its prefix": re.compile(r"[^-_./# ]+[-_./# ]+(.+)"),
    "without its last letters": re.compile(r"(.*\d)[A-Za-z]{1,5}\d*"),
}


class Verdict(IntEnum):
    """What a column says about patients, in ascending order of precedence."""

    NONE = 0
    LINK = 1  # Not an identifier, but rows that share its value must share a fold.
    AMBIGUOUS = 2
    KEY = 3


@dataclass(frozen=True)
class Grouping:
    """Rows grouped by a column. `groups` is -1 for a row that has no value."""

    schema: ColumnSchema
    groups: np.ndarray
    derivation: str = ""
    verdict: Verdict = Verdict.NONE
    reason: str = ""

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.groups[self.groups >= 0])

    @property
    def count(self) -> int:
        return len(self.sizes)

    @property
    def mean_size(self) -> float:
        return float(self.sizes.mean())

    @property
    def is_contiguous(self) -> bool:
        """Whether the rows of nearly every group are adjacent."""
        return bool(np.count_nonzero(np.diff(self.groups[self.groups >= 0])) < 1.1 * self.count)

    def number_patients(self) -> np.ndarray:
        """Return consecutive patient numbers; a row without a value is a patient of its own."""
        singletons = self.groups.max() + 1 + np.arange(len(self.groups))
        return np.unique(np.where(self.groups < 0, singletons, self.groups), return_inverse=True)[1]


def find_patient_grouping(schemas: Sequence[ColumnSchema]) -> Grouping | None:
    """Return the best evidence among `schemas` that rows belong to the same patient, if any."""
    outcome = next((schema for schema in schemas if schema.role == Role.OUTCOME), None)
    comparable = sample_columns(
        [x for x in schemas if x.is_predictor and len(x.levels) < _MIN_GROUPS]
    )
    comparable += [outcome] if outcome else []
    candidates = [x for x in schemas if len(x.values) and not x.is_declared and x is not outcome]
    measurements = [x for x in candidates if x.role == Role.MEASUREMENT and not _is_named(x)]
    # An unnamed measurement is rarely a key, so only those with the most values are tested.
    repeated = [schema for schema in measurements if _has_repeated_values(schema)]
    repeated.sort(key=lambda schema: -schema.distinct_count)
    candidates = [x for x in candidates if x.role != Role.MEASUREMENT or _is_named(x)]
    has_unique_patient_id = any(
        Hint.PATIENT in find_hints(x.name) and x.distinct_count == len(x.values) for x in candidates
    )
    evaluated = []
    for schema in [*candidates, *repeated[:_MAX_MEASUREMENT_CANDIDATES]]:
        for grouping in _list_groupings(schema):
            others = [other for other in comparable if other is not schema]
            similarity = measure_similarity(grouping.groups, others)
            verdict, reason = _evaluate_grouping(
                grouping, similarity, outcome, has_unique_patient_id
            )
            if verdict:
                evaluated.append(replace(grouping, verdict=verdict, reason=reason))
    return max(evaluated, key=_rank_grouping, default=None)


def group_by_value(schema: ColumnSchema) -> np.ndarray:
    """Number the distinct values of a column in their natural order, with -1 for missing."""
    is_present = ~np.isnan(schema.values)
    groups = np.full(len(is_present), -1)
    if schema.levels:
        groups[is_present] = _rank_labels(schema.levels)[schema.values[is_present].astype(int)]
    else:
        groups[is_present] = np.unique(schema.values[is_present], return_inverse=True)[1]
    return groups


def _has_repeated_values(schema: ColumnSchema) -> bool:
    """Return whether the column has enough values, each on few enough rows, to be a key."""
    present_count = int(np.count_nonzero(~np.isnan(schema.values)))
    if Hint.PATIENT in find_hints(schema.name):
        return _MIN_NAMED_GROUPS <= schema.distinct_count < present_count
    is_identifier = schema.role in (Role.IDENTIFIER, Role.FREE_TEXT)
    min_count = max(_MIN_GROUPS, present_count / _MAX_ROWS_PER_PATIENT)
    max_count = present_count - 1 if is_identifier else 0.75 * present_count
    return bool(
        min_count <= schema.distinct_count <= max_count and 2 * present_count >= len(schema.values)
    )


def _list_groupings(schema: ColumnSchema) -> Iterator[Grouping]:
    """Yield the ways in which a column could group the rows into patients."""
    if _has_repeated_values(schema):
        grouping = Grouping(schema, group_by_value(schema))
        if Hint.PATIENT in find_hints(schema.name) or 4 * grouping.sizes.max() <= len(
            schema.values
        ):
            yield grouping
    if schema.role not in (Role.IDENTIFIER, Role.FREE_TEXT) or schema.distinct_count < _MIN_GROUPS:
        return
    is_present = ~np.isnan(schema.values)
    if is_present[0] and is_present.mean() <= 0.7 and schema.distinct_count == is_present.sum():
        # Merged cells, once saved as CSV, have a value on each patient's first row only.
        groups = group_by_value(schema)[is_present][is_present.cumsum() - 1]
        yield Grouping(schema, groups, "repeated down its empty cells")
    if schema.levels and schema.distinct_count > 0.9 * is_present.sum():
        yield from _list_stem_groupings(schema)


def _list_stem_groupings(schema: ColumnSchema) -> Iterator[Grouping]:
    level_indices = np.nan_to_num(schema.values, nan=-1).astype(int)
    for derivation, pattern in _STEM_PATTERNS.items():
        if evidence.compute_match_share(pattern, schema.levels) < 0.3:
            continue
        stems = [match[1] if (match := pattern.fullmatch(x)) else x for x in schema.levels]
        distinct = list(dict.fromkeys(stems))
        if max(_MIN_GROUPS, len(stems) / _MAX_ROWS_PER_PATIENT) <= len(distinct) < 0.9 * len(stems):
            rank_by_stem = dict(zip(distinct, _rank_labels(distinct).tolist(), strict=True))
            groups = np.array([*map(rank_by_stem.__getitem__, stems), -1])[level_indices]
            yield Grouping(schema, groups, derivation)


def _evaluate_grouping(
    grouping: Grouping,
    similarity: Similarity,
    outcome: ColumnSchema | None,
    has_unique_patient_id: bool,
) -> tuple[Verdict, str]:
    """Evaluate the form of a column's values, the similarity of its groups, and its name."""
    schema, hints = grouping.schema, find_hints(grouping.schema.name)
    if Hint.PATIENT in hints and not grouping.derivation:
        # With a few values only, PID can be a diagnosis.
        is_similar = similarity.correlation >= _MODERATE or bool(similarity.constant_names)
        verdict = Verdict.KEY if is_similar or grouping.count >= _MIN_GROUPS else Verdict.NONE
        return verdict, "its values repeat, and it is named as a patient identifier"
    is_site = Hint.SITE in hints and grouping.mean_size > _FEW_ROWS_PER_PATIENT
    if is_site and similarity.correlation < _VERY_STRONG:
        return Verdict.NONE, ""
    if outcome is not None and outcome.name not in similarity.constant_names:
        outcome = None  # From here on, an outcome that is given is constant within the groups.
    verdict, reason = Verdict.NONE, ""
    if _has_key_form(grouping):
        verdict, reason = _evaluate_key_form(grouping, similarity, outcome, has_unique_patient_id)
    elif schema.role == Role.CATEGORY and not schema.is_code:
        verdict, reason = _evaluate_word_labels(grouping, similarity, outcome is not None)
    # A few large groups of similar rows can also be the subtypes of a disease.
    may_be_category = grouping.count < _MANY_GROUPS or grouping.mean_size > _MANY_ROWS_PER_PATIENT
    if verdict == Verdict.KEY and schema.is_predictor and may_be_category:
        return Verdict.AMBIGUOUS, reason
    is_similar = similarity.correlation >= _STRONG and similarity.column_count >= 3
    has_attributes = similarity.attribute_count >= 2 and schema.role != Role.CATEGORY
    if (
        verdict == Verdict.NONE
        and (is_similar or has_attributes)
        and grouping.count >= _MANY_GROUPS
    ):
        return Verdict.LINK, _SIMILAR_ROWS_REASON
    return verdict, reason


def _evaluate_key_form(
    grouping: Grouping,
    similarity: Similarity,
    constant_outcome: ColumnSchema | None,
    has_unique_patient_id: bool,
) -> tuple[Verdict, str]:
    """Evaluate a column whose values have the form of patient numbers."""
    schema, hints = grouping.schema, find_hints(grouping.schema.name)
    if similarity.correlation >= _MODERATE:
        return Verdict.KEY, _SIMILAR_ROWS_REASON
    if _is_numeric(schema):
        if constant_outcome is None:
            return Verdict.NONE, ""
        # A score with a perfect cut-off also has one outcome per value, but few changes of it.
        change_count = np.count_nonzero(
            np.diff(constant_outcome.values[np.argsort(grouping.groups)])
        )
        if change_count > 3 or np.ptp(grouping.sizes) == 0:
            return Verdict.KEY, _SAME_OUTCOME_REASON
        return Verdict.AMBIGUOUS if grouping.is_contiguous else Verdict.NONE, _SAME_OUTCOME_REASON
    if constant_outcome is not None:
        return Verdict.KEY, _SAME_OUTCOME_REASON
    if len(similarity.constant_names) >= 2:
        verdict = Verdict.AMBIGUOUS if schema.is_predictor else Verdict.KEY
        return verdict, "other columns are constant in rows with the same value"
    if grouping.derivation or has_unique_patient_id or hints & (Hint.CODE | Hint.PERSONAL):
        return Verdict.NONE, ""
    is_serial = (
        evidence.is_serial_label(schema.levels) if schema.levels else not schema.is_row_label
    )
    if grouping.mean_size <= 2 * _FEW_ROWS_PER_PATIENT and (is_serial or Hint.IDENTIFIER in hints):
        if schema.role == Role.IDENTIFIER:
            return Verdict.KEY, "it is an identifier whose values repeat"
        if schema.role == Role.CATEGORY and grouping.count >= _MANY_GROUPS:
            return Verdict.AMBIGUOUS, "it has many serial labels with a few rows each"
    return Verdict.NONE, ""


def _evaluate_word_labels(
    grouping: Grouping, similarity: Similarity, has_constant_outcome: bool
) -> tuple[Verdict, str]:
    """Evaluate a column of frequent words, which are names only on strong evidence."""
    if similarity.correlation >= _VERY_STRONG and similarity.column_count >= 3:
        return Verdict.KEY, _SIMILAR_ROWS_REASON
    if has_constant_outcome:
        is_clear = grouping.is_contiguous or similarity.correlation >= _MODERATE
        return Verdict.KEY if is_clear else Verdict.AMBIGUOUS, _SAME_OUTCOME_REASON
    if similarity.correlation >= _STRONG and grouping.count >= _MANY_GROUPS:
        return Verdict.AMBIGUOUS, _SIMILAR_ROWS_REASON
    return Verdict.NONE, ""


def _has_key_form(grouping: Grouping) -> bool:
    """Return whether the values look like patient numbers, not like measurements or words."""
    schema, hints = grouping.schema, find_hints(grouping.schema.name)
    if schema.role in (Role.IDENTIFIER, Role.FREE_TEXT):
        return True
    if schema.role == Role.CATEGORY:
        return evidence.is_serial_label(schema.levels)
    if not _is_numeric(schema) or Hint.QUANTITY in hints:
        return False
    distinct = np.unique(schema.values[~np.isnan(schema.values)])
    if distinct[0] < 0 or not evidence.is_integer_valued(distinct):
        return False
    if Hint.SERIAL_NUMBER in hints:
        return True
    if np.ptp(distinct) < 1.1 * len(distinct):
        return grouping.is_contiguous or distinct[0] % 100 <= 1
    is_long = distinct[-1] >= 10_000 or (distinct[-1] >= 1000 and evidence.is_uniform(distinct))
    return bool(is_long and evidence.is_unrounded(distinct))


def _is_numeric(schema: ColumnSchema) -> bool:
    return schema.role in (Role.MEASUREMENT, Role.UNRESOLVED) and not schema.is_text


def _is_named(schema: ColumnSchema) -> bool:
    return bool(find_hints(schema.name) & (Hint.IDENTIFIER | Hint.SERIAL_NUMBER))


def _rank_grouping(grouping: Grouping) -> tuple[int, bool, bool, bool, int]:
    """Prefer a named key to an unnamed one, and patients to their admissions or samples."""
    hints = find_hints(grouping.schema.name)
    group_count = grouping.count + int(np.sum(grouping.groups < 0))
    is_identifier = grouping.schema.role != Role.MEASUREMENT
    return (
        grouping.verdict,
        Hint.PATIENT in hints,
        is_identifier and Hint.PERSONAL not in hints,
        is_identifier,
        group_count if grouping.verdict == Verdict.LINK else -group_count,
    )


def _rank_labels(labels: Sequence[str]) -> np.ndarray:
    order = sorted(range(len(labels)), key=lambda index: get_natural_sort_key(labels[index]))
    return np.argsort(order)
