"""Penalized logistic regression for diagnostic models."""

# The imports are lazy, so that each command loads only the libraries that it uses.
lazy from penlogit.clinical.analysis import analyze
lazy from penlogit.clinical.model.loading import load_model
lazy from penlogit.models.additive import AdditiveLogitCV
lazy from penlogit.models.linear import PenalizedLogit
lazy from penlogit.models.linear_cv import PenalizedLogitCV
lazy from penlogit.models.path import logit_path

__version__ = "0.6.0"
__all__ = [
    "AdditiveLogitCV",
    "PenalizedLogit",
    "PenalizedLogitCV",
    "analyze",
    "load_model",
    "logit_path",
]
