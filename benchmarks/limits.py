"""Measure thread speed-up, start-up time, memory, scaling and other common calls.

python benchmarks/limits.py [--out FILE]

Each `measure_*` function yields (description, value, unit).
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from problems import make_dense_problem, make_simulation_problem
from threadpoolctl import threadpool_limits

from penlogit import PenalizedLogit, PenalizedLogitCV
from penlogit.datasets.scenarios import paper_scenario
from penlogit.evaluation.methods import make_paper_methods
from penlogit.files import write_csv
from penlogit.models.clustering import cluster_columns
from penlogit.report.execute import run_notebook
from penlogit.report.html import write_report
from penlogit.solver import warm_up
from penlogit.study.scoring import compute_exact_scores

SEED = 2027
FIRST_FIT_PROGRAM = """
import numpy as np
from {module} import {estimator} as Model
rng = np.random.default_rng(0)
X = rng.standard_normal((200, 300))
Model(cv=10).fit(X, X[:, :5].sum(axis=1) + rng.logistic(size=200) > 0)
"""
# Prints the median time of three later fits, the first fit's peak memory, and its time. The peak
# is Linux's high-water mark, less the resident size with the solver and the data loaded.
SCALING_PROGRAM = """
import re, sys, time
import numpy as np
from penlogit import PenalizedLogitCV
def read_memory_bytes(field):
    return 1024 * int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1])
def time_fit():
    start = time.perf_counter()
    PenalizedLogitCV().fit(X, y)
    return time.perf_counter() - start
X, y = np.load(sys.argv[1] + "/X.npy"), np.load(sys.argv[1] + "/y.npy")
PenalizedLogitCV().fit(X[:200, :50], y[:200])
baseline_bytes = read_memory_bytes("VmRSS")
first_seconds = time_fit()
peak_bytes = read_memory_bytes("VmHWM") - baseline_bytes
print(np.median([time_fit() for _ in range(3)]), peak_bytes, first_seconds)
"""


def time_call(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def time_interleaved(functions, run_count):
    """Return each function's median time over `run_count` rounds that call them all in turn."""
    times = [[time_call(function) for function in functions] for _ in range(run_count)]
    return np.median(times, axis=0)


def compute_cpu_utilization(function, run_count=3):
    """Return CPU time over wall-clock time, which shows idle threads at any clock speed."""
    ratios = []
    for _ in range(run_count):
        cpu_start = time.process_time()
        wall_seconds = time_call(function)
        ratios.append((time.process_time() - cpu_start) / wall_seconds)
    return np.median(ratios)


def run_concurrently(*functions):
    with ThreadPoolExecutor(len(functions)) as executor:
        for future in [executor.submit(function) for function in functions]:
            future.result()


def run_python(program, *arguments, **environment):
    """Run `program` in a new single-threaded process, and return its standard output."""
    command = [sys.executable, "-c", program, *arguments]
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | environment
    return subprocess.run(command, env=environment, check=True, capture_output=True).stdout


def format_shape(shape):
    return f"{shape[0]:,} × {shape[1]:,}"


def measure_thread_speedup():
    for penalty, shape, class_count in [
        ("elastic_net", (150_000, 200), 2),
        ("scad", (15_000, 2000), 2),
        ("group_bridge", (30_000, 2000), 2),
        ("lasso", (12_000, 300), 5),
    ]:
        problem = make_dense_problem(*shape, SEED, class_count)
        models = [
            PenalizedLogitCV(penalty, feature_groups=problem.groups, n_jobs=n_jobs)
            for n_jobs in (1, 2, 1)
        ]
        fit_serial, fit_parallel, fit_second_serial = (
            partial(model.fit, problem.X, problem.y) for model in models
        )
        fit_pair = partial(run_concurrently, fit_serial, fit_second_serial)
        serial_seconds, parallel_seconds, pair_seconds = time_interleaved(
            [fit_serial, fit_parallel, fit_pair], run_count=15
        )
        assert np.array_equal(models[0].coef_, models[1].coef_)
        case = f"({serial_seconds:.1f} s): {penalty}, {format_shape(shape)}"
        yield f"Two threads against one {case}", serial_seconds / parallel_seconds, "×"
        yield "CPU utilization of those two threads", compute_cpu_utilization(fit_parallel), ""
        yield "Throughput of two concurrent one-thread fits", 2 * serial_seconds / pair_seconds, "×"


def measure_startup():
    program = FIRST_FIT_PROGRAM.format(module="penlogit", estimator="PenalizedLogitCV")
    reference_program = FIRST_FIT_PROGRAM.format(
        module="sklearn.linear_model", estimator="LogisticRegressionCV"
    )
    seconds, reference_seconds = time_interleaved(
        [partial(run_python, program), partial(run_python, reference_program)], run_count=9
    )
    description = f"New process ({seconds:.1f} s) against `LogisticRegressionCV`"
    yield description, seconds / reference_seconds, "×"
    with tempfile.TemporaryDirectory() as cache_directory:
        cold_seconds = time_call(partial(run_python, program, NUMBA_CACHE_DIR=cache_directory))
    yield "New process with an empty Numba cache", cold_seconds, "s"


def profile_submatrix(problem, shape):
    """Return the output of SCALING_PROGRAM for the leading rows and columns of `problem`."""
    row_count, feature_count = shape
    with tempfile.TemporaryDirectory() as directory:
        np.save(Path(directory, "X.npy"), problem.X[:row_count, :feature_count])
        np.save(Path(directory, "y.npy"), problem.y[:row_count])
        return np.array(run_python(SCALING_PROGRAM, directory).split(), float)


def measure_scaling():
    for dimension, small_shape, large_shape in [
        ("rows", (5000, 200), (50_000, 200)),
        ("columns", (200, 2000), (200, 20_000)),
    ]:
        # Both sizes share one problem, since other coefficients would change the path's length.
        problem = make_dense_problem(*large_shape, SEED)
        profiles = [
            [profile_submatrix(problem, shape) for shape in (small_shape, large_shape)]
            for _ in range(9)
        ]
        small_profile, large_profile = np.median(profiles, axis=0)
        time_ratio, memory_ratio, first_time_ratio = large_profile / small_profile
        _, peak_bytes, _ = large_profile
        shape = format_shape(large_shape)
        yield f"Peak memory over the size of X: {shape}", peak_bytes / problem.X.nbytes, "×"
        yield f"Time for ten times the {dimension}, to {shape}", time_ratio, "×"
        yield "The same for a process's first such fit", first_time_ratio, "×"
        yield f"Memory for ten times the {dimension}, to {shape}", memory_ratio, "×"


def measure_common_calls():
    X, y, groups, *_ = make_simulation_problem(2, 1000, SEED)
    frame, sample_weight = pd.DataFrame(X).add_prefix("x"), np.linspace(0.5, 2, len(y))
    model = PenalizedLogitCV().fit(X, y)
    functions = {
        "`PenalizedLogitCV().fit`": lambda: PenalizedLogitCV().fit(X, y),
        "the same, DataFrame": lambda: PenalizedLogitCV().fit(frame, y),
        "the same, weights": lambda: PenalizedLogitCV().fit(X, y, sample_weight),
        "the same, probit": lambda: PenalizedLogitCV(link="probit").fit(X, y),
        "the same, scored by AUC": lambda: PenalizedLogitCV(scoring="roc_auc").fit(X, y),
        "`PenalizedLogit().fit`": lambda: PenalizedLogit().fit(X, y),
        '`PenalizedLogit("scad").fit`': lambda: PenalizedLogit("scad", alpha=0.02).fit(X, y),
        "`predict`": lambda: model.predict(X),
        "Fisher's discriminant": lambda: make_paper_methods(groups)["Fisher"].fit(X, y),
        "clustering": lambda: cluster_columns(X),
        "exact scoring": lambda: compute_exact_scores(
            paper_scenario(2), model.intercept_[0], model.coef_[0]
        ),
    }
    for name, function in functions.items():
        seconds = np.median([time_call(function) for _ in range(5)])
        yield f"{format_shape(X.shape)}: {name}", 1000 * seconds, "ms"


def measure_report():
    with tempfile.TemporaryDirectory() as directory:
        output_directory = Path(directory)
        parameters = {"replicates": 2, "results_dir": str(output_directory / "results")}
        execute_notebook = partial(
            run_notebook, "02_simulation_moderate_correlation", output_directory, parameters
        )
        notebook_path = execute_notebook()  # Stores the results that the timed run reads.
        yield "One simulation's notebook, from stored results", time_call(execute_notebook), "s"
        html_path = output_directory / "report.html"
        write_html = partial(write_report, [notebook_path], html_path, "Report", {})
        yield "Its HTML", time_call(write_html), "s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/limits.csv"))
    args = parser.parse_args()
    warm_up()
    rows = []
    with threadpool_limits(1):
        for measure in (
            measure_thread_speedup,
            measure_startup,
            measure_scaling,
            measure_common_calls,
            measure_report,
        ):
            for description, value, unit in measure():
                print(f"{description}: {value:.3g} {unit}", flush=True)
                rows.append({"description": description, "value": round(value, 2), "unit": unit})
    write_csv(pd.DataFrame(rows), args.out)


if __name__ == "__main__":
    main()
