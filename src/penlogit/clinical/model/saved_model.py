"""A fitted model in the user's own columns, units and labels."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator
lazy import pandas as pd

from penlogit import __version__
from penlogit.clinical.io.cells import normalize_text, quote_values
from penlogit.clinical.io.reader import read_table
from penlogit.clinical.io.table import Table
from penlogit.clinical.model.prediction import Prediction, predict_rows
from penlogit.clinical.model.variables import Category, Number, Outcome, PiecewiseLinear, Record
from penlogit.clinical.options import to_texts
from penlogit.files import write_atomic

FORMAT = "penlogit-model"
VERSION = 2


class Development(Record):
    """The data that a model was fitted to. A version 1 file has no `fingerprint`."""

    rows: int = Field(ge=1)
    events: int
    fingerprint: str | None = None


class Model(Record):
    """A fitted model, as stored in `model.json`. `analyze` and `load_model` create it.

    The log-odds are `intercept` plus one term per variable.

    Attributes
    ----------
    format, version, written_by : str, int, str
        The file format's name and version, and the release that wrote the model.
    method : str
        The method that was fitted.
    outcome : Outcome
        The outcome's column and labels.
    development : Development
        The numbers of rows and events in the training data, and its fingerprint.
    threshold : float
        The least risk that is classified as positive.
    intercept : float
        The constant term of the log-odds.
    variables : list of Number, PiecewiseLinear or Category
        Each selected variable's term, supported values and missing-value effect.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from penlogit import analyze
    >>> table = load_breast_cancer(as_frame=True).frame[["mean radius", "mean texture", "target"]]
    >>> options = dict(methods="Fisher", folds=3, repeats=1, bootstraps=2, jobs=1)
    >>> model = analyze(table, "target", positive=0, **options).model
    >>> patients = table.head(2).assign(**{"mean radius": [10, 20]})
    >>> model.predict(patients)
    array([False,  True])
    >>> model.predict_proba(patients).shape
    (2, 2)
    >>> model.predict_table(patients.assign(**{"mean texture": [20, None]}))["note"].tolist()
    ['', 'imputed: mean texture']
    """

    format: str = FORMAT
    version: int = VERSION
    written_by: str = f"penlogit {__version__}"
    method: str
    outcome: Outcome
    development: Development
    threshold: float = Field(ge=0, le=1)
    intercept: float
    variables: list[Annotated[Number | Category | PiecewiseLinear, Field(discriminator="kind")]]

    @model_validator(mode="after")
    def _check_unique_names(self) -> Self:
        counts = Counter(normalize_text(variable.name) for variable in self.variables)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ValueError(f"the variable {quote_values(repeated)} is listed more than once")
        return self

    def predict_table(
        self, table: Any, missing: Sequence[str] = (), *, extrapolate: bool = False, **reading: Any
    ) -> pd.DataFrame:
        """Predict each row's probability and class, as `penlogit predict` does.

        Parameters
        ----------
        table : DataFrame, str or Path
            Has the model's variables, which are matched by name. Blank rows are skipped.
        missing : sequence of str, default=()
            Additional codes for a missing value, as `CODE` or `COLUMN=CODE`.
        extrapolate : bool, default=False
            Whether to score the rows that have a value out of range, or no known predictor.
        **reading
            `sheet`, `header`, `encoding` and `decimal`, as in `analyze`.

        Returns
        -------
        DataFrame of shape (n_rows, 3)
            `probability` and `positive`, which are missing for a withheld row, and `note`, which
            says why, and what was imputed. It has the index of `table`, if that is a DataFrame.

        Raises
        ------
        InputError
            If a column is absent or has a label that the model cannot score, or, unless
            `extrapolate`, is mostly out of range.
        """
        prediction = self._read_and_score(table, missing, extrapolate, reading)
        is_positive = pd.array(prediction.risk >= self.threshold, "boolean")
        is_positive[prediction.is_withheld] = pd.NA
        columns = {"probability": prediction.risk, "positive": is_positive}
        columns["note"] = prediction.format_row_notes()
        return pd.DataFrame(columns, table.index if isinstance(table, pd.DataFrame) else None)

    def predict_proba(
        self, table: Any, missing: Sequence[str] = (), *, extrapolate: bool = False, **reading: Any
    ) -> np.ndarray:
        """Predict the class probabilities.

        Parameters
        ----------
        table : DataFrame, str or Path
            Has the model's variables, which are matched by name. Blank rows are skipped.
        missing : sequence of str, default=()
            Additional codes for a missing value, as `CODE` or `COLUMN=CODE`.
        extrapolate : bool, default=False
            Whether to score the rows that have a value out of range, or no known predictor.
        **reading
            `sheet`, `header`, `encoding` and `decimal`, as in `analyze`.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The probabilities of the negative and the positive class. A withheld row is NaN, and
            causes a UserWarning.
        """
        prediction = self._read_and_score(table, missing, extrapolate, reading)
        if prediction.is_withheld.any():
            index = prediction.is_withheld.argmax()
            warnings.warn(
                f"{prediction.is_withheld.sum():,} of {len(prediction.risk):,} rows have no "
                f"probability. At index {index}, {prediction.format_row_notes()[index]}. "
                "predict_table gives each row's reason, and extrapolate=True scores them.",
                stacklevel=2,
            )
        return np.column_stack([1 - prediction.risk, prediction.risk])

    def predict(
        self, table: Any, missing: Sequence[str] = (), *, extrapolate: bool = False, **reading: Any
    ) -> np.ndarray:
        """Predict whether each row's risk is at least `threshold`.

        Parameters
        ----------
        table : DataFrame, str or Path
            Has the model's variables, which are matched by name. Blank rows are skipped.
        missing : sequence of str, default=()
            Additional codes for a missing value, as `CODE` or `COLUMN=CODE`.
        extrapolate : bool, default=False
            Whether to score the rows that have a value out of range, or no known predictor.
        **reading
            `sheet`, `header`, `encoding` and `decimal`, as in `analyze`.

        Returns
        -------
        ndarray of shape (n_rows,)
            Boolean. If any row is withheld, it holds 1.0, 0.0 and NaN, with a UserWarning.
        """
        risk = self.predict_proba(table, missing, extrapolate=extrapolate, **reading)[:, 1]
        is_positive, is_withheld = risk >= self.threshold, np.isnan(risk)
        return np.where(is_withheld, np.nan, is_positive) if is_withheld.any() else is_positive

    def score_table(
        self, table: Table, missing_codes: Mapping[str, list[str]], extrapolate: bool
    ) -> Prediction:
        """Apply the model to a table that has been read, given each column's `missing_codes`."""
        return predict_rows(self.intercept, self.variables, table, missing_codes, extrapolate)

    def _read_and_score(
        self, source: Any, missing: Any, extrapolate: bool, reading: dict[str, Any]
    ) -> Prediction:
        table = read_table(source, **reading)
        return self.score_table(table, table.resolve_missing_codes(to_texts(missing)), extrapolate)

    def save(self, path: str | Path) -> None:
        """Write the model as JSON, in the current version of the format.

        Parameters
        ----------
        path : str or Path
            The file, which is replaced atomically. `load_model` reads it.
        """
        write_atomic(path, self.format_json())

    def format_json(self) -> str:
        """Return the text that `save` writes."""
        return self.model_dump_json(indent=2) + "\n"


def compute_fingerprint(y: np.ndarray, columns: Iterable[np.ndarray]) -> str:
    """Hash the outcome and the model's `columns`, whatever the order of the rows.

    Only the whole table reproduces the hash, so it does not reveal whether a patient is in it.
    """
    rows = np.nan_to_num(np.column_stack([y, *columns]), nan=-np.inf) + 0.0
    with np.errstate(over="ignore"):  # Single precision absorbs the rounding of file formats.
        rows = np.ascontiguousarray(rows, "<f4")
    return sha256(np.sort(rows.view(f"S{rows.strides[0]}"), axis=0).tobytes()).hexdigest()[:16]
