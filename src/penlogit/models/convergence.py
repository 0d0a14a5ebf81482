"""The warning for fits that do not converge."""

import warnings

from sklearn.exceptions import ConvergenceWarning


def warn_unconverged(
    subject: str, *, max_iter: int, tol: float, alpha: float, kkt_violation: float
) -> None:
    """Issue a `ConvergenceWarning`, attributed to the caller of the function that calls this one.

    `subject` names the unconverged fits and starts the message. `alpha` and `kkt_violation`
    describe one of them; `kkt_violation` is relative to alpha, and so comparable with `tol`.
    """
    warnings.warn(
        f"{subject} did not converge to tol={tol:g} within max_iter={max_iter} iterations: at "
        f"alpha={alpha:.4g} the relative KKT violation is {kkt_violation:.3g}. "
        "Increase max_iter or tol.",
        ConvergenceWarning,
        stacklevel=3,
    )
