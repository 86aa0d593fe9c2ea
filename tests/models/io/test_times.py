from datetime import datetime

import pytest

from upriver.models.errors import InputError
from upriver.models.io.options import TableOptions
from upriver.models.io.tables import read_table

MOMENTS = [datetime(2024, 1, 31, 9), datetime(2023, 12, 1, 15), datetime(2024, 2, 3, 1)]


def order(cells, title="when", **options):
    return read_table(
        {title: cells, "a": [0] * len(cells)}, ["a"], TableOptions(**options)
    ).time_order


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y"),
        *("%d-%b-%y", "%Y-%m", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f+01:00"),
        *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%G-W%V"),
    ],
)
def test_dates_are_recognised_in_any_spelling(spelling):
    assert order([moment.strftime(spelling) for moment in MOMENTS]).tolist() == [1, 0, 2]


def test_numbers_are_times_only_under_such_a_title():
    assert order([30, 4, 100], "Timestamp").tolist() == [1, 0, 2]
    assert order([30, 4, 100], "tick", time_column="tick").tolist() == [1, 0, 2]
    assert order([30, 4, 100], "response_time") is None
    assert order([11, 12, 1, 11], "month") is None


def test_day_or_month_first_is_asked_only_where_it_matters():
    assert order(["01/03/2024", "01/02/2024"]).tolist() == [1, 0]
    unclear = ["01/02/2024", "02/01/2024"]
    with pytest.raises(InputError, match="'01/02/2024' may have the day or the month first"):
        order(unclear)
    assert order(unclear, date_format="%d/%m/%Y").tolist() == [1, 0]
    assert order(unclear, date_format="%m/%d/%Y").tolist() == [0, 1]


def test_a_damaged_date_is_named():
    with pytest.raises(InputError, match="row 2, column 'date': '2024-02-30' is not a date"):
        order(["2024-01-31", "2024-02-30", "2024-03-01"], "date")
