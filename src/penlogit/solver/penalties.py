"""The penalties. Each is one row of `PENALTIES`, which the kernels read as `PenaltyParameters`."""

import math
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from penlogit.errors import InputError
from penlogit.solver.kernels.state import (
    NO_OUTER_PENALTY,
    OUTER_BRIDGE,
    OUTER_MCP,
    Array,
    PenaltyParameters,
)


@dataclass(frozen=True)
class Penalty:
    """A penalty, without its strength alpha.

    Attributes
    ----------
    l1_ratio : float
        The fraction of alpha on the sparsity term; the rest is on a ridge term.
    concavity_threshold : float or None
        The derivative is alpha up to this multiple of alpha, and then falls linearly to zero at
        `gamma * alpha`. With None it stays constant.
    gamma : float
        The multiple of alpha at which the derivative reaches zero, or the bridge's exponent.
    has_l2_groups : bool
        Whether the penalty applies to the L2 norm of each orthonormalized group.
    outer_penalty : int
        NO_OUTER_PENALTY, or a penalty on the sum over each group: OUTER_MCP or OUTER_BRIDGE.
    """

    l1_ratio: float = 1.0
    concavity_threshold: float | None = None
    gamma: float = math.nan
    has_l2_groups: bool = False
    outer_penalty: int = NO_OUTER_PENALTY

    @property
    def is_grouped(self) -> bool:
        return self.has_l2_groups or self.outer_penalty != NO_OUTER_PENALTY

    @property
    def is_bounded(self) -> bool:
        """Whether the derivative reaches zero, so that separated data have no finite solution."""
        return self.concavity_threshold is not None

    @property
    def is_convex(self) -> bool:
        """Whether the LLA weights are constant, so that the solver never recomputes them."""
        return not self.is_bounded and self.outer_penalty == NO_OUTER_PENALTY

    def build_parameters(self, uniform_curvature: float) -> PenaltyParameters:
        """Return the kernels' form. A group penalty is scaled by the loss's `uniform_curvature`."""
        threshold = self.concavity_threshold
        return PenaltyParameters(
            l1_ratio=self.l1_ratio,
            concavity_threshold=threshold or 0.0,
            concavity=0.0 if threshold is None else 1 / (self.gamma - threshold),
            fixed_curvature=uniform_curvature if self.is_grouped else 0.0,
            outer_penalty=self.outer_penalty,
            bridge_exponent=self.gamma if self.outer_penalty == OUTER_BRIDGE else 1.0,
            is_convex=self.is_convex,
        )


PENALTIES = {
    "ridge": Penalty(l1_ratio=0.0),
    "lasso": Penalty(),
    "elastic_net": Penalty(l1_ratio=0.5),
    "scad": Penalty(concavity_threshold=1.0, gamma=3.7),
    "mcp": Penalty(concavity_threshold=0.0, gamma=3.0),
    "group_lasso": Penalty(has_l2_groups=True),
    "group_scad": Penalty(concavity_threshold=1.0, gamma=3.7, has_l2_groups=True),
    "group_mcp": Penalty(concavity_threshold=0.0, gamma=3.0, has_l2_groups=True),
    "composite_mcp": Penalty(concavity_threshold=0.0, gamma=3.0, outer_penalty=OUTER_MCP),
    "group_bridge": Penalty(gamma=0.5, outer_penalty=OUTER_BRIDGE),
}


def make_penalty(name: str, l1_ratio: float = 0.5, gamma: float | None = None) -> Penalty:
    """Return the penalty `name`, with `l1_ratio` (elastic net) or `gamma` (concave penalties)."""
    if not isinstance(name, str) or name not in PENALTIES:
        raise InputError(f"penalty must be one of {', '.join(PENALTIES)}; got {name!r}.")
    penalty = PENALTIES[name]
    if not isinstance(l1_ratio, Real) or not 0 <= l1_ratio <= 1:
        raise InputError(f"l1_ratio must be a number from 0 to 1; got {l1_ratio!r}.")
    if name == "elastic_net":
        return replace(penalty, l1_ratio=float(l1_ratio))
    if gamma is None or penalty.is_convex:
        return penalty
    threshold = penalty.concavity_threshold
    low, high = (0.0, 1.0) if threshold is None else (threshold + 1, math.inf)
    if not isinstance(gamma, Real) or not low < gamma < high:
        limits = f"above {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise InputError(f"gamma must be {limits} for {name}; got {gamma!r}.")
    return replace(penalty, gamma=float(gamma))


def compute_penalty_derivative(
    name: str, t: ArrayLike, alpha: float, l1_ratio: float = 0.5, gamma: float | None = None
) -> Array:
    """Return the derivative at |t| for a coefficient alone in its group, at curvature 1."""
    return _evaluate_penalty(make_penalty(name, l1_ratio, gamma), np.abs(t), alpha)[1]


def compute_penalty_value(
    name: str, t: ArrayLike, alpha: float, l1_ratio: float = 0.5, gamma: float | None = None
) -> Array:
    """Return the penalty at |t| for a coefficient alone in its group, at curvature 1."""
    return _evaluate_penalty(make_penalty(name, l1_ratio, gamma), np.abs(t), alpha)[0]


def _evaluate_penalty(penalty: Penalty, t: Array, alpha: float) -> tuple[Array, Array]:
    """Return the value and the derivative at `t`, which is non-negative."""
    parameters = penalty.build_parameters(1.0)
    concavity, exponent = parameters.concavity, parameters.bridge_exponent
    if penalty.outer_penalty == OUTER_BRIDGE:
        with np.errstate(divide="ignore"):
            return alpha * t**exponent, alpha * exponent * t ** (exponent - 1)
    if concavity == 0:
        l1_alpha, l2_alpha = alpha * penalty.l1_ratio, alpha * (1 - penalty.l1_ratio)
        return l1_alpha * t + l2_alpha * t**2 / 2, l1_alpha + l2_alpha * t
    if penalty.outer_penalty == OUTER_MCP:
        level = math.sqrt(alpha)  # Of both MCPs, so that the derivative at 0 is alpha.
        inner_derivative = np.maximum(level - concavity * t, 0)
        value = (level**4 - inner_derivative**4) / (4 * concavity * level)
        return value, inner_derivative**3 / level
    threshold = parameters.concavity_threshold * alpha
    derivative = np.clip(alpha - concavity * (t - threshold), 0, alpha)
    linear_part = alpha * np.minimum(t, threshold)
    return linear_part + (alpha**2 - derivative**2) / (2 * concavity), derivative
