"""Define the outcome from a column's labels, and select the rows that have one."""

from dataclasses import replace

import numpy as np

from penlogit.clinical.io.cells import normalize_label, quote_values
from penlogit.clinical.io.table import Table, split_lists
from penlogit.clinical.model.variables import Outcome
from penlogit.errors import InputError

_SELF_EVIDENT_PAIRS = (("no", "yes"), ("n", "y"), ("false", "true"), ("f", "t"), ("0", "1"))


def define_outcome(
    table: Table, name: str, missing_codes: list[str], positive: list[str], negative: list[str]
) -> Outcome:
    """Divide the labels of column `name` into positive and negative.

    `positive` and `negative` hold labels, or the codes of value labels. Both may be empty for a
    pair such as no/yes.
    """
    table.check_formulas(name)
    column = table.columns[name]
    indices, names = column.encode_labels(missing_codes)
    labels = {normalize_label(label): label for label in sorted(names)}
    description = f"the outcome {name!r} has {quote_values(labels.values()) or 'no values'}"
    if len(labels) > 2 and np.sum(is_rarest := indices == indices.max()) == 1:
        description += (
            f" (only row {table.row_numbers[is_rarest.argmax()]} has {quote_values(names[-1:])})"
        )
    if len(labels) < 2:
        raise InputError(f"{description}; it needs patients both with and without the disease")
    key_by_code = {code: normalize_label(label) for code, label in column.value_labels.items()}
    aliases = key_by_code | {key: key for key in labels}

    def resolve_keys(entries: list[str]) -> set[str]:
        keys = map(normalize_label, split_lists(entries, aliases))
        return {aliases.get(key, key) for key in keys}

    evident = [pair[1] for pair in _SELF_EVIDENT_PAIRS if resolve_keys(list(pair)) == set(labels)]
    if not (positive := positive or evident[:1]):
        raise InputError(f"{description}; say which of these mean disease with --positive")
    positive_keys, negative_keys = resolve_keys(positive), resolve_keys(negative)
    if unknown := (positive_keys | negative_keys) - set(labels):
        raise InputError(f"{description}, but no {quote_values(sorted(unknown))}")
    if both := positive_keys & negative_keys:
        raise InputError(f"{quote_values(sorted(both))} cannot be both --positive and --negative")
    unlisted = [label for key, label in labels.items() if key not in positive_keys | negative_keys]
    if len(unlisted) > (0 if negative_keys else 1):  # A typing error must not count as negative.
        raise InputError(
            f"{description}; list each of {quote_values(unlisted)} under --positive or --negative, "
            "or leave its rows out with --missing"
        )
    if not (negative_keys or unlisted):
        raise InputError(f"{description}, and --positive names them all")
    return Outcome(
        name=name,
        missing_codes=missing_codes,
        positive=[label for key, label in labels.items() if key in positive_keys],
        negative=[label for key, label in labels.items() if key not in positive_keys],
        codes={code: labels[key] for code, key in key_by_code.items() if key in labels},
    )


def select_rows_with_outcome(table: Table, outcome: Outcome) -> tuple[Table, np.ndarray]:
    """Return the rows whose outcome is not missing, and their outcomes as 0 or 1."""
    name = table.find_column(outcome.name)
    table.check_formulas(name)
    levels = [*outcome.negative, *outcome.positive]
    column = table.columns[name]
    level_indices = column.match_levels(levels, outcome.codes, outcome.missing_codes)
    if (is_unlisted := level_indices[column.indices] == len(levels)).any():
        raise InputError(
            f"{table.describe_cell(name, is_unlisted.argmax())} is not one of the model's "
            f"outcomes ({quote_values(levels)}); give this table's labels with --positive"
        )
    level_indices = level_indices[column.indices]
    is_known = level_indices >= 0
    y = (level_indices[is_known] >= len(outcome.negative)).astype(int)
    if is_known.all():
        return table, y
    note = f"Left out {np.sum(~is_known):,} of {len(is_known):,} rows, which have no outcome."
    return replace(table.take_rows(is_known), notes=[*table.notes, note]), y
