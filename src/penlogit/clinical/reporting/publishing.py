"""Write a finished result to a directory: its executed notebook, its report and its tables.

The fitting happens in the caller's process, where progress and errors can be seen. The notebook
receives the result, and is stored with the parameters that recompute it.
"""

from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, NamedTuple

lazy import nbformat
lazy import pandas as pd

from penlogit.clinical.io.dataframe import list_index_names
from penlogit.clinical.model.saved_model import Model
from penlogit.clinical.options import Options
from penlogit.clinical.reporting.result_transfer import serve_result
from penlogit.files import encode_csv, format_csv, write_atomic
from penlogit.report.output_directory import OutputDirectory, read_files
lazy from penlogit.report.execute import run_notebook
lazy from penlogit.report.html import write_report


class Report(NamedTuple):
    """A command's notebook, and the files that it may write. Names are separated by spaces."""

    command: str
    notebook: str
    title: str
    figures: str
    tables: str
    other_files: str = ""

    def open_directory(self, path: Path) -> OutputDirectory:
        return OutputDirectory(path, self.command, self.notebook[:3])

    def list_files(self) -> list[str]:
        prefix = self.notebook[:2]
        return [
            *("report.html", f"{self.notebook}.ipynb", *self.other_files.split()),
            *(f"figures/{prefix}_{name}.png" for name in self.figures.split()),
            *(f"figures/tables/{prefix}_{name}.csv" for name in self.tables.split()),
        ]


ANALYSIS = Report(
    command="analyze",
    notebook="09_your_data",
    title="A diagnostic model from your data",
    figures="roc calibration decision_curve curves selection risk_stability",
    tables="columns characteristics sample_size recommended thresholds odds_ratios equation "
    "stability group_stability patient_risks choice performance discrimination calls "
    "predictive_values calibration_measures differences",
    other_files="model.json",
)
VALIDATION = Report(
    command="validate",
    notebook="10_new_patients",
    title="Validation of a saved model",
    figures="roc calibration decision_curve",
    tables="case_mix withheld performance patient_risks measures thresholds",
)


def check_destination(output_directory: Path, report: Report, inputs: list[Any]) -> None:
    """Raise, before any fitting, if writing to `output_directory` would fail or destroy a file."""
    report.open_directory(output_directory).check_writable(report.list_files(), inputs)
    output_directory.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=output_directory).close()


def write_report_directory(
    result: Any, output_directory: Path, report: Report, **inputs: Any
) -> None:
    """Build all files in a temporary directory, then replace those in `output_directory`.

    `inputs` become the parameters of the stored notebook.
    """
    with TemporaryDirectory(prefix="penlogit-") as staging_directory, serve_result(result) as token:
        path = run_notebook(report.notebook, Path(staging_directory), {"result_token": token})
        notebook = nbformat.read(path, as_version=4)
        (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
        # The report is shared, and a directory's name can be a person's.
        cell.source = _format_parameters(inputs, report, is_shared=True)
        write_atomic(path, nbformat.writes(notebook))
        provenance = {"Seed": result.options.seed}
        write_report([path], Path(staging_directory, "report.html"), report.title, provenance)
        contents = read_files(Path(staging_directory))
    cell.source = _format_parameters(inputs, report, is_shared=False)
    contents[path.name] = f"{nbformat.writes(notebook)}\n".encode()
    # What was only in memory is saved beside the notebook, which reads it when it is run again.
    for value in inputs.values():
        if isinstance(value, Model):
            contents[f"{report.notebook}.json"] = value.format_json().encode()
        elif hasattr(value, "iloc"):
            index_columns = {
                name: value.index.get_level_values(name) for name in list_index_names(value)
            }
            frame = value.reset_index(drop=True).join(pd.DataFrame(index_columns))
            contents[f"{report.notebook}.csv"] = encode_csv(format_csv(frame))
    input_paths = [*inputs.values(), result.options.groups]
    input_paths = [value for value in input_paths if isinstance(value, PathLike)]
    report.open_directory(output_directory).replace_results(contents, input_paths)


def _format_parameters(inputs: dict[str, Any], report: Report, is_shared: bool) -> str:
    """Return the source of the parameters cell. If `is_shared`, a path is its file name only."""

    def convert_value(value: Any) -> Any:
        if isinstance(value, Options):
            options = value.model_dump(exclude_defaults=True)
            return {name: convert_value(each) for name, each in options.items()}
        if isinstance(value, PathLike):
            return Path(value).name if is_shared else str(Path(value).resolve())
        if isinstance(value, Model):
            return f"{report.notebook}.json"
        return f"{report.notebook}.csv" if hasattr(value, "iloc") else value

    parameters = inputs | {"out_dir": ".", "result_token": None}
    return "\n".join(f"{name} = {convert_value(value)!r}" for name, value in parameters.items())
