"""Run each peer library in a persistent subprocess, which answers JSON requests."""

import json
import os
import select
import subprocess
from pathlib import Path

import numpy as np
from scipy import sparse

BENCHMARK_DIRECTORY = Path(__file__).parent
PEER_DIRECTORY = Path(os.environ.get("PENLOGIT_PEERS", BENCHMARK_DIRECTORY.parent / "build"))
# The interpreter, relative to PEER_DIRECTORY, and the script in peers/.
PEER_COMMANDS = {
    "glmnet": ("peers-r/bin/Rscript", "worker.R"),
    "grpreg": ("peers-r/bin/Rscript", "worker.R"),
    "adelie": ("peers-adelie/bin/python", "worker.py"),
    "skein_glm": ("peers-py/bin/python", "worker.py"),
    "skglm": ("peers-py/bin/python", "worker.py"),
}
IO_TIMEOUT_SECONDS = 5  # Added to a fit's timeout, for reading the data and writing the response.
WARM_UP_TIMEOUT_SECONDS = 120


def export_problem(problem, directory):
    """Write the arrays as raw float64 files, and return the request fields that describe them."""
    arrays = {"X": problem.X, "y": problem.y, "groups": problem.groups, "folds": problem.folds}
    is_sparse = sparse.issparse(problem.X)
    if is_sparse:
        coo = problem.X.tocoo()
        arrays |= {"X": coo.data, "rows": coo.row, "columns": coo.col}
    Path(directory).mkdir(exist_ok=True)
    for name, values in arrays.items():
        np.asarray(values, float).tofile(Path(directory, name))
    return {"directory": str(directory), "shape": problem.X.shape, "sparse": is_sparse}


class Peer:
    """One library's worker process.

    `warm_up_requests` maps "dense" and "sparse" to small problems. One is fitted, untimed, before
    the first request for each penalty and storage format, because skglm compiles for each.
    """

    def __init__(self, name, warm_up_requests):
        interpreter, script = PEER_COMMANDS[name]
        self.name = name
        self.interpreter = PEER_DIRECTORY / interpreter
        self.script = BENCHMARK_DIRECTORY / "peers" / script
        self.warm_up_requests = warm_up_requests
        self.version = ""
        self._process = None
        self._warmed_up = set()

    @property
    def is_installed(self):
        return self.interpreter.exists()

    def fit(self, request, timeout):
        """Return the peer's response, or {"timed_out": True} after `timeout` seconds."""
        if self._process is None:
            self._start_process()
        penalty, storage = request["penalty"], "sparse" if request["sparse"] else "dense"
        if (penalty, storage) not in self._warmed_up:
            self._warmed_up.add((penalty, storage))
            warm_up_request = self.warm_up_requests[storage] | {"penalty": penalty}
            response = self._send_request(warm_up_request, WARM_UP_TIMEOUT_SECONDS)
            if self._process is None:
                return {"error": f"the warm-up fit failed: {response}"}
        return self._send_request(request, timeout)

    def close(self):
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None
            self._warmed_up.clear()

    def _start_process(self):
        self._process = subprocess.Popen(
            [self.interpreter, self.script, self.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def _send_request(self, request, timeout):
        print(json.dumps(request | {"timeout": timeout}), file=self._process.stdin, flush=True)
        readable, _, _ = select.select([self._process.stdout], [], [], timeout + IO_TIMEOUT_SECONDS)
        if not readable:
            self.close()
            return {"timed_out": True}
        # Skip anything else that the library prints.
        while not (line := self._process.stdout.readline()).startswith("{"):
            if not line:
                self.close()
                return {"error": "the worker process exited"}
        response = json.loads(line)
        self.version = response["version"]
        return response
