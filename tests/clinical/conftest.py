import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture(scope="session")
def patients():
    """Return a function that samples a table whose outcome depends on all columns but noise."""

    def sample_table(row_count=160, seed=0):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(
            {
                "age": rng.integers(25, 85, row_count),
                "crp": rng.gamma(2, 2, row_count).round(2),
                "smoking": rng.choice(["never", "former", "current"], row_count),
                "noise": rng.normal(size=row_count).round(2),
            }
        )
        score = 0.06 * (table.age - 60) + 0.3 * (table.crp - 4) + 2 * (table.smoking == "current")
        table["ill"] = 1 * (rng.random(row_count) < expit(score - 0.5))
        return table

    return sample_table


@pytest.fixture(scope="session")
def fast_options():
    """Return the options of `analyze` that minimize its run time."""
    return {"methods": "Lasso", "folds": 3, "repeats": 1, "bootstraps": 2, "jobs": 1}
