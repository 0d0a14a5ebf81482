"""The stratified splits that `PenalizedLogitCV` and nested cross-validation share."""

import numpy as np
import pytest

from penlogit.evaluation.nested import make_seeded_splits
from penlogit.models.stratification import make_stratified_splits


@pytest.mark.parametrize("group_size", [1, 3])
@pytest.mark.parametrize("fold_count", [2, 7, 300])
def test_splits_partition_the_rows_and_balance_each_class(fold_count, group_size):
    rng = np.random.default_rng(0)
    units = rng.permutation(np.arange(300).repeat(group_size))
    y = np.repeat([0, 1, 2], [200, 95, 5])[units]
    groups = None if group_size == 1 else units
    splits = make_stratified_splits(y, fold_count, rng.permutation(300), groups)

    assert len(splits) == fold_count
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(y)))
    for train, test in splits:
        assert len(train) + len(test) == len(y)
        assert not set(units[train]) & set(units[test])
    class_counts = np.array([np.bincount(y[test], minlength=3) for _, test in splits])
    assert np.ptp(class_counts, axis=0).max() <= group_size
    assert np.ptp(class_counts.sum(axis=1)) <= group_size


def test_permutation_orders_the_rows_within_each_class():
    y, permutation = np.array([1, 0, 1, 0, 0, 1]), np.array([5, 4, 0, 1, 2, 3])
    splits = make_stratified_splits(y, 3, permutation)
    assert [test.tolist() for _, test in splits] == [[4, 5], [0, 1], [2, 3]]


def test_nested_splits_hold_out_each_group_if_there_are_fewer_groups_than_folds():
    groups = np.array(["a", "b", "c"]).repeat(2)
    splits = make_seeded_splits(np.tile([0, 1], 3), 10, 0, groups)
    assert sorted(test.tolist() for _, test in splits) == [[0, 1], [2, 3], [4, 5]]
