"""Run or resume a study, computing only the rows that its directory lacks."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from penlogit.datasets.scenarios import (
    FOLD_COUNT,
    SAMPLE_SIZES,
    SCENARIO_NUMBERS,
    Scenario,
    paper_scenario,
)
from penlogit.errors import InputError
from penlogit.study import provenance, verification
from penlogit.study.methods import build_estimator, study_methods
from penlogit.study.store import Row, RowKey, Store, build_results_table, list_row_keys
from penlogit.study.verification import Entries, Entry
from penlogit.study.workers import Task, run_tasks

MIN_SAMPLE_SIZE = 40
MAX_SAMPLE_SIZE = 100_000
MAX_REPLICATES = 100_000


def run_study(
    out: str | Path,
    replicates: int = 500,
    *,
    scenarios: Iterable[int | Scenario] = SCENARIO_NUMBERS,
    sizes: Iterable[int] = SAMPLE_SIZES,
    methods: Mapping[str, Any] | None = None,
    outer_folds: int = 0,
    jobs: int = -1,
    scheduler: str | None = None,
    progress_label: str = "Simulating",
) -> pd.DataFrame:
    """Run or resume a Monte-Carlo study, and return the requested rows.

    Before rows are added, three stored rows of each requested method and scenario are recomputed
    and compared. A directory that has all the requested rows is not written to.

    Parameters
    ----------
    out : str or Path
        The directory of the results. It is created if necessary.
    replicates : int, default=500
        Number of data sets for each scenario and sample size, from 1 to 100,000.
    scenarios : iterable of int or Scenario, default=range(1, 7)
        An integer selects that scenario of the paper.
    sizes : iterable of int, default=(200, 500, 1000)
        Sample sizes, each from 40 to 100,000.
    methods : mapping of str to estimator or callable, default=None
        By name, scikit-learn classifiers or functions from a `Draw` to one. None means
        ``study_methods()``.
    outer_folds : int, default=0
        If positive, fit on the training rows of this many of the ten folds instead of the whole
        data set, average the metrics, and also record `held_out_accuracy`.
    jobs : int, default=-1
        Number of processes; -1 means one for each core. The results do not depend on it.
    scheduler : str, default=None
        The address of a Dask scheduler whose workers run all fits. `jobs` is then ignored.
    progress_label : str, default="Simulating"
        The label of the progress bar.

    Returns
    -------
    results : DataFrame
        One row for each `scenario`, `n`, `replicate` and `method`. A failed fit has a message in
        `error` and NaN metrics. docs/study.md describes the columns.

    Raises
    ------
    InputError
        If an argument is invalid, or the stored rows are corrupted, have other settings or are
        not reproduced.
    ChildProcessError
        If a worker process is killed. The completed rows are stored.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.naive_bayes import GaussianNB
    >>> methods = study_methods("Best possible") | {"Naive Bayes": GaussianNB()}
    >>> with TemporaryDirectory() as directory:
    ...     results = run_study(directory, 1, scenarios=[5], sizes=[50], methods=methods)
    >>> results[["scenario", "n", "replicate", "method", "scored_by"]]
       scenario   n  replicate         method scored_by
    0         5  50          0  Best possible  integral
    1         5  50          0    Naive Bayes  test set
    """
    request = _Request(
        scenarios=_index_scenarios(scenarios),
        sizes=list(dict.fromkeys(sizes)),
        replicates=replicates,
        methods=study_methods() if methods is None else methods,
        outer_folds=outer_folds,
        n_jobs=jobs,
        scheduler=scheduler,
    )
    request.validate_arguments()
    entries = request.build_entries()

    # A complete study needs no lock, so its directory may be read-only.
    store = Store(out)
    verification.check_settings(store, entries)
    missing_keys = request.find_missing_keys(store)
    if missing_keys or store.journal_path.exists():
        with Store.open_locked(out) as store:
            # The journal or a concurrent run may have added rows.
            verification.check_settings(store, entries)
            missing_keys = request.find_missing_keys(store)
            if missing_keys:
                verification.verify_before_extending(store, entries, request.recompute_rows)
                _extend_store(store, entries, request.compute_rows(missing_keys, progress_label))
    if not missing_keys:
        verification.verify_before_reading(store, entries, request.recompute_rows)
    return request.select_rows(store.table)


@dataclass(frozen=True)
class _Request:
    """The arguments of `run_study`, with the scenarios indexed by number."""

    scenarios: dict[int, Scenario]
    sizes: list[int]
    replicates: int
    methods: Mapping[str, Any]
    outer_folds: int
    n_jobs: int
    scheduler: str | None

    def validate_arguments(self) -> None:
        """Raise InputError for the first invalid argument."""
        _check_integer_range("replicates", self.replicates, 1, MAX_REPLICATES)
        _check_integer_range("outer_folds", self.outer_folds, 0, FOLD_COUNT)
        for n in self.sizes:
            _check_integer_range("n", n, MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE)
        if self.n_jobs == 0:
            raise InputError("jobs must be a number of processes, or -1 for all cores; got 0.")
        if not isinstance(self.methods, Mapping):
            raise InputError(
                "methods must be a mapping from names to classifiers; got "
                f"{type(self.methods).__name__}."
            )
        for name, method in self.methods.items():
            _check_method(name, method)

    def build_entries(self) -> Entries:
        """Describe each method in each scenario, by instantiating it for a small data set."""
        entries = {}
        for scenario_number, scenario in self.scenarios.items():
            draw = scenario.draw(MIN_SAMPLE_SIZE)
            scenario_digest = provenance.compute_scenario_digest(draw)
            for method_name, method in self.methods.items():
                estimator = build_estimator(method, draw)
                entries[scenario_number, method_name] = Entry(
                    settings={
                        "scenario": scenario_digest,
                        "outer_folds": self.outer_folds,
                        "method": provenance.describe_setting(estimator),
                    },
                    has_user_code=provenance.contains_user_code([method, estimator]),
                    is_repeatable=getattr(estimator, "repeatable", True),
                )
        return entries

    def find_missing_keys(self, store: Store) -> list[RowKey]:
        """Return the keys of the requested rows that are not in the store's table.

        They are ordered by replicate, which keeps an interrupted study balanced and the progress
        bar's time estimate stable.
        """
        stored_keys = set(list_row_keys(store.table))
        grid = product(range(self.replicates), self.scenarios, self.sizes, self.methods)
        requested_keys = ((number, n, replicate, name) for replicate, number, n, name in grid)
        return [key for key in requested_keys if key not in stored_keys]

    def compute_rows(self, keys: list[RowKey], progress_label: str) -> Generator[list[Row]]:
        """Compute the rows `keys`, and yield those of each data set when it completes."""
        methods_by_draw: dict[tuple[int, int, int], dict[str, Any]] = defaultdict(dict)
        for scenario_number, n, replicate, method_name in keys:
            methods_by_draw[scenario_number, n, replicate][method_name] = self.methods[method_name]
        tasks = [
            Task(self.scenarios[scenario_number], n, replicate, methods, self.outer_folds)
            for (scenario_number, n, replicate), methods in methods_by_draw.items()
        ]
        return run_tasks(tasks, progress_label, self.n_jobs, self.scheduler)

    def recompute_rows(self, keys: list[RowKey]) -> pd.DataFrame:
        """Compute the rows `keys` as a results table, without storing them."""
        batches = self.compute_rows(keys, "Checking")
        return build_results_table([row for rows in batches for row in rows])

    def select_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the requested rows of a results table."""
        is_requested = (
            table.scenario.isin(self.scenarios)
            & table.n.isin(self.sizes)
            & table.method.isin(self.methods)
            & (table.replicate < self.replicates)
        )
        return table[is_requested].reset_index(drop=True)


def _extend_store(store: Store, entries: Entries, batches: Generator[list[Row]]) -> None:
    """Record `entries` and store the rows of `batches`, keeping the completed ones on an error."""
    environment = provenance.get_environment()
    store.record_entries({key: entry.settings for key, entry in entries.items()}, environment)
    code_column = {"code": environment.key}
    try:
        with closing(batches):
            for rows in batches:
                store.append_to_journal([row | code_column for row in rows])
    finally:
        store.merge_journal()


def _index_scenarios(scenarios: Iterable[int | Scenario]) -> dict[int, Scenario]:
    scenario_by_number: dict[int, Scenario] = {}
    for item in scenarios:
        scenario = item if isinstance(item, Scenario) else paper_scenario(item)
        if scenario_by_number.setdefault(scenario.number, scenario) is not scenario:
            raise InputError(f"Two scenarios have the number {scenario.number}.")
    return scenario_by_number


def _check_integer_range(name: str, value: Any, minimum: int, maximum: int) -> None:
    if not isinstance(value, int | np.integer) or not minimum <= value <= maximum:
        raise InputError(f"{name} must be an integer from {minimum} to {maximum:,}; got {value!r}.")


def _check_method(name: Any, method: Any) -> None:
    # A spreadsheet would evaluate a name such as "=1+1" in the stored table as a formula.
    if not isinstance(name, str) or not name[:1].isalnum() or not name.isprintable():
        raise InputError(
            "A method name must be a printable string that starts with a letter or a digit; got "
            f"{name!r}."
        )
    if isinstance(method, type) or not (hasattr(method, "fit") or callable(method)):
        raise InputError(
            f"methods[{name!r}] must be a classifier (not its class) or a function of a Draw; got "
            f"{method!r}."
        )
