"""Measure the accuracy that early stopping loses against the full grid, in percentage points.

python benchmarks/early_stop.py [--draws N] [--out FILE]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from problems import make_simulation_problem
from sklearn.model_selection import PredefinedSplit

from penlogit import PenalizedLogitCV
from penlogit.files import write_csv
from penlogit.solver import PENALTIES, warm_up

FIRST_SEED = 5000
SCENARIO_COUNT = 6
ROW_COUNTS = (200, 200, 200, 500)  # Mostly the smallest, whose deviance curves are the noisiest.


def compare_with_full_grid(replicate):
    """Return one row for each penalty, on one simulated data set."""
    cycle, scenario_index = divmod(replicate, SCENARIO_COUNT)
    row_count = ROW_COUNTS[cycle % len(ROW_COUNTS)]
    problem = make_simulation_problem(scenario_index + 1, row_count, FIRST_SEED + replicate)
    options = {"feature_groups": problem.groups, "cv": PredefinedSplit(problem.folds)}
    rows = []
    for penalty in PENALTIES:
        model = full_grid = PenalizedLogitCV(penalty, **options).fit(problem.X, problem.y)
        if model.stop_reason_ == "deviance rose":
            alpha_ratio = model.alphas_[1] / model.alphas_[0]
            alphas = model.alphas_[0] * alpha_ratio ** np.arange(max(100, len(model.alphas_)))
            full_grid = PenalizedLogitCV(penalty, alphas=alphas, **options)
            full_grid.fit(problem.X, problem.y)
        accuracy = problem.compute_accuracy(model.coef_, model.intercept_)
        full_grid_accuracy = problem.compute_accuracy(full_grid.coef_, full_grid.intercept_)
        rows.append(
            {
                "penalty": penalty,
                "changed": model.best_index_ != full_grid.best_index_,
                "cost": 100 * (full_grid_accuracy - accuracy),
            }
        )
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=216, help="number of simulated data sets")
    parser.add_argument("--out", type=Path, default=Path("build/early_stop.csv"))
    args = parser.parse_args()
    warm_up()
    tasks = (delayed(compare_with_full_grid)(replicate) for replicate in range(args.draws))
    results = pd.DataFrame([row for rows in Parallel(n_jobs=-1)(tasks) for row in rows])
    summary = results.groupby("penalty", sort=False).agg(
        draws=("cost", "size"),
        changed=("changed", "sum"),
        cost=("cost", "mean"),
        se=("cost", "sem"),
    )
    print(summary.round(4))
    write_csv(summary.round(4), args.out)


if __name__ == "__main__":
    main()
