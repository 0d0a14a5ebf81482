"""Time 10-fold cross-validation and the refit against each installed peer, on one thread each.

    python benchmarks/run.py [--only REGEX] [--seed N] [--out FILE] [--rerun]

A case is a problem, a penalty and a grid. Finished cases are kept in FILE, so an interrupted run
resumes. --rerun times the matching cases again and replaces their rows.
"""

# ruff: noqa: E402
import os

for library in ("OMP", "OPENBLAS", "MKL", "RAYON", "NUMBA"):
    os.environ[f"{library}_NUM_THREADS"] = "1"

import argparse
import re
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pandas as pd
from problems import PAPER_PROBLEMS, PROBLEMS, make_dense_problem
from scipy import sparse
from sklearn.model_selection import PredefinedSplit
from workers import PEER_COMMANDS, Peer, export_problem

from penlogit import PenalizedLogitCV, logit_path
from penlogit.files import write_csv
from penlogit.solver import warm_up

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from optimality import compute_kkt_violation

PEERS_BY_PENALTY = {
    "lasso": ["glmnet", "adelie"],
    "elastic_net": ["glmnet", "adelie"],
    "ridge": ["glmnet"],
    "scad": ["skein_glm", "skglm"],
    "mcp": ["skein_glm", "skglm"],
    "group_lasso": ["adelie", "grpreg"],
    "group_mcp": ["grpreg"],
    "group_scad": ["grpreg"],
    "composite_mcp": ["grpreg"],
    "group_bridge": ["grpreg"],
}
# grpreg supports neither problem, and peers/worker.py runs adelie and skglm on two classes only.
UNSUPPORTED_PEERS = {"sparse": ["grpreg"], "softmax": ["grpreg", "adelie", "skglm"]}
MAX_RUN_COUNT = 5
TIME_BUDGET_SECONDS = 1.5  # A fit is not repeated once its runs total this long.
MIN_TIMEOUT_SECONDS = 30  # A peer's timeout is this or four times penlogit's time, if longer.
SLOWER_PEER_RATIO = 1.2  # A peer this much slower than another is not repeated.


def list_peers(problem_name, penalty):
    unsupported = UNSUPPORTED_PEERS.get(problem_name, [])
    return [peer for peer in PEERS_BY_PENALTY[penalty] if peer not in unsupported]


def list_cases(problem_name):
    """Return (problem name, penalty, grid) triples.

    The grid is "own" for each solver's default alphas, or "fixed" for the same 100 alphas.
    """
    penalties = [penalty for penalty in PEERS_BY_PENALTY if list_peers(problem_name, penalty)]
    cases = [(problem_name, penalty, "own") for penalty in penalties]
    if problem_name in PAPER_PROBLEMS:
        cases += [(problem_name, penalty, "fixed") for penalty in ("lasso", "elastic_net")]
    return cases


def fit_penlogit(problem, penalty, options):
    """Time one fit, and return a response in the peers' format."""
    model = PenalizedLogitCV(
        penalty, feature_groups=problem.groups, cv=PredefinedSplit(problem.folds), **options
    )
    start = time.perf_counter()
    model.fit(problem.X, problem.y)
    seconds = time.perf_counter() - start
    terms = np.c_[model.intercept_, model.coef_]
    return {"seconds": seconds, "alpha": model.alpha_, "terms": terms}


def run_case(case, problem, request, peers):
    """Time the solvers in interleaved runs, and yield one row of results for each."""
    problem_name, penalty, grid = case
    options, request = {}, request | {"penalty": penalty}
    if grid == "fixed":
        alpha_max = logit_path(problem.X, problem.y, penalty, alphas=1).alphas[0]
        options = {"alphas": alpha_max * np.geomspace(1, 0.01, 100), "tol": 1e-4}
        request["alphas"] = options["alphas"].tolist()

    responses_by_solver = {"penlogit": [fit_penlogit(problem, penalty, options)]}
    timeout = max(MIN_TIMEOUT_SECONDS, 4 * responses_by_solver["penlogit"][0]["seconds"])
    timeouts_by_solver = {}
    for solver in list_peers(problem_name, penalty):
        if peers[solver].is_installed:
            response = peers[solver].fit(request, timeout)
            responses_by_solver[solver], timeouts_by_solver[solver] = [response], timeout
            timeout = min(timeout, SLOWER_PEER_RATIO * response.get("seconds", np.inf))

    for _ in range(MAX_RUN_COUNT - 1):
        for solver, responses in responses_by_solver.items():
            total_seconds = sum(response.get("seconds", np.inf) for response in responses)
            if total_seconds >= TIME_BUDGET_SECONDS:
                continue
            if solver == "penlogit":
                responses.append(fit_penlogit(problem, penalty, options))
            elif responses[0]["seconds"] <= timeout:
                responses.append(peers[solver].fit(request, MIN_TIMEOUT_SECONDS))

    for solver, responses in responses_by_solver.items():
        row = {"problem": problem_name, "penalty": penalty, "grid": grid, "solver": solver}
        row["version"] = peers[solver].version if solver in peers else ""
        if "seconds" in responses[0]:
            times = [response["seconds"] for response in responses if "seconds" in response]
            row |= {"outcome": "done", "seconds": np.median(times), "runs": len(responses)}
            yield row | evaluate_model(problem, penalty, solver, responses[0])
        elif "timed_out" in responses[0]:
            yield row | {"outcome": "stopped", "seconds": timeouts_by_solver[solver]}
        else:
            print(f"{solver}: {responses[0]['error']}", file=sys.stderr)
            yield row | {"outcome": "failed"}


def evaluate_model(problem, penalty, solver, response):
    """Return a model's accuracy, KKT violation and number of selected features.

    Peers scale concave penalties differently, so a peer's violation is the smallest over the
    plausible (multiplier of alpha, curvature) conventions.
    """
    terms = np.array(response["terms"], float)
    intercept, coef = terms[:, 0], terms[:, 1:]
    conventions = [(1, None)]
    if solver != "penlogit" and penalty in ("scad", "mcp"):
        conventions += [(1, 1.0), (1, 0.25)]
    if solver != "penlogit" and penalty == "group_bridge":
        conventions += [(0.25, None), (0.5, None), (2, None), (4, None)]
    violation = min(
        compute_kkt_violation(
            problem.X,
            problem.y,
            penalty,
            alpha_multiplier * response["alpha"],
            coef,
            intercept,
            feature_groups=problem.groups,
            curvature=curvature,
        )
        for alpha_multiplier, curvature in conventions
    )
    return {
        "accuracy": problem.compute_accuracy(coef, intercept),
        "violation": violation,
        "size": np.count_nonzero(coef.any(axis=0)),
    }


def format_row(row):
    if row["outcome"] == "failed":
        return f"{row['solver']} failed"
    if row["outcome"] == "stopped":
        return f"{row['solver']} timed out after {row['seconds']:.2g} s"
    return (
        f"{row['solver']} {row['seconds']:.3f} s, accuracy {row['accuracy']:.1%}, "
        f"violation {row['violation']:.0e}"
    )


def read_results(path):
    """Return the stored rows, by case."""
    rows_by_case = {}
    if path.exists():
        for row in pd.read_csv(path, dtype={"version": str}).to_dict("records"):
            rows_by_case.setdefault((row["problem"], row["penalty"], row["grid"]), []).append(row)
    return rows_by_case


def write_results(rows_by_case, path):
    table = pd.DataFrame([row for rows in rows_by_case.values() for row in rows])
    write_csv(table.round({"seconds": 5, "accuracy": 5}), path)


def create_peers(data_directory):
    """Return the peers by name, after writing their warm-up problems to `data_directory`."""
    dense_problem = make_dense_problem(200, 15, seed=0)
    sparse_problem = dense_problem._replace(X=sparse.csr_array(dense_problem.X))
    warm_up_requests = {
        "dense": export_problem(dense_problem, data_directory / "dense"),
        "sparse": export_problem(sparse_problem, data_directory / "sparse"),
    }
    return {name: Peer(name, warm_up_requests) for name in PEER_COMMANDS}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="matched against 'problem penalty grid'")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--out", type=Path, default=Path("build/speed.csv"))
    parser.add_argument("--rerun", action="store_true", help="replace finished cases")
    args = parser.parse_args()
    rows_by_case = read_results(args.out)
    warm_up()
    with ExitStack() as stack:
        data_directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        peers = create_peers(data_directory)
        for peer in peers.values():
            stack.enter_context(closing(peer))
            if not peer.is_installed:
                message = f"{peer.name} is not installed; see benchmarks/peers/install"
                print(message, file=sys.stderr)
        for problem_name, make_problem in PROBLEMS.items():
            cases = [
                case
                for case in list_cases(problem_name)
                if re.search(args.only, " ".join(case)) and (args.rerun or case not in rows_by_case)
            ]
            if not cases:
                continue
            try:
                problem = make_problem(args.seed)
            except (OSError, ValueError) as error:
                print(f"{problem_name} is skipped: {error}", file=sys.stderr)
                continue
            request = export_problem(problem, data_directory / "problem")
            for case in cases:
                rows_by_case[case] = list(run_case(case, problem, request, peers))
                summary = " | ".join(map(format_row, rows_by_case[case]))
                print(f"{', '.join(case)} grid: {summary}", flush=True)
                write_results(rows_by_case, args.out)


if __name__ == "__main__":
    main()
