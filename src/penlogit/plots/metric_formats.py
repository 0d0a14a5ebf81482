"""The label and number format of each metric, for all figures, tables and report text.

This module imports only the standard library, so any package can use it.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class MetricFormat:
    """How a metric is displayed.

    Attributes
    ----------
    label : str
        The metric's name in a table header or on an axis.
    decimals : int
        Number of decimals of the scaled value.
    scale : int
        Factor from the stored value to the displayed one; 100 marks a percentage.
    abbreviation : str or None
        Replaces `label` in `short_label`.
    """

    label: str
    decimals: int
    scale: int = 1
    abbreviation: str | None = None

    @property
    def is_percentage(self) -> bool:
        """Whether the metric is a proportion that is displayed in per cent."""
        return self.scale == 100

    @property
    def short_label(self) -> str:
        """The label for a table with many columns."""
        return self.abbreviation or self.label

    @property
    def label_with_unit(self) -> str:
        """The label for a column whose cells have no percent sign, such as "Accuracy (%)"."""
        return f"{self.label} (%)" if self.is_percentage else self.label

    def format_number(self, value: float, signed: bool = False) -> str:
        """Return the scaled `value` without a unit. If `signed`, a positive one has a plus."""
        sign = "+" if signed else ""
        return f"{self.scale * value:{sign}z,.{self.decimals}f}"

    def format_value(self, value: float) -> str:
        """Return the scaled `value`, with a percent sign if it is a percentage."""
        return self.format_number(value) + ("%" if self.is_percentage else "")


METRIC_FORMATS = {
    # The metrics of `evaluation`.
    "auc": MetricFormat("AUC", 3),
    "accuracy": MetricFormat("Accuracy", 1, scale=100),
    "sensitivity": MetricFormat("Sensitivity", 1, scale=100),
    "specificity": MetricFormat("Specificity", 1, scale=100),
    "ppv": MetricFormat("Positive predictive value", 1, scale=100),
    "npv": MetricFormat("Negative predictive value", 1, scale=100),
    "brier": MetricFormat("Brier score", 3, abbreviation="Brier"),
    "deviance": MetricFormat("Deviance", 3),
    "calibration_intercept": MetricFormat("Calibration intercept", 2),
    "calibration_slope": MetricFormat("Calibration slope", 2),
    "size": MetricFormat("Variables", 1),
    # The information criteria that `scoring` accepts.
    "aic": MetricFormat("AIC", 1),
    "bic": MetricFormat("BIC", 1),
    "ebic": MetricFormat("Extended BIC", 1),
    # The other columns of the Monte-Carlo study's results.
    "train_accuracy_0": MetricFormat("Training, 0", 1, scale=100),
    "train_accuracy_1": MetricFormat("Training, 1", 1, scale=100),
    "train_accuracy": MetricFormat("Training, all", 1, scale=100),
    "test_accuracy_0": MetricFormat("Test, 0", 1, scale=100),
    "test_accuracy_1": MetricFormat("Test, 1", 1, scale=100),
    "test_accuracy": MetricFormat("Test, all", 1, scale=100),
    "n_variables": MetricFormat("Variables", 1),
    "n_groups": MetricFormat("Groups", 1),
    "true_positives": MetricFormat("True", 1),
    "false_positives": MetricFormat("False", 1),
    "estimation_error": MetricFormat("Error", 2),
    "seconds": MetricFormat("Time, ms", 0, scale=1000),
}
