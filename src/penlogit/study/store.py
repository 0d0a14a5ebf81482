"""Crash-safe storage of a study's results in a directory.

`results.csv.gz` (the table) and `study.json` (the manifest) are only replaced atomically. The rows
of each completed data set are appended as one line to `pending.jsonl` (the journal), which is
merged into the table at the end of the run or at the start of the next.

The manifest has these keys:

- `format`: the format version.
- `code`, `releases`: by environment key, the library versions and the release of penlogit.
- `entries`: by scenario number and method name, the settings and, under `code`, the keys of the
  environments that computed or reproduced the rows.
"""

import gzip
import json
import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from penlogit.errors import InputError
from penlogit.files import write_atomic
from penlogit.study.provenance import Environment

FORMAT_VERSION = 1
KEY_COLUMNS = ["scenario", "n", "replicate", "method"]
METRIC_COLUMNS = [
    "train_accuracy",
    "train_accuracy_0",
    "train_accuracy_1",
    "test_accuracy",
    "test_accuracy_0",
    "test_accuracy_1",
    "auc",
    "brier",
    "n_variables",
    "n_groups",
    "true_positives",
    "false_positives",
    "estimation_error",
    "held_out_accuracy",
]
COLUMN_DTYPES = (
    {"scenario": "int64", "n": "int64", "replicate": "int64", "method": "str"}
    | dict.fromkeys([*METRIC_COLUMNS, "seconds"], "float64")
    | dict.fromkeys(["scored_by", "warning", "error", "code"], "str")
)
_TEXT_COLUMNS = [name for name, dtype in COLUMN_DTYPES.items() if dtype == "str"]
# Five decimals are below any Monte-Carlo error of the study, and keep the file small.
_DECIMALS = dict.fromkeys(METRIC_COLUMNS, 5) | {"estimation_error": 3, "seconds": 3}
# The only release whose manifest has no `releases` key.
_FIRST_RELEASE = "0.1.0"

type Row = dict[str, Any]
type RowKey = tuple[int, int, int, str]  # The values of `KEY_COLUMNS`.

logger = logging.getLogger(__name__)


def build_results_table(rows: list[Row]) -> pd.DataFrame:
    """Return `rows` with the columns, dtypes and rounding of the stored table."""
    text_defaults = dict.fromkeys(_TEXT_COLUMNS, "")
    table = pd.DataFrame([text_defaults | row for row in rows], columns=list(COLUMN_DTYPES))
    return table.astype(COLUMN_DTYPES).round(_DECIMALS)


def list_row_keys(table: pd.DataFrame) -> list[RowKey]:
    """Return the key of each row of a results table."""
    return list(table[KEY_COLUMNS].itertuples(index=False, name=None))


class Store:
    """The table and the manifest in a directory, which need not exist.

    The constructor only reads. Call the methods that write only inside `Store.open_locked`.
    """

    def __init__(self, directory: str | Path) -> None:
        self.directory = Path(directory)
        self.table_path = self.directory / "results.csv.gz"
        self.manifest_path = self.directory / "study.json"
        self.journal_path = self.directory / "pending.jsonl"
        # Check the format version first, so that a newer table is not reported as corrupted.
        self._read_manifest()
        # A concurrent run writes the manifest before its rows. Reading in the opposite order
        # ensures that every row has a manifest entry.
        self.table = self._read_table()
        self.manifest = self._read_manifest()

    @classmethod
    @contextmanager
    def open_locked(cls, directory: str | Path) -> Iterator[Store]:
        """Wait for the directory's exclusive lock, merge any journal, and yield the store.

        The operating system releases the lock if the process is killed.
        """
        Path(directory).mkdir(parents=True, exist_ok=True)
        lock = FileLock(Path(directory, ".lock"))
        try:
            lock.acquire(timeout=0)
        except Timeout:
            logger.warning("Waiting for another run in %s to end.", directory)
            lock.acquire()
        try:
            store = cls(directory)
            store.merge_journal()
            yield store
        finally:
            lock.release()

    def get_entry(self, scenario_number: int, method_name: str) -> dict[str, Any]:
        """Return the manifest entry of a method in a scenario, or an empty dict."""
        return self.manifest["entries"].get(str(scenario_number), {}).get(method_name, {})

    def get_environments(self, scenario_number: int, method_name: str) -> list[Environment]:
        """Return the environments that computed or reproduced a method's rows in a scenario."""
        environments = []
        for key in self.get_entry(scenario_number, method_name)["code"]:
            versions = dict(self.manifest["code"][key])
            versions.pop("source", None)  # A source hash, which earlier releases stored.
            environments.append(Environment(self.manifest["releases"][key], versions))
        return environments

    def record_entries(
        self, settings: dict[tuple[int, str], dict[str, Any]], environment: Environment
    ) -> None:
        """Write `settings`, by (scenario number, method name), and `environment` to the manifest.

        An entry that has no rows is replaced. One that has rows keeps its earlier environments.
        """
        entries_with_rows = set(zip(self.table.scenario, self.table.method, strict=True))
        for (scenario_number, method_name), entry_settings in settings.items():
            environment_keys = {environment.key}
            if (scenario_number, method_name) in entries_with_rows:
                environment_keys.update(self.get_entry(scenario_number, method_name)["code"])
            scenario_entries = self.manifest["entries"].setdefault(str(scenario_number), {})
            scenario_entries[method_name] = entry_settings | {"code": sorted(environment_keys)}
        self.manifest["code"][environment.key] = environment.versions
        self.manifest["releases"][environment.key] = environment.release
        write_atomic(self.manifest_path, json.dumps(self.manifest, indent=1, sort_keys=True) + "\n")

    def append_to_journal(self, rows: list[Row]) -> None:
        """Append the rows of one data set to the journal, as one line of JSON."""
        with self.journal_path.open("a") as journal:
            journal.write(json.dumps(rows, default=lambda scalar: scalar.item()) + "\n")

    def merge_journal(self) -> None:
        """Move the journal's rows into the table. Repeating an interrupted merge is safe."""
        if not self.journal_path.exists():
            return
        rows = []
        for line in self.journal_path.read_bytes().splitlines():
            with suppress(ValueError):  # A truncated line. Its data set is computed again.
                rows += json.loads(line)
        table = pd.concat([self.table, build_results_table(rows)]).drop_duplicates(KEY_COLUMNS)
        self.table = table.sort_values(KEY_COLUMNS, ignore_index=True)
        text = self.table.to_csv(index=False, float_format="%.10g", lineterminator="\n")
        write_atomic(self.table_path, gzip.compress(text.encode(), compresslevel=6, mtime=0))
        self.journal_path.unlink()

    def _read_manifest(self) -> dict[str, Any]:
        if not self.manifest_path.exists():
            if self.table_path.exists() or self.journal_path.exists():
                raise _make_file_error(self.manifest_path, "it is missing, but rows are stored")
            return {"format": FORMAT_VERSION, "code": {}, "releases": {}, "entries": {}}
        try:
            manifest = json.loads(self.manifest_path.read_bytes())
            if manifest["format"] != FORMAT_VERSION:
                raise ValueError(
                    f"its format is {manifest['format']}; this release reads {FORMAT_VERSION}"
                )
            default_releases = dict.fromkeys(manifest["code"], _FIRST_RELEASE)
            return {
                "format": manifest["format"],
                "code": manifest["code"],
                "releases": default_releases | manifest.get("releases", {}),
                "entries": manifest["entries"],
            }
        except (ValueError, KeyError, TypeError) as error:
            raise _make_file_error(self.manifest_path, error) from error

    def _read_table(self) -> pd.DataFrame:
        if not self.table_path.exists():
            return build_results_table([])
        # Only numeric columns have missing values: a method may be named "NA".
        na_values = {name: [""] for name in COLUMN_DTYPES if name not in _TEXT_COLUMNS}
        try:
            return pd.read_csv(
                self.table_path,
                usecols=COLUMN_DTYPES,
                dtype=COLUMN_DTYPES,
                keep_default_na=False,
                na_values=na_values,
            )
        except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise _make_file_error(self.table_path, error) from error


def _make_file_error(path: Path, reason: object) -> InputError:
    return InputError(f"{path} cannot be used ({reason}). Restore it, or use another directory.")


def read_results(results_directory: str | Path) -> pd.DataFrame:
    """Read a study's stored results, without computing or writing anything.

    Parameters
    ----------
    results_directory : str or Path
        A directory written by `run_study` or `penlogit simulate`.

    Returns
    -------
    results : DataFrame
        One row for each `scenario`, `n`, `replicate` and `method`, as `run_study` returns.

    Raises
    ------
    InputError
        If the directory has no results, a file is corrupted, or the format version differs.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from penlogit.study.methods import study_methods
    >>> from penlogit.study.runner import run_study
    >>> methods = study_methods("Best possible")
    >>> with TemporaryDirectory() as directory:
    ...     _ = run_study(directory, 2, scenarios=[5], sizes=[50], methods=methods)
    ...     read_results(directory).replicate.tolist()
    [0, 1]
    """
    store = Store(results_directory)
    if not store.table_path.exists():
        raise InputError(
            f"{results_directory} has no results.csv.gz. `penlogit simulate --out` writes one."
        )
    return store.table
