import pytest

from penlogit.study import replicate, workers


@pytest.fixture
def recorded_fits(monkeypatch):
    """Return a list that receives (replicate, method name) for each fit in this process."""
    fits = []

    def record_fits(scenario, n, replicate_index, methods, outer_folds):
        fits.extend((replicate_index, name) for name in methods)
        return replicate.run_replicate(scenario, n, replicate_index, methods, outer_folds)

    monkeypatch.setattr(workers, "run_replicate", record_fits)
    return fits
