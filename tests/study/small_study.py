"""A study with fast fits. Run as a script: small_study.py OUTPUT_DIRECTORY OPTIONS_AS_JSON."""

import json
import sys
import time

from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from penlogit.datasets.scenarios import Scenario, autoregressive
from penlogit.study.runner import run_study

SCENARIO = Scenario(7, "Small", autoregressive(0.5, 5), [2, -1, 1, 0, 0], groups=[0, 0, 1, 1, 2])


def run_small_study(output_directory, replicates, delay_seconds=0, **options):
    """Call `run_study`. Of the default methods, "Logit" is user code and "Tree" is not."""

    def build_logit(draw):
        time.sleep(delay_seconds)
        return LogisticRegression()

    methods = {"Logit": build_logit, "Tree": DecisionTreeClassifier(max_features=1)}
    defaults = {"scenarios": [SCENARIO], "sizes": [60], "methods": methods, "jobs": 1}
    return run_study(output_directory, replicates, **defaults | options)


def read_directory(directory):
    """Return the content of every file under `directory`, by path."""
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


if __name__ == "__main__":
    run_small_study(sys.argv[1], **json.loads(sys.argv[2]))
