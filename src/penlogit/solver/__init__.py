"""The path solver: validated arrays in, coefficients out.

The names below are its whole interface. docs/architecture.md follows one fit through it.
"""

lazy from penlogit.solver.grid import DEFAULT_ALPHA_COUNT
lazy from penlogit.solver.kernels.state import (
    MIN_HELD_OUT_PROBABILITY,
    SATURATED,
    UNCONVERGED,
    Array,
    PathResults,
)
lazy from penlogit.solver.links import compute_probabilities
lazy from penlogit.solver.path import Path
lazy from penlogit.solver.path_solver import DEFAULT_MAX_ITER, DEFAULT_TOL, PathSolver, warm_up
lazy from penlogit.solver.penalties import (
    PENALTIES,
    Penalty,
    compute_penalty_derivative,
    compute_penalty_value,
    make_penalty,
)
lazy from penlogit.solver.problem import Problem, Split

__all__ = [
    "DEFAULT_ALPHA_COUNT",
    "DEFAULT_MAX_ITER",
    "DEFAULT_TOL",
    "MIN_HELD_OUT_PROBABILITY",
    "PENALTIES",
    "SATURATED",
    "UNCONVERGED",
    "Array",
    "Path",
    "PathResults",
    "PathSolver",
    "Penalty",
    "Problem",
    "Split",
    "compute_penalty_derivative",
    "compute_penalty_value",
    "compute_probabilities",
    "make_penalty",
    "warm_up",
]
