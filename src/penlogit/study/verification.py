"""Verify that a study's stored rows are consistent with the requested settings and the code.

Settings are compared with the manifest. Code is verified by its output: a sample of the stored
rows is recomputed and compared. Nothing in this module writes to the store.
"""

import logging
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from penlogit.errors import InputError
from penlogit.study import provenance
from penlogit.study.store import KEY_COLUMNS, METRIC_COLUMNS, RowKey, Store, list_row_keys

RECOMPUTED_ROWS_PER_ENTRY = 3
# Rounding on another platform occasionally changes the selected alpha, whereas a change to a
# method affects most of its rows.
MIN_MATCHING_FRACTION = 0.9
ABSOLUTE_TOLERANCE = 2e-4
RELATIVE_TOLERANCE = 1e-3
ESTIMATION_ERROR_TOLERANCE = 5e-3  # That column is stored with three decimals.

logger = logging.getLogger(__name__)


class Entry(NamedTuple):
    """The configuration of one method in one scenario.

    Attributes
    ----------
    settings : dict
        The descriptions under the keys `scenario`, `outer_folds` and `method`.
    has_user_code : bool
        Whether the method can change while the environment and the settings stay the same.
    is_repeatable : bool
        False if the estimator has the attribute ``repeatable = False``, which exempts its rows
        from recomputation.
    """

    settings: dict[str, Any]
    has_user_code: bool
    is_repeatable: bool


type EntryKey = tuple[int, str]  # The scenario number and the method name.
type Entries = Mapping[EntryKey, Entry]
type Recompute = Callable[[list[RowKey]], pd.DataFrame]


def check_settings(store: Store, entries: Entries) -> None:
    """Raise InputError if stored rows of a requested scenario have other settings.

    Methods that are stored but not requested must still have the same scenario and outer folds.
    """
    scenario_settings = {
        scenario_number: {name: entry.settings[name] for name in ("scenario", "outer_folds")}
        for (scenario_number, _), entry in entries.items()
    }
    for key in _list_stored_entries(store):
        scenario_number, method_name = key
        if key in entries:
            expected_settings = entries[key].settings
        else:
            expected_settings = scenario_settings.get(scenario_number, {})
        for name, expected in expected_settings.items():
            stored = store.get_entry(*key).get(name)
            if stored != expected:
                raise InputError(
                    f"{store.directory} has results of {method_name} in scenario {scenario_number} "
                    f"with another {name} setting: {stored}, not {expected}. Use another "
                    "directory, or a new method name or scenario number."
                )


def verify_before_extending(store: Store, entries: Entries, recompute: Recompute) -> None:
    """Raise InputError unless the current code reproduces a sample of every entry's rows.

    Log a warning if the new rows will come from another environment than the stored ones.
    """
    keys = [key for key in _list_stored_entries(store) if key in entries]
    repeatable_keys = [key for key in keys if entries[key].is_repeatable]
    is_match = _check_reproducible(store, repeatable_keys, recompute)
    environment = provenance.get_environment()
    if any(environment not in store.get_environments(*key) for key in keys):
        logger.warning(
            f"{store.directory} has rows from other versions of penlogit, Python or a library. "
            f"{is_match.sum()} of {len(is_match)} recomputed rows agree, so the stored rows are "
            "kept; the `code` column identifies each row's versions."
        )


def verify_before_reading(store: Store, entries: Entries, recompute: Recompute) -> None:
    """Verify a study to which no rows are added, recomputing as little as possible.

    Rows of another release are accepted with a warning. Rows of this release are recomputed only
    if their method has user code, or the version of Python or of a library differs.
    """
    environment = provenance.get_environment()
    other_releases: set[str] = set()
    keys_to_recompute = []
    for key, entry in entries.items():
        stored_environments = store.get_environments(*key)
        releases = {stored.release for stored in stored_environments}
        may_have_changed = entry.has_user_code or environment not in stored_environments
        if environment.release not in releases:
            other_releases |= releases
        elif may_have_changed and entry.is_repeatable:
            keys_to_recompute.append(key)
    _check_reproducible(store, keys_to_recompute, recompute)
    if other_releases:
        logger.warning(
            f"These results were computed by penlogit {', '.join(sorted(other_releases))}, and are "
            f"shown as stored. For those of {environment.release}, use another directory."
        )


def compare_rows(stored_rows: pd.DataFrame, recomputed_rows: pd.DataFrame) -> pd.Series:
    """Return whether each recomputed row matches the stored one, indexed by `KEY_COLUMNS`."""
    actual = recomputed_rows.set_index(KEY_COLUMNS)[METRIC_COLUMNS]
    expected = stored_rows.set_index(KEY_COLUMNS).loc[actual.index, METRIC_COLUMNS]
    difference = (actual - expected).abs()
    is_close = difference <= ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * expected.abs()
    is_close["estimation_error"] |= difference["estimation_error"] < ESTIMATION_ERROR_TOLERANCE
    return (is_close | (expected.isna() & actual.isna())).all(axis=1)


def _list_stored_entries(store: Store) -> list[EntryKey]:
    """Return the sorted keys of the entries that have rows."""
    pairs = store.table[["scenario", "method"]].drop_duplicates()
    return sorted(pairs.itertuples(index=False, name=None))


def _check_reproducible(store: Store, keys: list[EntryKey], recompute: Recompute) -> pd.Series:
    """Recompute the first rows of the entries `keys`, and return whether each matches.

    Raise InputError if less than `MIN_MATCHING_FRACTION` of a method's rows match.
    """
    if not keys:
        return pd.Series(dtype=bool)
    first_rows = (
        store.table.sort_values(["replicate", "n"])
        .groupby(["scenario", "method"])
        .head(RECOMPUTED_ROWS_PER_ENTRY)
    )
    is_requested = pd.MultiIndex.from_frame(first_rows[["scenario", "method"]]).isin(keys)
    is_match = compare_rows(store.table, recompute(list_row_keys(first_rows[is_requested])))
    matching_fraction = is_match.groupby("method").mean()
    changed_methods = list(matching_fraction.index[matching_fraction < MIN_MATCHING_FRACTION])
    if changed_methods:
        is_mismatch = ~is_match.loc[:, :, :, changed_methods]
        raise InputError(
            f"The code no longer gives the results of {', '.join(changed_methods)} in "
            f"{store.directory}: {is_mismatch.sum()} of {len(is_mismatch)} recomputed rows differ. "
            "Delete that directory, or use another. If an estimator is not deterministic, give its "
            "class the attribute `repeatable = False`."
        )
    return is_match
