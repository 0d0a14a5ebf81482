"""The commands that reproduce and publish the paper's results."""

from pathlib import Path
from typing import Annotated

import typer

lazy from penlogit.report import paper

app = typer.Typer()


@app.command()
def reproduce(
    replicates: Annotated[
        int, typer.Option(min=2, help="Data sets for each simulation and size; the paper has 500.")
    ] = 10,
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="The output directory.")
    ] = Path("build"),
    repeats: Annotated[
        int, typer.Option(min=1, help="Repeats of the nested cross-validation on Arrhythmia.")
    ] = 1,
    results_directory: Annotated[
        Path | None,
        typer.Option(
            "--results", metavar="DIR", help="A stored study to reuse or extend; else OUT/results."
        ),
    ] = None,
) -> None:
    """Execute the paper's notebooks; write them, the figures, the tables and report.html."""
    print(
        f"Wrote {paper.reproduce_paper(output_directory, replicates, repeats, results_directory)}"
    )


@app.command()
def publish() -> None:
    """Run or resume the full study, and refresh a checkout's published results from it."""
    print(f"Wrote {paper.publish_paper()}")
