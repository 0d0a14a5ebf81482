"""The UCI Arrhythmia data: Guvenir, Acar, Muderrisoglu and Quinlan (1997), CC BY 4.0."""

import os
import zlib
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile, ZipFile, is_zipfile

import pandas as pd
import pooch

from penlogit.errors import InputError

FILE_NAME = "arrhythmia.data"
UCI_URL = f"https://archive.ics.uci.edu/ml/machine-learning-databases/arrhythmia/{FILE_NAME}"
UCI_ZIP_URL = "https://archive.ics.uci.edu/static/public/5/arrhythmia.zip"
SHA256 = "a7f0f4ca289a4c58b5ed85a9adb793189acd38425828ce3dfbb70adb45f30169"

LEADS = ("I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2", "V3", "V4", "V5", "V6")
_WAVES = ("Q", "R", "S", "R'", "S'")
# Group -> measurement -> unit, in the order of the file's columns.
_GLOBAL_MEASUREMENTS = {
    "Patient": {"Age": "years", "Sex": "1 = female", "Height": "cm", "Weight": "kg"},
    "Intervals": dict.fromkeys(
        ["QRS duration", "P-R interval", "Q-T interval", "T interval", "P interval"], "ms"
    ),
    "Axes": {f"{wave} axis": "degrees" for wave in ("QRS", "T", "P", "QRST", "J")},
    "Rate": {"Heart rate": "beats a minute"},
}
_PER_LEAD_MEASUREMENTS = {
    "widths": {f"{wave} width": "ms" for wave in _WAVES}
    | {"intrinsic deflections": ""}
    | {f"{shape} {wave}": "1 = yes" for wave in "RPT" for shape in ("ragged", "diphasic")},
    "amplitudes": {f"{wave} amplitude": "0.1 mV" for wave in ("JJ", *_WAVES, "P", "T")}
    | {"QRS area": "", "QRST area": ""},
}
DIAGNOSES = {
    1: "Normal",
    2: "Ischaemic changes",
    3: "Old anterior infarction",
    4: "Old inferior infarction",
    5: "Sinus tachycardia",
    6: "Sinus bradycardia",
    7: "Ventricular premature contraction",
    8: "Supraventricular premature contraction",
    9: "Left bundle branch block",
    10: "Right bundle branch block",
    14: "Left ventricular hypertrophy",
    15: "Atrial fibrillation or flutter",
    16: "Other",
}


class DataUnavailable(InputError):
    """The data file is not stored locally and cannot be downloaded.

    Examples
    --------
    >>> from contextlib import chdir
    >>> from tempfile import TemporaryDirectory
    >>> from unittest.mock import patch
    >>> offline = patch.dict(os.environ, PENLOGIT_DATA="", PENLOGIT_ARRHYTHMIA_URL="off")
    >>> with offline, TemporaryDirectory() as directory, chdir(directory):
    ...     load_arrhythmia()  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    penlogit.datasets.arrhythmia.DataUnavailable: arrhythmia.data was not found, ...
    """


@dataclass(frozen=True)
class Arrhythmia:
    """The Arrhythmia data set, as returned by `load_arrhythmia`.

    Attributes
    ----------
    X : DataFrame of shape (n_patients, n_features)
        The measurements, with ECG names as columns and NaN for missing values.
    diagnosis : Series of shape (n_patients,)
        The cardiologist's diagnosis, a value of `DIAGNOSES`.
    variables : DataFrame of shape (n_features, 4)
        Indexed by the columns of `X`. It gives each feature's `group` (one of 28), `lead`,
        `measurement` (its name without the lead) and `unit`.
    y : Series of shape (n_patients,)
        1 for disease and 0 for normal. The paper uses the opposite coding.
    feature_groups : list of str of length n_features
        Each feature's group, for the estimators' parameter of that name.
    """

    X: pd.DataFrame
    diagnosis: pd.Series
    variables: pd.DataFrame

    @property
    def y(self) -> pd.Series:
        """The binary outcome: 1 for any diagnosis other than "Normal"."""
        return (self.diagnosis != DIAGNOSES[1]).astype(int).rename("disease")

    @property
    def feature_groups(self) -> list[str]:
        """The group label of each column of `X`."""
        return self.variables["group"].tolist()

    def drop_incomplete(self) -> Arrhythmia:
        """Return the paper's complete cases: drop the column "J axis", then incomplete rows."""
        X = self.X.drop(columns="J axis", errors="ignore").dropna()
        return Arrhythmia(X, self.diagnosis.loc[X.index], self.variables.loc[X.columns])


def load_arrhythmia(*, clean: bool = True) -> Arrhythmia:
    """Load the UCI Arrhythmia data set, downloading it if necessary.

    `arrhythmia.data` is read from `$PENLOGIT_DATA` or else from `data/raw/`. If neither has it, it
    is downloaded into `data/raw/` from UCI's zip archive or else UCI's legacy URL.
    `$PENLOGIT_ARRHYTHMIA_URL` replaces both with the URL of the file or of a zip archive that
    contains it; the value `off` disables the download. Every call verifies the checksum.

    Parameters
    ----------
    clean : bool, default=True
        If True, return the paper's 420 complete cases of 278 features. If False, return all 452
        patients and 279 features, with missing values.

    Returns
    -------
    data : Arrhythmia
        It has the attributes `X`, `y`, `diagnosis`, `feature_groups` and `variables`.

    Raises
    ------
    DataUnavailable
        If there is no local file, and the download fails or is disabled.
    InputError
        If the local file has the wrong checksum.

    References
    ----------
    .. [1] Guvenir, Acar, Muderrisoglu and Quinlan (1997). Arrhythmia. UCI Machine Learning
       Repository. doi:10.24432/C5BS32.

    Examples
    --------
    >>> data = load_arrhythmia()
    >>> data.X.shape, len(set(data.feature_groups))
    ((420, 278), 28)
    """
    table = pd.read_csv(find_arrhythmia(), header=None, na_values="?")
    variables = _build_variable_table()
    X = pd.DataFrame(table.iloc[:, :-1].to_numpy(float), columns=list(variables.index))
    diagnosis = table.iloc[:, -1].map(DIAGNOSES).rename("diagnosis")
    data = Arrhythmia(X, diagnosis, variables)
    return data.drop_incomplete() if clean else data


def _build_variable_table() -> pd.DataFrame:
    """Return the group, lead, measurement and unit of all 279 features, in the file's order."""
    rows = []
    for group, units in _GLOBAL_MEASUREMENTS.items():
        for measurement, unit in units.items():
            rows.append((measurement, group, "No lead", measurement, unit))
    for category, units in _PER_LEAD_MEASUREMENTS.items():
        for lead in LEADS:
            for measurement, unit in units.items():
                rows.append(
                    (f"{lead} {measurement}", f"{lead} {category}", lead, measurement, unit)
                )
    columns = ["variable", "group", "lead", "measurement", "unit"]
    return pd.DataFrame(rows, columns=columns).set_index("variable")


def find_arrhythmia() -> Path:
    """Return the path of a verified copy of the data file, as `load_arrhythmia` describes."""
    download_directory = Path("data", "raw")
    for directory in filter(None, [os.environ.get("PENLOGIT_DATA"), download_directory]):
        path = Path(directory, FILE_NAME).expanduser()
        if not path.is_file():
            continue
        if pooch.file_hash(str(path)) != SHA256:
            raise InputError(
                f"{path} is not the UCI Arrhythmia file: its checksum differs. "
                f"Replace it with the {FILE_NAME} in {UCI_ZIP_URL}, saved unchanged."
            )
        return path
    return _download_data_file(download_directory)


def _download_data_file(directory: Path) -> Path:
    """Download the file into `directory` from the first URL that serves the right checksum."""
    mirror_url = os.environ.get("PENLOGIT_ARRHYTHMIA_URL")
    hint = (
        f"Fetch {UCI_ZIP_URL} and put its {FILE_NAME} in data/raw/ (under the working directory), "
        "or in a directory named by PENLOGIT_DATA."
    )
    if mirror_url == "off":
        raise DataUnavailable(f"{FILE_NAME} was not found, and downloading is off. {hint}")
    pooch.get_logger().setLevel("WARNING")  # Its INFO message contains a local path.
    errors = []
    for url in [mirror_url] if mirror_url else [UCI_ZIP_URL, UCI_URL]:
        try:
            return Path(pooch.retrieve(url, SHA256, FILE_NAME, directory, downloader=_fetch_file))
        except (OSError, ValueError) as error:
            errors.append(error)
    is_network_failure = all(isinstance(error, OSError) for error in errors)
    cause = "failed" if is_network_failure else "had the wrong checksum"
    raise DataUnavailable(
        f"{FILE_NAME} was not found, and the download {cause}. {hint}"
    ) from ExceptionGroup("Download errors", errors)


def _fetch_file(url: str, output_path: str, registry: pooch.Pooch | None) -> None:
    """Download `url` to `output_path`, extracting `FILE_NAME` if the response is a zip archive.

    As a pooch downloader, this makes the checksum apply to the extracted file.
    """
    response = BytesIO()
    pooch.HTTPDownloader(timeout=15)(url, response, registry)
    try:
        content = ZipFile(response).read(FILE_NAME) if is_zipfile(response) else response.getvalue()
    except (BadZipFile, KeyError, zlib.error) as error:
        raise ValueError(f"{url} has no readable {FILE_NAME}.") from error
    Path(output_path).write_bytes(content)
