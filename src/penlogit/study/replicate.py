"""Fit and score several methods on one simulated data set."""

import time
import warnings
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from penlogit.datasets.scenarios import Draw, Scenario
from penlogit.study.methods import build_estimator
from penlogit.study.scoring import score_model
from penlogit.study.store import Row

MAX_MESSAGE_LENGTH = 300

_get_threadpool_controller = cache(ThreadpoolController)


def run_replicate(
    scenario: Scenario, n: int, replicate: int, methods: Mapping[str, Any], outer_folds: int = 0
) -> list[Row]:
    """Return one row of results for each method on ``scenario.draw(n, replicate)``.

    `methods` and `outer_folds` are as in `run_study`.
    """
    # One thread fixes the order of summation, so the results do not depend on the worker count.
    with _get_threadpool_controller().limit(limits=1):
        draw = scenario.draw(n, replicate)
        test_masks = [draw.folds == fold for fold in range(outer_folds)]
        splits = [(draw.select_rows(~mask), draw.select_rows(mask)) for mask in test_masks]
        draw_key = {"scenario": scenario.number, "n": n, "replicate": replicate}
        return [
            draw_key | {"method": name} | _evaluate_method(method, draw, splits)
            for name, method in methods.items()
        ]


def _evaluate_method(method: Any, draw: Draw, splits: list[tuple[Draw, Draw]]) -> Row:
    """Return the metrics of `method`, or its `error`, and its first `warning` if any."""
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        try:
            if splits:
                row = _score_outer_folds(method, splits)
            else:
                _, row = _fit_and_score(method, draw)
        except MemoryError, OSError:
            raise  # A system failure is not stored, so that a later run retries the fit.
        except Exception as error:
            row = {"error": _format_exception(error)}
    if caught_warnings:
        row["warning"] = _format_exception(caught_warnings[0].message)
    return row


def _fit_and_score(method: Any, draw: Draw) -> tuple[Any, Row]:
    """Return the fitted estimator, and its metrics with the fit time in `seconds`."""
    estimator = build_estimator(method, draw)
    # An estimator that modifies its input must not affect the other methods.
    X, y = draw.X.copy(), draw.y.copy()
    start_time = time.perf_counter()
    estimator.fit(X, y)
    seconds = time.perf_counter() - start_time
    return estimator, score_model(estimator, draw) | {"seconds": seconds}


def _score_outer_folds(method: Any, splits: list[tuple[Draw, Draw]]) -> Row:
    """Average the metrics over (train, test) `splits`, and add the pooled `held_out_accuracy`."""
    rows, is_correct = [], []
    for train, test in splits:
        estimator, row = _fit_and_score(method, train)
        rows.append(row)
        is_correct.extend(estimator.predict(test.X) == test.y)
    numeric_columns = [name for name, value in rows[0].items() if not isinstance(value, str)]
    means = {name: np.mean([row[name] for row in rows]) for name in numeric_columns}
    return rows[0] | means | {"held_out_accuracy": np.mean(is_correct)}


def _format_exception(exception: Exception | str) -> str:
    """Return the type and message of an exception or warning as one truncated line."""
    words = f"{type(exception).__name__}: {exception}".split()
    return " ".join(words)[:MAX_MESSAGE_LENGTH]
