"""`feature_groups="cluster"` agrees with SciPy's Ward clustering."""

import numpy as np
import pytest
from examples import make_dataset
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage

from penlogit import PenalizedLogit
from penlogit.models.clustering import cluster_columns

pytestmark = pytest.mark.filterwarnings("error")
X, y, _ = make_dataset(100, 600)


@pytest.fixture(scope="module")
def expected_labels():
    correlations = np.corrcoef(X.T)[np.triu_indices(600, 1)]
    distances = np.sqrt(2 * (1 - np.abs(correlations)))
    return fcluster(linkage(distances, "ward"), 60, "maxclust") - 1


def test_feature_groups_match_ward_clustering(expected_labels):
    model = PenalizedLogit("group_lasso", alpha=0.1, feature_groups="cluster").fit(X, y)
    assert np.array_equal(model.feature_groups_, expected_labels)


@pytest.mark.parametrize("container, constant", [(np.asarray, 0.1), (sparse.csr_array, 0.0)])
def test_constant_column_forms_its_own_cluster(container, constant, expected_labels):
    labels = cluster_columns(container(np.c_[X, np.full(100, constant)]))
    assert np.array_equal(labels[:-1], expected_labels)
    assert labels[-1] not in expected_labels
