"""Store the case study's metrics, from which the paper's claims on Arrhythmia are evaluated."""

import json
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from penlogit.errors import InputError
from penlogit.files import write_atomic

FILE_NAME = "arrhythmia.json"
FORMAT_VERSION = 1


class CaseStudyMetrics(NamedTuple):
    """The unrounded results of the case study's nested cross-validation.

    Attributes
    ----------
    scores : DataFrame
        `estimate`, `se`, `low` and `high` (a 95% interval), indexed by `method` and `metric`.
    differences : DataFrame
        The same columns for `method` minus `reference`, indexed by those two and `metric`.
    selection : DataFrame
        The table of `metrics.summarize_selection`, indexed by `method`.
    """

    scores: pd.DataFrame
    differences: pd.DataFrame
    selection: pd.DataFrame


def save_metrics(metrics: CaseStudyMetrics, directory: str | Path) -> None:
    """Write `metrics` to `directory/arrhythmia.json`, each table in pandas' Table Schema format."""
    tables = {
        name: json.loads(table.to_json(orient="table", double_precision=15))
        for name, table in metrics._asdict().items()
    }
    write_atomic(Path(directory, FILE_NAME), json.dumps({"format": FORMAT_VERSION} | tables) + "\n")


def load_metrics(directory: str | Path) -> CaseStudyMetrics | None:
    """Return the metrics that `save_metrics` wrote to `directory`, or None if there are none."""
    path = Path(directory, FILE_NAME)
    if not path.exists():
        return None
    try:
        content = json.loads(path.read_bytes())
        if content["format"] != FORMAT_VERSION:
            raise ValueError(
                f"its format is {content['format']}; this release reads {FORMAT_VERSION}"
            )
        tables = [
            pd.read_json(StringIO(json.dumps(content[name])), orient="table", precise_float=True)
            for name in CaseStudyMetrics._fields
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be used ({error}). Run notebook 07 again.") from error
    return CaseStudyMetrics(*tables)
