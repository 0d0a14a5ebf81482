"""The link functions, outside the kernels."""

import math

import numpy as np
from scipy import special

from penlogit.solver.kernels.state import LOGIT, PROBIT, SOFTMAX, Array
from penlogit.solver.problem import Problem

LINK_CODES = {"logit": LOGIT, "probit": PROBIT, "softmax": SOFTMAX}


def compute_probabilities(link: str, eta: Array, axis: int = -1) -> Array:
    """Apply the inverse of `link` to `eta`. For "softmax", `axis` holds the classes."""
    if link == "softmax":
        return special.softmax(eta, axis=axis)
    return special.ndtr(eta) if link == "probit" else special.expit(eta)


def compute_uniform_curvature(link: str, class_count: int) -> float:
    """Return the loss's second derivative in eta where all classes are equally likely."""
    return {"logit": 1 / 4, "probit": 2 / math.pi, "softmax": 1 / class_count}[link]


def encode_outcome(problem: Problem) -> tuple[str, Array, Array]:
    """Return the link, and the class indicators and the offset as (C, n_samples) arrays."""
    class_count = problem.y.max() + 1
    is_binary = class_count <= 2
    classes = np.array([1]) if is_binary else np.arange(class_count)
    offset = np.zeros((len(classes), len(problem.y)))
    if problem.offset is not None:
        offset[:] = problem.offset.T
    indicators = (problem.y == classes[:, None]).astype(np.float32)
    return problem.link if is_binary else "softmax", indicators, offset
