"""Reproduce the paper: run the study, execute the notebooks and write the report."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from joblib import Parallel, cpu_count, delayed
from tqdm import tqdm

from penlogit.datasets.arrhythmia import DataUnavailable, find_arrhythmia
from penlogit.errors import InputError
from penlogit.files import write_atomic
from penlogit.report.execute import get_notebook_directory, run_notebook
from penlogit.report.html import write_report
from penlogit.report.output_directory import OutputDirectory, list_reported_files, read_files
from penlogit.solver import warm_up
from penlogit.study.arrhythmia.store import FILE_NAME as ARRHYTHMIA_METRICS_FILE
from penlogit.study.sensitivity import run_all_studies

TITLE = "Diagnosing disease by penalized logistic regression"
PAPER_REPLICATES = 500
PAPER_REPEATS = 5

# The paper's notebooks, figures and tables. Notebooks 09 and 10 are for a user's own data.
_PAPER_GLOB = "0[0-8]_*"
_PUBLISHED_DIRECTORIES = ("notebooks", "figures", "docs", "data")


def reproduce_paper(
    output_directory: Path, replicates: int, repeats: int, results_directory: Path | None
) -> Path:
    """Run or resume the study, execute notebooks 00 to 08, and return the path of the report.

    Parameters
    ----------
    output_directory : Path
        Receives the executed notebooks, `figures/` and `report.html`, once all have succeeded.
    replicates : int
        Number of simulated data sets for each scenario and sample size.
    repeats : int
        Number of repeats of the nested cross-validation on Arrhythmia.
    results_directory : Path or None
        The stored study. None means `output_directory/results`.
    """
    _check_not_published(output_directory)
    destination = OutputDirectory(output_directory, "reproduce", "00_")
    notebook_names = [path.name for path in _list_notebooks()]
    destination.check_writable(["report.html", ARRHYTHMIA_METRICS_FILE, *notebook_names])
    output_directory.mkdir(parents=True, exist_ok=True)
    results_directory = results_directory or output_directory / "results"
    try:
        find_arrhythmia()
    except DataUnavailable as error:
        _log_message(f"The Arrhythmia notebook will not run; the others will. {error}")

    warm_up()
    _log_message(f"Running the study: {replicates} replicates, stored in {results_directory}")
    run_all_studies(results_directory, replicates, n_jobs=-1)

    study_parameters = {"replicates": replicates, "results_dir": results_directory}
    provenance = {
        "Command": f"penlogit reproduce --replicates {replicates} --repeats {repeats}",
        "Replicates": f"{replicates} for each simulation and sample size",
        "Repeats": f"{repeats} of the nested cross-validation on Arrhythmia",
        "Seeds": "A simulated data set comes from NumPy's default generator, seeded with "
        "(replicate, simulation, n); replicates count from 0. Every other seed is in the "
        "notebooks' code, or is 0.",
    }
    # The directory is empty, so notebook 08 cannot read the metrics of an earlier notebook 07.
    with TemporaryDirectory(prefix="penlogit-") as directory_name:
        staging_directory = Path(directory_name)
        notebooks = _run_notebooks(staging_directory, study_parameters, {"repeats": repeats})
        write_report(notebooks, staging_directory / "report.html", TITLE, provenance)
        destination.replace_results(read_files(staging_directory))
    return output_directory / "report.html"


def publish_paper() -> Path:
    """Run the full study, replace the checkout's published files, and return the report's path."""
    checkout = get_notebook_directory().parent
    if not (checkout / "pyproject.toml").is_file():
        raise InputError(
            f"`publish` needs a checkout of the repository; {checkout} has no pyproject.toml."
        )
    find_arrhythmia()  # Raises if the data are unavailable, since a chapter would be missing.
    build_directory = checkout / "build" / "paper"
    results_directory = checkout / "data" / "results"
    built_report = reproduce_paper(
        build_directory, PAPER_REPLICATES, PAPER_REPEATS, results_directory
    )

    published_report = checkout / "docs" / "report.html"
    source_by_target = {
        checkout / path.relative_to(build_directory): path
        for path in _list_figures_and_tables(build_directory)
    }
    source_by_target |= {path: build_directory / path.name for path in _list_notebooks()}
    source_by_target[published_report] = built_report
    previous_files = {checkout / name for name in list_reported_files(published_report)}
    for target, source in source_by_target.items():
        write_atomic(target, source.read_bytes())
    for obsolete_file in previous_files - source_by_target.keys():
        obsolete_file.unlink(missing_ok=True)
    return published_report


def _run_notebooks(
    output_directory: Path, study_parameters: dict[str, Any], arrhythmia_parameters: dict[str, Any]
) -> list[Path]:
    """Execute notebooks 00 to 07 concurrently and then 08. Return their paths in that order."""
    # The slowest notebooks start first, which balances the load.
    parameters_by_stem = {"07_arrhythmia": arrhythmia_parameters, "00_theory": {}}
    for path in _list_notebooks():
        if "_simulation_" in path.stem:
            parameters_by_stem[path.stem] = study_parameters
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # There is already one kernel process per core.

    def run_and_log(stem: str, parameters: dict[str, Any]) -> Path:
        notebook_path = run_notebook(stem, output_directory, parameters)
        _log_message(f"  executed {notebook_path.name}")
        return notebook_path

    _log_message("Executing the notebooks")
    parallel = Parallel(min(cpu_count(), len(parameters_by_stem)), backend="threading")
    notebook_paths = parallel(
        delayed(run_and_log)(stem, parameters) for stem, parameters in parameters_by_stem.items()
    )
    notebook_paths.append(run_and_log("08_findings", study_parameters))
    return sorted(notebook_paths)


def _list_notebooks() -> list[Path]:
    return sorted(get_notebook_directory().glob(f"{_PAPER_GLOB}.ipynb"))


def _list_figures_and_tables(output_directory: Path) -> list[Path]:
    return [
        *output_directory.glob(f"figures/{_PAPER_GLOB}.png"),
        *output_directory.glob(f"figures/tables/{_PAPER_GLOB}.csv"),
    ]


def _check_not_published(output_directory: Path) -> None:
    """Raise InputError if `output_directory` is any checkout or in its published directories."""
    resolved = output_directory.resolve()
    own_checkout = get_notebook_directory().parent
    for directory in (resolved, *resolved.parents):
        if directory != own_checkout and not (directory / "src" / "penlogit").is_dir():
            continue
        relative_parts = resolved.relative_to(directory).parts
        if not relative_parts or relative_parts[0] in _PUBLISHED_DIRECTORIES:
            raise InputError(
                f"--out {output_directory} would overwrite the published results. Choose another "
                "directory, such as build; `make paper` refreshes the published ones."
            )


def _log_message(message: str) -> None:
    """Print `message` to stderr without corrupting an active progress bar."""
    tqdm.write(message, file=sys.stderr)
