"""Describe the software versions and the settings that produce a row of results.

The descriptions of settings are stored in `study.json` and compared as text, so a change to their
format makes every stored study unusable.
"""

import json
import re
import sys
from collections.abc import Mapping
from functools import cache, partial
from hashlib import sha256
from importlib.metadata import version
from inspect import Parameter, signature
from typing import Any, NamedTuple

import numpy as np

from penlogit import __version__
from penlogit.datasets.scenarios import Draw, Scenario

LIBRARIES = ("numba", "numpy", "scikit-learn", "scipy")
# The top-level modules whose code an `Environment` identifies.
_VERSIONED_MODULES = ("builtins", "numba", "numpy", "penlogit", "scipy", "sklearn")


class Environment(NamedTuple):
    """The `release` of penlogit, and the `versions` of Python and of `LIBRARIES` by name."""

    release: str
    versions: dict[str, str]

    @property
    def key(self) -> str:
        """The environment's identifier in `study.json` and in the results' `code` column."""
        return compute_digest(self)


@cache
def get_environment() -> Environment:
    """Return the environment of this process."""
    versions = {"python": f"{sys.version_info.major}.{sys.version_info.minor}"}
    versions |= {library: version(library) for library in LIBRARIES}
    return Environment(__version__, versions)


def compute_digest(value: Any) -> str:
    """Return the first 10 hexadecimal digits of the SHA-256 of `value` encoded as JSON."""
    return sha256(json.dumps(value, default=str, sort_keys=True).encode()).hexdigest()[:10]


def contains_user_code(value: Any) -> bool:
    """Return whether `value` refers to a class or function that no `Environment` identifies.

    Containers, `functools.partial` objects and estimator parameters are searched recursively.
    """
    if isinstance(value, partial):
        return contains_user_code([value.func, value.args, value.keywords])
    if isinstance(value, Mapping):
        return contains_user_code(list(value.values()))
    if isinstance(value, list | tuple):
        return any(map(contains_user_code, value))
    module_name = str(getattr(value, "__module__", "builtins"))
    if module_name.partition(".")[0] not in _VERSIONED_MODULES:
        return True
    is_estimator = hasattr(value, "get_params") and not isinstance(value, type)
    return is_estimator and contains_user_code(value.get_params(deep=False))


def describe_setting(value: Any) -> str:
    """Return a description of `value` that is the same in every process, with arrays as digests."""
    if isinstance(value, Scenario):
        return f"scenario {value.number}"
    if isinstance(value, np.ndarray):
        if value.dtype.kind == "f":
            # Rounding removes differences between platforms, and adding 0.0 turns -0.0 into 0.0.
            value = value.round(6) + 0.0
        return f"array {compute_digest(value.tolist())}"
    if isinstance(value, dict):
        return ", ".join(f"{key}={describe_setting(value[key])}" for key in sorted(value, key=str))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(describe_setting, value))}]"
    if isinstance(value, partial):
        return describe_setting([value.func, value.args, value.keywords])
    if hasattr(value, "__qualname__"):
        return value.__qualname__
    if hasattr(value, "get_params"):
        return f"{type(value).__name__}({describe_setting(_get_non_default_parameters(value))})"
    if hasattr(value, "test_fold"):
        return f"folds {describe_setting(value.test_fold)}"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _get_non_default_parameters(estimator: Any) -> dict[str, Any]:
    """Omit the defaults, so that a parameter added by a later release changes no description."""
    default_descriptions = {
        name: describe_setting(parameter.default)
        for name, parameter in signature(type(estimator)).parameters.items()
        if parameter.default is not Parameter.empty
    }
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if describe_setting(value) != default_descriptions.get(name)
    }


def compute_scenario_digest(draw: Draw) -> str:
    """Identify the scenario of `draw` by its output, which does not depend on its source code."""
    scenario = draw.scenario
    groups = None if scenario.groups is None else np.asarray(scenario.groups)
    arrays = [
        draw.X,
        scenario.compute_log_odds(draw.X),
        scenario.coef,
        scenario.oracle_coef,
        groups,
    ]
    return compute_digest(describe_setting(arrays))
