"""Load a model file of any released version."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from penlogit import __version__
from penlogit.clinical.model.ranges import derive_supported_range
from penlogit.clinical.model.saved_model import FORMAT, VERSION, Model
from penlogit.errors import InputError
from penlogit.models.additive_curves import Curve

MAX_BYTES = 50_000_000


def load_model(path: str | Path) -> Model:
    """Read a model file that `analyze` or `Model.save` wrote.

    The file is JSON, and nothing in it is evaluated. Format version 1 is migrated in memory.

    Parameters
    ----------
    path : str or Path
        A `model.json` of at most 50 MB.

    Returns
    -------
    Model
        The model, with `predict_proba`, `predict` and `predict_table`.

    Raises
    ------
    InputError
        If the file is missing, too large, invalid, or of a later format version.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.datasets import load_breast_cancer
    >>> from penlogit import analyze, load_model
    >>> table = load_breast_cancer(as_frame=True).frame[["mean radius", "target"]]
    >>> options = dict(methods="Fisher", folds=3, repeats=1, bootstraps=2, jobs=1)
    >>> model = analyze(table, "target", positive=0, **options).model
    >>> with TemporaryDirectory() as directory:
    ...     model.save(Path(directory, "model.json"))
    ...     load_model(Path(directory, "model.json")) == model
    True
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(f"there is no model file {path}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is too large for a model file: the limit is {MAX_BYTES:,} bytes")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a model file: it is not JSON ({error})") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{path} is not a penlogit model file")
    if content.get("version") == 1:
        content = _migrate_version_1(content, path)
    if content.get("version") != VERSION:
        raise InputError(
            f"{path} has model format version {content.get('version')!r}, and penlogit "
            f"{__version__} reads versions 1 to {VERSION}; upgrade penlogit"
        )
    try:
        return Model.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        location = ".".join(map(str, first["loc"])) or "variables"
        raise InputError(f"{path} is damaged at {location!r}: {first['msg']}") from None


def _migrate_version_1(content: dict[str, Any], path: Path) -> dict[str, Any]:
    variables = content.get("variables")
    for index, variable in enumerate(variables if isinstance(variables, list) else []):
        try:
            _migrate_variable(variable)
        except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            raise InputError(f"{path} is damaged at 'variables.{index}': {error!r}") from None
    return content | {"version": 2}


def _migrate_variable(variable: dict[str, Any]) -> None:
    """A missing value keeps the effect of `fill`; the supported range follows from `usual`."""
    fill = variable["typical"] = variable.pop("fill")
    if variable["kind"] == "category":
        variable["missing_effect"] = variable["coefficients"][fill]
        return
    if variable["kind"] == "curve":
        curve = Curve(tuple(variable["knots"]), tuple(variable["effects"]), missing=np.nan)
        variable["missing_effect"] = float(curve(fill))
    else:
        variable["missing_effect"] = float(variable["coefficient"]) * float(fill)
    low, high = map(float, variable["usual"])
    variable["supported"], variable["is_flag"] = derive_supported_range((low, high), float(fill))
