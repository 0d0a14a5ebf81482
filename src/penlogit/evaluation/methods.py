"""The five methods that the paper compares."""

from typing import Any

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

lazy from penlogit.models.linear_cv import PenalizedLogitCV

PENALIZED_METHODS = ("SCAD-L", "NET-L", "gMCP-L", "GB-L")
PAPER_METHODS = ("Fisher", *PENALIZED_METHODS)


def make_paper_methods(feature_groups: Any, seed: int = 0, **options: Any) -> dict[str, Any]:
    """Create the paper's estimators.

    Parameters
    ----------
    feature_groups : array-like of shape (n_features,), mapping or "cluster"
        The groups of "gMCP-L" and "GB-L".
    seed : int, default=0
        The `random_state` of the four penalized methods.
    **options : dict
        Further parameters of `PenalizedLogitCV` for those four, which override the paper's.

    Returns
    -------
    estimators : dict
        Maps each name in `PAPER_METHODS` to an unfitted estimator.
    """

    def make_estimator(penalty: str, **defaults: Any) -> PenalizedLogitCV:
        return PenalizedLogitCV(penalty=penalty, random_state=seed, **(defaults | options))

    return {
        # The SVD solver uses a pseudoinverse, which n < p and collinear columns require.
        "Fisher": LinearDiscriminantAnalysis(solver="svd"),
        "SCAD-L": make_estimator("scad"),
        "NET-L": make_estimator("elastic_net", l1_ratio=0.5),
        "gMCP-L": make_estimator("group_mcp", feature_groups=feature_groups),
        "GB-L": make_estimator("group_bridge", feature_groups=feature_groups),
    }
