"""The fitted attributes, summary table and path plot of `PenalizedLogit` and `PenalizedLogitCV`."""

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
lazy import pandas as pd
lazy from matplotlib.axes import Axes

from penlogit.errors import InputError
from penlogit.models.base import LinearClassifier
from penlogit.models.inputs import FitInputs
from penlogit.models.validation import get_feature_names
from penlogit.solver import Array, Path
lazy from penlogit.plots.paths import plot_path


class BasePenalizedLogit(LinearClassifier):
    """A `LinearClassifier` whose coefficients are one solution on a regularization path."""

    path_: Path
    alpha_: float
    stop_reason_: str

    def summary(self) -> pd.DataFrame:
        """Tabulate the intercept and the coefficients of the selected features.

        A penalized fit has no standard errors or p-values, because those that ignore the
        selection overstate the evidence.

        Returns
        -------
        table : DataFrame
            One row for each term and each class other than `classes_[0]`. The columns are `term`,
            `group`, `class`, `reference_class` (always `classes_[0]`), `coefficient` and, under
            the logit link, `odds_ratio`. With more than two classes, `coefficient` is the class's
            row of `coef_` minus the reference class's row.
        """
        check_is_fitted(self)
        selected = np.flatnonzero(self.coef_.any(axis=0))
        terms = ["intercept", *get_feature_names(self)[selected].tolist()]
        groups = [None, *self.feature_groups_[selected].tolist()]
        compared_classes = self.classes_[1:]
        coefficients = np.column_stack([self.intercept_, self.coef_[:, selected]])
        if len(self.classes_) > 2:
            coefficients = coefficients[1:] - coefficients[0]
        table = pd.DataFrame(
            {
                "term": terms * len(compared_classes),
                "group": pd.Series(groups * len(compared_classes), dtype=object),
                "class": np.repeat(compared_classes, len(terms)),
                "reference_class": np.repeat(self.classes_[:1], coefficients.size),
                "coefficient": coefficients.ravel(),
            }
        )
        if self.link == "logit":
            with np.errstate(over="ignore"):
                table["odds_ratio"] = np.exp(coefficients.ravel())
        return table

    def plot_path(self, ax: Axes | None = None) -> Axes:
        """Plot the standardized coefficients against alpha, and mark `alpha_`.

        With more than two classes, each line is the L2 norm of a feature's coefficients.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. None creates a figure.

        Returns
        -------
        ax : matplotlib.axes.Axes
            The axes with the plot.
        """
        check_is_fitted(self)
        if not hasattr(self, "path_"):
            raise InputError(
                "plot_path needs a penalty: maximum likelihood has no path; got penalty=None."
            )
        coefs = self.path_.compute_standardized_coefs()
        return plot_path(self.path_.alphas, coefs, get_feature_names(self), self.alpha_, ax=ax)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = self.link != "probit"
        return tags

    def _set_fitted_attributes(
        self, inputs: FitInputs, coef: Array, intercept: Array, n_iter: int
    ) -> None:
        """Set the attributes that every fit has, with the shapes that scikit-learn uses."""
        self.classes_ = inputs.classes
        self.coef_ = np.atleast_2d(coef)
        self.intercept_ = np.atleast_1d(intercept)
        self.feature_groups_ = inputs.group_labels
        self.selected_features_ = inputs.feature_names[self.coef_.any(axis=0)]
        self.has_offset_ = inputs.problem.offset is not None
        self.n_iter_ = int(n_iter)
