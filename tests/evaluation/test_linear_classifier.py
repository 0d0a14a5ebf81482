"""The prediction methods of `LinearClassifier`, for a subclass with a minimal `fit`."""

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from penlogit.errors import InputError
from penlogit.models.base import LinearClassifier

X = np.random.default_rng(0).standard_normal((60, 4))


class CopiedCoefficients(LinearClassifier):
    def fit(self, X, y):
        reference = LogisticRegression().fit(X, y)
        self.classes_ = reference.classes_
        self.coef_ = reference.coef_
        self.intercept_ = reference.intercept_
        return self


@pytest.mark.parametrize("labels", [["a", "b"], ["a", "b", "c"]])
def test_predictions_match_scikit_learn(labels):
    y = np.array(labels)[X[:, : len(labels)].argmax(axis=1)]
    model, reference = CopiedCoefficients().fit(X, y), LogisticRegression().fit(X, y)
    for method in ("decision_function", "predict_proba", "predict_log_proba"):
        np.testing.assert_allclose(getattr(model, method)(X), getattr(reference, method)(X))
    np.testing.assert_array_equal(model.predict(X), reference.predict(X))
    assert model.score(X, y) == reference.score(X, y)


def test_predict_requires_fit_and_finite_input():
    with pytest.raises(NotFittedError):
        CopiedCoefficients().predict(X)
    with pytest.raises(InputError, match="NaN.*column 2"):
        CopiedCoefficients().fit(X, X[:, 0] > 0).predict([[0, 0, np.nan, 0]])
