"""Group the rows that are copies or near copies of each other, in O(n log n) time.

The distance between two rows is the mean squared difference of their rank scores over the columns
that both have. The threshold comes from a synthetic table with the same marginal distributions,
correlations and missing cells but no copies: it is the largest distance within which the synthetic
table has far fewer rows with a neighbour than the real one. Large tables are searched with random
projection trees.
"""

from collections.abc import Iterator, Sequence

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from penlogit.clinical.schema.roles import ColumnSchema
from penlogit.clinical.schema.similarity import compute_rank_scores, sample_columns

# The share of close rows that chance may explain: to detect copies, and then to collect them all.
_DETECTION_CHANCE_SHARE, _GROUPING_CHANCE_SHARE = 0.05, 0.1
_SAFETY_FACTOR = 1.3  # Real patients cluster more than a copula's do.
_MAX_DISTANCE = 0.4  # Independent rows are 2 apart on average.
_ROUNDING_ERROR = 1e-5  # Of a float32 distance.
_MAX_GROUP_SHARE = 0.1  # A larger group is a cluster of similar patients, not one patient.
_SYNTHETIC_ROW_COUNT = 3000
_MAX_SAMPLED_PAIRS = 20_000_000
_BLOCK_PAIRS = 1_000_000
_MAX_EXHAUSTIVE_ROWS, _LEAF_SIZE, _MAX_TREE_COUNT = 3000, 256, 40
_MIN_MERGED_SHARE = 0.001  # The search ends after a tree that merges fewer groups than this.


def group_near_copies(
    schemas: Sequence[ColumnSchema], rows: np.ndarray, are_patients: bool = False
) -> np.ndarray:
    """Return a group number for each of `rows`, shared by copies in the columns of `schemas`.

    If the rows `are_patients` with different keys, copies that chance explains are not grouped.
    """
    row_count = len(rows)
    groups = np.arange(row_count)
    scores = compute_rank_scores(sample_columns(schemas), rows)
    scores = np.ascontiguousarray(scores[:, ~np.isnan(scores).all(axis=0)])
    if not scores.size:
        return groups
    rng = np.random.default_rng(0)
    table, synthetic = _RowSpace(scores), _RowSpace(_simulate_table(scores, rng))
    size_ratio = row_count / synthetic.row_count
    chance_distances = synthetic.compute_nearest_distances(np.arange(synthetic.row_count))

    # Exact copies are grouped, unless a few discrete columns make most rows copies by chance.
    copies = _group_exact_copies(scores)
    copy_share = np.mean(np.bincount(copies)[copies] > 1)
    chance_share = size_ratio * np.mean(chance_distances <= _ROUNDING_ERROR)
    has_many_patterns = 3 * copies.max() >= row_count and not are_patients
    if has_many_patterns or copy_share >= 1.5 * chance_share:
        groups = _dissolve_large_groups(copies, groups)

    queries = rng.permutation(row_count)[: max(100, _MAX_SAMPLED_PAIRS // row_count)]
    distances = table.compute_nearest_distances(queries)
    if (
        threshold := _choose_threshold(distances, chance_distances, size_ratio, scores.shape[1])
    ) is None:
        return groups
    merged = groups
    for tree_index, leaves in enumerate(_generate_partitions(scores, rng)):
        previous_count = merged.max()
        pairs = np.hstack([table.find_close_pairs(leaf, threshold) for leaf in leaves])
        merged = merge_groups(merged, pairs[0], pairs[1])
        if tree_index > 1 and previous_count - merged.max() <= _MIN_MERGED_SHARE * previous_count:
            break
    return _dissolve_large_groups(merged, groups)


def merge_groups(groups: np.ndarray, first_rows: np.ndarray, second_rows: np.ndarray) -> np.ndarray:
    """Return consecutive group numbers, with the groups of each pair of rows merged."""
    edges = groups[first_rows], groups[second_rows]
    graph = coo_array((np.ones(len(first_rows), bool), edges), shape=(groups.max() + 1,) * 2)
    return connected_components(graph, directed=False)[1][groups].astype(np.intp)


class _RowSpace:
    """Distances between the rows of `scores`, as matrix products that skip missing cells."""

    def __init__(self, scores: np.ndarray) -> None:
        self.row_count = len(scores)
        self._is_present = (~np.isnan(scores)).astype(np.float32)
        self._has_missing = not self._is_present.all()
        self._values = np.nan_to_num(scores)
        self._squares = self._values**2
        self._norms = self._squares.sum(axis=1)
        # Rows that have few columns in common would be close by chance.
        self._min_shared = max(1.0, float(np.median(self._is_present.sum(axis=1))) / 2)

    def compute_distances(self, rows: np.ndarray, others: np.ndarray | slice) -> np.ndarray:
        distances = (-2 * self._values[rows]) @ self._values[others].T
        if not self._has_missing:
            distances += self._norms[rows, None]
            distances += self._norms[others]
            distances /= self._values.shape[1]
            return distances
        distances += self._squares[rows] @ self._is_present[others].T
        distances += self._is_present[rows] @ self._squares[others].T
        shared_counts = self._is_present[rows] @ self._is_present[others].T
        distances[shared_counts < self._min_shared] = np.inf
        distances /= shared_counts
        return distances

    def compute_nearest_distances(self, rows: np.ndarray) -> np.ndarray:
        """Return the distance from each of `rows` to the nearest other row."""
        nearest = np.full(len(rows), np.inf, np.float32)
        block_size = max(1, _BLOCK_PAIRS // len(rows))
        for start in range(0, self.row_count, block_size):
            distances = self.compute_distances(rows, slice(start, start + block_size))
            in_block = np.flatnonzero((rows >= start) & (rows < start + block_size))
            distances[in_block, rows[in_block] - start] = np.inf
            np.minimum(nearest, distances.min(axis=1), out=nearest)
        return nearest

    def find_close_pairs(self, rows: np.ndarray, threshold: float) -> np.ndarray:
        """Return the pairs of `rows` within `threshold`, with shape (2, n_pairs)."""
        first, second = np.nonzero(self.compute_distances(rows, rows) <= threshold)
        is_ordered = first < second
        return np.array([rows[first[is_ordered]], rows[second[is_ordered]]])


def _simulate_table(scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Reorder each column of a sample of rows to follow a Gaussian copula fitted to them."""
    sample = scores[rng.permutation(len(scores))[:_SYNTHETIC_ROW_COUNT]]
    _, singular_values, axes = np.linalg.svd(np.nan_to_num(sample), full_matrices=False)
    latent = rng.standard_normal((len(sample), len(axes))) * singular_values @ axes
    # Rows keep their distance from the centre, as patients with no abnormal value are all alike.
    norms = np.linalg.norm(np.nan_to_num(sample), axis=1) / np.linalg.norm(latent, axis=1)
    latent *= norms[:, None]
    for column, latent_column in zip(sample.T, latent.T, strict=True):
        present = np.flatnonzero(~np.isnan(column))
        column[present[np.argsort(latent_column[present])]] = np.sort(column[present])
    return sample


def _choose_threshold(
    distances: np.ndarray, chance_distances: np.ndarray, size_ratio: float, column_count: int
) -> float | None:
    """Return the distance below which rows are near copies, or None if there are none."""
    distances, chance_distances = np.sort(distances), np.sort(chance_distances)

    def list_thresholds(max_chance_share: float, safety_factor: float) -> np.ndarray:
        chance = chance_distances / safety_factor
        candidates = np.concatenate([distances, 0.999 * chance])
        candidates = candidates[candidates <= _MAX_DISTANCE].clip(_ROUNDING_ERROR)
        shares = np.searchsorted(distances, candidates, "right") / len(distances)
        # Counting one more chance neighbour keeps a few close rows from being evidence.
        chance_shares = (np.searchsorted(chance, candidates, "right") + 1) / len(chance)
        return candidates[size_ratio * chance_shares <= max_chance_share * shares]

    if list_thresholds(_DETECTION_CHANCE_SHARE, _SAFETY_FACTOR).size:
        threshold = list_thresholds(_GROUPING_CHANCE_SHARE, 1.0).max()
    else:
        # A single pair is evidence if it is far closer than any pair of the synthetic table. The
        # chance of a fraction f of that distance is about f ** (column_count / 2).
        fraction = min(0.1, (0.001 / size_ratio**2) ** (2 / column_count))
        threshold = min(fraction * chance_distances[0], _MAX_DISTANCE)
    close = distances[distances <= threshold]
    if not close.size or threshold < _ROUNDING_ERROR:
        return None
    return float(min(threshold, 3 * close[-1])) + _ROUNDING_ERROR


def _group_exact_copies(scores: np.ndarray) -> np.ndarray:
    """Group identical rows by a 64-bit hash of their bits."""
    multipliers = np.random.default_rng(0).integers(2**63, size=scores.shape[1], dtype=np.uint64)
    hashes = np.zeros(len(scores), np.uint64)
    for bits, multiplier in zip(scores.view(np.uint32).T, np.ravel(multipliers | 1), strict=True):
        hashes += bits * multiplier
    return np.unique(hashes, return_inverse=True)[1]


def _dissolve_large_groups(groups: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    is_large = np.bincount(groups)[groups] > max(2, _MAX_GROUP_SHARE * len(groups))
    return np.unique(np.where(is_large, len(groups) + fallback, groups), return_inverse=True)[1]


def _generate_partitions(
    scores: np.ndarray, rng: np.random.Generator
) -> Iterator[list[np.ndarray]]:
    """Yield partitions of the rows into leaves: in file order, then by random projection trees."""
    rows = np.arange(len(scores))
    if len(rows) <= _MAX_EXHAUSTIVE_ROWS:
        yield [rows]
        return
    depth = int(np.ceil(np.log2(len(rows) / _LEAF_SIZE)))
    yield np.array_split(rows, 2**depth)
    values = np.nan_to_num(scores)
    for _ in range(_MAX_TREE_COUNT):
        leaves = [rows]
        for projection in rng.standard_normal((depth, values.shape[1]), np.float32) @ values.T:
            ordered = (leaf[np.argpartition(projection[leaf], len(leaf) // 2)] for leaf in leaves)
            leaves = [half for leaf in ordered for half in np.split(leaf, [len(leaf) // 2])]
        yield leaves
