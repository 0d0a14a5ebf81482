"""Level-1 BLAS operations as plain loops, because NumPy's forms would allocate."""

from penlogit.solver.kernels.jit import jit_inline, jit_reduction
from penlogit.solver.kernels.state import Array


@jit_inline
def fill(out: Array, value: float) -> None:
    for i in range(len(out)):
        out[i] = value


@jit_inline
def fill_at(out: Array, indices: Array, value: float) -> None:
    for i in indices:
        out[i] = value


@jit_inline
def copy(source: Array, out: Array) -> None:
    """Copy `source` to the start of `out`."""
    for i in range(len(source)):
        out[i] = source[i]


@jit_inline
def add_scaled(source: Array, factor: float, out: Array) -> None:
    """Add `factor * source` to the start of `out`."""
    for i in range(len(source)):
        out[i] += factor * source[i]


@jit_reduction
def dot(first: Array, second: Array) -> float:
    """Return the inner product of `first` with the start of `second`."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@jit_reduction
def compute_weighted_moments(weight: Array, values: Array) -> tuple[float, float]:
    """Return the weighted sums of `values` and of their squares, over `len(weight)` entries."""
    first_moment = second_moment = 0.0
    for i in range(len(weight)):
        first_moment += weight[i] * values[i]
        second_moment += weight[i] * values[i] * values[i]
    return first_moment, second_moment
