"""Test helpers that read a table as a schema or a cohort."""

import numpy as np

from penlogit.clinical.cohort import read_cohort
from penlogit.clinical.io.reader import read_table
from penlogit.clinical.options import check_options
from penlogit.clinical.schema.inspection import inspect_table


def load_cohort(source, target="ill", **keywords):
    options = check_options(keywords)
    return read_cohort(read_table(source, **options.reading), target, options)[1]


def load_schema(source, target="ill", **keywords):
    """Return each column's schema by name."""
    return {column.name: column for column in inspect_table(source, target, **keywords).columns}


def assert_same_cohort(actual, expected):
    assert actual.variables == expected.variables
    np.testing.assert_array_equal(actual.values, expected.values)
    np.testing.assert_array_equal(actual.y, expected.y)
