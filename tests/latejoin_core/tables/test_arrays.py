"""A clean array takes a shorter way than a DataFrame, and must arrive at the same table."""

from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

from latejoin_core.errors import InputError
from latejoin_core.tables import Table, read_table

FEATURES = ["flow", "time", "value"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("cell", [1.5, np.nan])
def test_an_array_reads_as_its_frame_does(dtype, cell):
    array = np.array([[1.1, 2, 3], [4, 5, cell]], dtype)
    frame = pd.DataFrame(array, columns=FEATURES)
    ours, theirs = (read_table(each, features=FEATURES) for each in (array, frame))
    pd.testing.assert_frame_equal(ours.frame(), theirs.frame())
    for name in {field.name for field in fields(Table)} - {"identifiers"}:
        np.testing.assert_equal(getattr(ours, name), getattr(theirs, name))
    assert not np.shares_memory(ours.values, array)


@pytest.mark.parametrize("cell", [np.inf, -np.inf, 1e300])
def test_an_array_is_checked_too(cell):
    with pytest.raises(InputError, match="row 1, column 'value'"):
        read_table(np.array([[1, 2, cell]]), features=FEATURES)
