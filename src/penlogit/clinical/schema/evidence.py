"""Tests of a column's values: record numbers, dates, diagnosis codes and serial labels."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from penlogit.clinical.hints import Hint

MIN_IDENTIFIER_COUNT = 11  # Fewer distinct values are no evidence of an identifier or a date.
_MAX_SAMPLED_LABELS = 1000

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d\d?\2\d{{1,4}}|\d{{4}}年\d\d?月.*|\d\d?[- ]?{_MONTH}[- ]?\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})([ T:].*)?|\d\d?:\d\d(:\d\d)?( ?[ap]m)?|(19|20)\d\d-(0\d|1[0-2])",
    re.IGNORECASE,
)
# What a spreadsheet makes of the ranges 3-5 and 10-14.
PARTIAL_DATE = re.compile(rf"\d\d?[-. ]+{_MONTH}|{_MONTH}[- ]\d\d?", re.IGNORECASE)
RANGE = re.compile(r"\d{1,3} ?(-|–|to) ?\d{1,3}")
SHORT_DECIMAL = re.compile(r"\d\d?[.,]\d\d?")
# A number with a unit or an inequality sign, or a blood pressure.
ANNOTATED_NUMBER = re.compile(r"[<>≤≥~$€£¥]?=? ?[+-]?\d[\d.,]* ?[^\d\s]{0,8}|\d+/\d+")
_DIAGNOSIS_CODE = re.compile(r"(\d{3}|V\d\d|E\d{3})(\.\d{1,2})?")
_HASH = re.compile(r"(?=.*\d)[0-9A-Za-z-]{8,}")
# Spreadsheet day numbers of the years 1990 to 2036.
_SERIAL_DATE_RANGE = 32_874, 50_000


def compute_match_share(pattern: re.Pattern[str], labels: Sequence[str]) -> float:
    """Return the share of a sample of `labels` that `pattern` matches in full."""
    sample = _sample_labels(labels)
    return sum(bool(pattern.fullmatch(label)) for label in sample) / max(len(sample), 1)


def is_integer_valued(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())


def is_unrounded(distinct: np.ndarray) -> bool:
    """Return whether the last digits vary, as they do not in a count rounded to tens."""
    return bool(np.mean(distinct % 5 == 0) < 0.5)


def is_uniform(distinct: np.ndarray) -> bool:
    """Return whether the values lack tails: the kurtosis is 1.8 if uniform and 3 if normal."""
    deviations = (distinct - distinct.mean()) / distinct.std()
    return bool(np.mean(deviations**4) < 2.4)


def is_consecutive(distinct: np.ndarray) -> bool:
    """Return whether sorted distinct integers fill most of their range."""
    return bool(distinct[-1] - distinct[0] < 1.5 * len(distinct))


def explain_record_number(values: np.ndarray, distinct: np.ndarray, hints: Hint) -> str | None:
    """Return the evidence that the non-missing `values` are record numbers, or None."""
    if len(distinct) < MIN_IDENTIFIER_COUNT or distinct[0] < 0 or not is_integer_valued(distinct):
        return None
    if len(distinct) == len(values) and (is_consecutive(distinct) or (np.diff(values) > 0).all()):
        return "its values count the rows or the patients"
    if Hint.IDENTIFIER in hints:
        return "integers under an identifier's name"
    if Hint.QUANTITY in hints or not is_unrounded(distinct):
        return None
    if hints & (Hint.SERIAL_NUMBER | Hint.PERSONAL) and len(distinct) >= 0.9 * len(values):
        return "nearly unique integers under the name of a serial number"
    shortest, longest = _count_digits(distinct)
    is_random_code = longest >= 6 or (
        shortest == 5 and len(distinct) >= max(50, 0.95 * len(values))
    )
    if (longest >= 7 and shortest == longest) or (is_random_code and is_uniform(distinct)):
        return f"unrounded integers of {longest} digits, as in a record or phone number"
    return None


def may_be_record_number(distinct: np.ndarray, hints: Hint) -> bool:
    """Return whether six-digit numbers fit a count per microlitre and a record number equally."""
    if len(distinct) < MIN_IDENTIFIER_COUNT or Hint.QUANTITY in hints or distinct[-1] < 100_000:
        return False
    return (
        is_integer_valued(distinct) and is_unrounded(distinct) and _count_digits(distinct) == (6, 6)
    )


def explain_numeric_date(distinct: np.ndarray, hints: Hint) -> str | None:
    """Return the evidence that the sorted `distinct` numbers are dates, or None."""
    if distinct[0] < 3650:
        return None
    if Hint.DATE in hints:
        return "day numbers under a date's name"
    if len(distinct) < MIN_IDENTIFIER_COUNT or hints & (Hint.QUANTITY | Hint.IDENTIFIER):
        return None
    first_day, last_day = _SERIAL_DATE_RANGE
    if first_day <= distinct[0] and distinct[-1] <= last_day and is_unrounded(distinct):
        return "a spreadsheet's day numbers"
    month, day = distinct // 100 % 100, distinct % 100
    is_date = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    if distinct[0] > 1900_00_00 and distinct[-1] < 2100_00_00 and is_date.all():
        return "numbers of the form YYYYMMDD"
    return None


def is_diagnosis_code(texts: Sequence[str], row_count: int) -> bool:
    """Return whether the distinct, non-missing `texts` are ICD-9 codes, not three-digit numbers."""
    if not texts or not all(map(_DIAGNOSIS_CODE.fullmatch, texts)):
        return False
    numeric = [text for text in texts if text[0].isdigit()]
    if len(numeric) < len(texts):
        return bool(numeric)  # V and E codes among the numbers.
    values = np.unique(np.array(numeric, float))
    if len(values) > row_count / 2 or values[-1] - values[0] < 100:
        return False  # Codes repeat, and span the chapters of the classification.
    fraction_lengths = {len(text.partition(".")[2]) for text in texts}
    if any(text.startswith("0") for text in texts):
        return len(fraction_lengths) > 1 or np.median(np.diff(values)) > 10
    # A column of numbers has either a fixed count of decimals or no trailing zeros, except that
    # Python writes 428 as 428.0.
    has_padded_fraction = any(re.search(r"\.\d0$", text) for text in texts)
    has_point_zero = any(text.endswith(".0") for text in texts)
    return (has_padded_fraction and 1 in fraction_lengths) or (
        has_point_zero and fraction_lengths == {0, 1, 2}
    )


def is_serial_label(labels: Sequence[str]) -> bool:
    """Return whether `labels` differ in their digits only, as S01 and S02 do, or are hashes."""
    sample = _sample_labels(labels)
    if compute_match_share(RANGE, sample) > 0.5:
        return False
    template, count = Counter(re.sub(r"\d+", "0", label) for label in sample).most_common(1)[0]
    is_hash = len(set(map(len, sample))) == 1 and compute_match_share(_HASH, sample) > 0.9
    return is_hash or ("0" in template and count >= 0.9 * len(sample))


def _count_digits(distinct: np.ndarray) -> tuple[int, int]:
    """Return the number of digits at the 10th and the 90th percentile of sorted integers."""
    low, high = distinct[len(distinct) // 10], distinct[-1 - len(distinct) // 10]
    return len(f"{low:.0f}"), len(f"{high:.0f}")


def _sample_labels(labels: Sequence[str]) -> Sequence[str]:
    return labels[:: len(labels) // _MAX_SAMPLED_LABELS + 1]
