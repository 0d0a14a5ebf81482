"""Fit grpreg's group bridge to the study's first replicates, with the same groups and folds.

    python scripts/grpreg_bridge.py --replicates 12 [--rscript PATH]

Requires R with grpreg. Overwrites src/penlogit/study/grpreg_bridge.csv.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from penlogit.datasets.scenarios import SAMPLE_SIZES, SCENARIO_NUMBERS, Draw, paper_scenario
from penlogit.study.scoring import compute_exact_scores

R_SCRIPT_PATH = Path(__file__).with_suffix(".R")
OUTPUT_PATH = Path(__file__).parents[1] / "src/penlogit/study/grpreg_bridge.csv"


def write_draw(draw: Draw, path: Path) -> None:
    """Write `draw` in the binary layout that grpreg_bridge.R reads, with labels from 1."""
    group_numbers = pd.factorize(draw.groups)[0] + 1
    values = np.r_[draw.X.shape, draw.y, draw.folds + 1, group_numbers, draw.X.ravel("F")]
    values.tofile(path)


def score_fit(draw: Draw, path: Path) -> dict[str, Any]:
    """Return the row of results for the fit or the error that R wrote next to `path`."""
    row = {"scenario": draw.scenario.number, "n": draw.n, "replicate": draw.replicate}
    error_path = Path(f"{path}.error")
    if error_path.exists():
        return row | {"error": error_path.read_text().strip()}
    parameters = np.fromfile(f"{path}.coef")
    intercept, coef = parameters[0], parameters[1:]
    y_pred = intercept + draw.X @ coef > 0
    return row | {
        "train_accuracy": np.mean(y_pred == draw.y),
        "test_accuracy": compute_exact_scores(draw.scenario, intercept, coef)["test_accuracy"],
        "n_variables": np.count_nonzero(coef),
        "error": "",
    }


def fit_replicate(replicate: int, rscript: str) -> list[dict[str, Any]]:
    """Return one row for each scenario and sample size, using the executable `rscript`."""
    draws = [
        paper_scenario(number).draw(n, replicate)
        for number in SCENARIO_NUMBERS
        for n in SAMPLE_SIZES
    ]
    with tempfile.TemporaryDirectory() as directory:
        draw_by_path = {Path(directory, f"{index}.draw"): draw for index, draw in enumerate(draws)}
        for path, draw in draw_by_path.items():
            write_draw(draw, path)
        subprocess.run([rscript, R_SCRIPT_PATH, directory], check=True)
        return [score_fit(draw, path) for path, draw in draw_by_path.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=12)
    parser.add_argument("--rscript", default="Rscript")
    options = parser.parse_args()
    version_command = [options.rscript, "-e", 'cat(format(packageVersion("grpreg")))']
    version = subprocess.check_output(version_command, text=True)
    rows = []
    for replicate in range(options.replicates):
        rows += fit_replicate(replicate, options.rscript)
    command = f"python scripts/grpreg_bridge.py --replicates {options.replicates}"
    csv_text = pd.DataFrame(rows).round(5).to_csv(index=False)
    OUTPUT_PATH.write_text(f"# grpreg {version}; {command}\n{csv_text}")


if __name__ == "__main__":
    main()
