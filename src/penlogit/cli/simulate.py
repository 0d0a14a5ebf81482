"""The `simulate` command, which runs the Monte-Carlo study."""

from pathlib import Path
from typing import Annotated

import typer

lazy from penlogit.datasets.scenarios import SAMPLE_SIZES, SCENARIO_NUMBERS
lazy from penlogit.study.runner import run_study
lazy from penlogit.study.summary import accuracy_table

app = typer.Typer()


@app.command()
def simulate(
    output_directory: Annotated[
        Path, typer.Option("--out", help="The directory for results.csv.gz.")
    ],
    scenario_numbers: Annotated[
        list[int] | None,
        typer.Option("--scenario", help="1 to 6; repeat it for several.  [default: all]"),
    ] = None,
    sample_sizes: Annotated[
        list[int] | None,
        typer.Option(
            "--n", help="A sample size; repeat it for several.  [default: 200, 500, 1000]"
        ),
    ] = None,
    replicates: Annotated[
        int, typer.Option(help="Number of data sets for each scenario and sample size.")
    ] = 500,
    n_jobs: Annotated[
        int, typer.Option("--jobs", help="Number of processes; -1 uses all cores.")
    ] = -1,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
) -> None:
    """Run the Monte-Carlo study, or resume it."""
    results = run_study(
        output_directory,
        replicates,
        scenarios=scenario_numbers or SCENARIO_NUMBERS,
        sizes=sample_sizes or SAMPLE_SIZES,
        jobs=n_jobs,
        scheduler=scheduler,
    )
    print("Test accuracy, % (Monte-Carlo error)")
    print(accuracy_table(results).to_string())
    failed_count = (results.error != "").sum()
    table_path = output_directory / "results.csv.gz"
    print(f"{len(results):,} rows in {table_path}; {failed_count:,} of the fits failed.")
