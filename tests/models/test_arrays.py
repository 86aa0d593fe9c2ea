import numpy as np
import pytest

from upriver.models.arrays import as_floats
from upriver.models.errors import InputError


@pytest.mark.parametrize("seed", range(20))
def test_nested_lists_are_read_as_numpy_reads_them(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=random.integers(0, 4, size=random.integers(1, 5)))
    lists = np.where(values > 1, None, values).tolist()
    np.testing.assert_array_equal(as_floats(lists), np.array(lists, np.float32), strict=True)


def test_a_masked_row_deep_in_lists_keeps_its_gaps():
    rows = [[np.ma.masked_equal([1, -9], -9), [3, 4]], [[5, 6], (7, 8)]]
    np.testing.assert_array_equal(as_floats(rows), [[[1, np.nan], [3, 4]], [[5, 6], [7, 8]]])


@pytest.mark.parametrize("rows", [[[1], [2, 3, 4]], [[[1], [2, 3, 4]], [[5, 6], [7, 8]]], [[1], 2]])
def test_uneven_lists_are_refused_even_if_their_count_would_fit(rows):
    with pytest.raises(InputError, match="one length"):
        as_floats(rows)


def test_rows_are_read_whatever_holds_them():
    rows = [[1, 2], [None, 4], np.array([5, 6]), (1e39, 8)]
    np.testing.assert_array_equal(as_floats(rows), [[1, 2], [np.nan, 4], [5, 6], [np.inf, 8]])
