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
        *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%G-W%V", "%Y-%b", "%Y-%m-%d/%Y-%m-%d"),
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


def moments(**columns):
    rows = len(next(iter(columns.values())))
    return read_table(columns | {"a": [0] * rows}, ["a"]).readings().times.tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        *("%b %d, %Y @ %H:%M:%S.000", "%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%dT%H:%M+00:00"),
        *("%A, %B %dth %Y, %I:%M %p", "%Y-%m-%d %H:%M:%S +0000", "%Y%m%d%H", "%Y%m%d%H%M%S"),
        *("%a %b %d %Y %H:%M:%S GMT+0000 (UTC)", "%d/%b/%Y:%H:%M:%S +0000"),
    ],
)
def test_each_spelling_gives_the_very_moment(spelling):
    assert moments(timestamp=[moment.strftime(spelling) for moment in MOMENTS]) == MOMENTS


@pytest.mark.parametrize("per_second", [1, 1.0, 10**3, 10**6, 10**9])
def test_unix_times_in_any_unit(per_second):
    seconds = [int((moment - datetime(1970, 1, 1)).total_seconds()) for moment in MOMENTS]
    assert moments(time=[second * per_second for second in seconds]) == MOMENTS


def test_a_spreadsheets_days_are_dates_only_under_such_a_title():
    assert moments(date=[45322.375, 45261.625, 45325.0416666667]) == MOMENTS
    assert moments(time=[45322, 45261]) == [45322, 45261]


@pytest.mark.parametrize(
    "parts",
    [
        {"date": "%d/%m/%Y", "time": "%H:%M"},
        {"time": "%I:%M:%S %p", "date": "%Y%m%d"},
        {"date": "%Y-%m-%d", "time": "%H%M"},
        {"date": "%Y-%m-%d", "hour": "%H"},
        {"year": "%Y", "month": "%b", "day": "%d", "hour": "%H", "minute": "%M"},
        {"YYYY": "%Y", "MM": "%m", "DD": "%d", "hh": "%H", "mm": "%M"},
        {"YEAR": "%Y", "MO": "%m", "DY": "%d", "HR": "%H"},
        {"date": "%d/%m/%Y", "time": "%H.%M.%S"},
        {"YEAR": "%Y", "DOY": "%-j", "HR": "%H"},
        {"year": "%Y", "day_of_year": "%j", "time": "%H:%M"},
    ],
)
def test_a_moment_may_be_spread_over_columns(parts):
    columns = {title: [m.strftime(part) for m in MOMENTS] for title, part in parts.items()}
    assert moments(**columns) == MOMENTS


def test_a_date_and_a_clock_under_other_titles(notices):
    table = read_table(b"Datum;Uhrzeit;a\n13.05.2024;11:00;2\n13.05.2024;09:00;1\n", ["a"])
    assert table.time_order.tolist() == [1, 0]
    assert not notices.text


@pytest.mark.parametrize("spelling", ["%Y年%m月%d日", "%a %b %d %H:%M:%S UTC %Y", "%Y%m%dT%H%M%SZ"])
def test_a_first_column_of_unread_dates_is_refused(spelling):
    cells = [moment.strftime(spelling) for moment in MOMENTS]
    with pytest.raises(InputError, match="is not a date"):
        order(cells)
    assert order(cells, time_column="when", date_format=spelling).tolist() == [1, 0, 2]


def test_quarters_and_months():
    assert order(["Q1 2024", "Q4 2023"]).tolist() == [1, 0]
    with pytest.raises(InputError, match="'Jan-24' is not a date"):
        order(["Jan-24", "Dec-23"], "Month")
    assert order(["Jan-24", "Dec-23"], "Month", date_format="%b-%y").tolist() == [1, 0]


def test_the_short_titles_of_a_date_are_no_measurements():
    table = read_table(b"YYYY,MM,DD,site,Mo\n2024,5,14,a,2\n2024,5,13,a,1\n", ["a"])
    assert table.measurements == ("Mo",)
    assert table.snapshots().tolist() == [[1], [2]]


def test_seconds_beside_a_time_are_a_measurement():
    table = read_table(b"time,node,seconds,T\n2,a,5,7\n1,a,6,8\n", ["a"])
    assert (table.measurements, table.values.ravel().tolist()) == (("seconds", "T"), [6, 8, 5, 7])


def test_years_and_weeks():
    assert moments(year=[2015, 2014, 2014], week=[1, 53, 52]) == [3, 2, 1]
    assert moments(year=[2024, 2023], week=[1, 52]) == [
        datetime(2024, 1, 1),
        datetime(2023, 12, 25),
    ]


@pytest.mark.parametrize("title", ["date", "Time", "Zeit"])
def test_dates_that_cannot_be_read_are_refused_and_not_ignored(title):
    cells = ["2024|02|03 10:00", "2024|01|31 10:00"]
    with pytest.raises(InputError, match=r"row 1, .* is not a date .* `date_format="):
        order(cells, title)
    assert order(cells, title, date_format="%Y|%m|%d %H:%M").tolist() == [1, 0]
    with pytest.raises(InputError, match="is not a date"):
        order(cells, title, date_format="%d/%m/%Y")


@pytest.mark.parametrize("cells", [["before", "after"], ["9:00", "10:00", "9:00"]])
def test_what_is_no_date_leaves_the_rows_in_their_order(cells):
    assert order(cells, "time") is None


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["10 days", "2 days"], [864_000, 172_800]),
        (["1 day, 0:00:00", "0:00:01.5"], [86_400, 1.5]),
        (["11:00 PM", "12:00 AM", "1:30 AM"], [82_800, 86_400, 91_800]),
        (["00:30", "23:00"], [1_800, 82_800]),
        (["01:00", "00:00", "23:00"], [90_000, 86_400, 82_800]),
    ],
)
def test_times_without_dates_are_seconds(cells, seconds):
    assert moments(time=cells) == seconds


@pytest.mark.parametrize("cells", [["30min", "1h"], ["3 hours ago", "2 hours ago"]])
def test_counts_that_cannot_be_compared_are_refused(cells):
    with pytest.raises(InputError, match="its own date or number"):
        order(cells, "time")


@pytest.mark.parametrize(
    ("title", "cells"),
    [
        ("week", [52, 1, 2]),
        ("week", [1, 51, 52]),
        ("week", [1, 52, 2]),
        ("month", [10, 11, 12, *range(1, 10)]),
        ("date", ["Nov", "Dec", "Jan"]),
    ],
)
def test_counts_that_may_wrap_round_the_year_are_refused(title, cells):
    with pytest.raises(InputError, match="may begin a new year"):
        order(cells, title)
    assert len(order(cells, title, time_column=title)) == len(cells)


def test_clocks_that_may_be_of_several_days_are_refused():
    cells = ["10:15", "09:30", "11:05"]
    with pytest.raises(InputError, match=r"row 2, .* same day or the next"):
        order(cells, "time")
    assert order(cells, "time", time_column="time").tolist() == [1, 0, 2]
    assert read_table({"run": [1, 2, 2], "time": cells, "a": [0] * 3}, ["a"]).time_order is None


@pytest.mark.parametrize(
    ("title", "late", "early"),
    [
        *((title, "10", "9") for title in ("timestep", "time_step", "Seconds", "frame", "tick")),
        ("time", "10:00", "9:00"),
        ("time", "10 days", "9 days"),
        ("time", "Day 10", "Day 9"),
        ("timepoint", "12h", "2h"),
        ("Month", "Apr", "February"),
        ("", "Apr", "Mar"),
        ("YR,MO,DA", "2024,1,2", "2023,12,30"),
        ("created_at", "1715558401", "1715558400"),
        ("", "1715558401000", "1715558400000"),
        ("MESS_DATUM", "2024051400", "2024051323"),
        ("year,quarter", "2024,1", "2023,4"),
        ("Year,Qtr", "2024,Q1", "2023,Q4"),
    ],
)
def test_rows_are_put_in_order_in_either_layout(title, late, early):
    wide = f"{title},a,b\n{late},3,4\n{early},1,2\n"
    long = f"{title},node,flow\n{late},a,3\n{late},b,4\n{early},a,1\n{early},b,2\n"
    for text in wide, long:
        table = read_table(text.encode(), ["a", "b"])
        assert table.snapshots()[table.time_order].tolist() == [[1, 2], [3, 4]]


def test_numbers_like_unix_times_need_a_title_that_allows_it():
    assert order([1_715_558_401, 1_715_558_400], "response_time") is None
    assert order([1_715_558_401, 1_715_558_400, 1_715_558_400], "injected_at") is None
    assert order([365, 1, 2], "doy") is None


def test_a_stamp_on_each_row_does_not_part_a_run():
    text = b"run,created_at,node,value\n1,1715558400,a,1\n1,1715558401,b,2\n2,1715558409,a,3\n"
    assert len(read_table(text, ["a", "b"]).values) == 2


@pytest.mark.parametrize(
    ("table", "is_idle"),
    [
        (b"date,a,b\n13/01/2024,1,2\n", False),
        (b"date,node,value\n13/01/2024,a,2\n", False),
        (b"node,13/01/2024,14/01/2024\na,1,2\nb,3,4\n", False),
        (b"a,b\n1,2\n", True),
        (b"year,month,day,a,b\n2024,1,13,1,2\n", True),
    ],
)
def test_a_date_format_that_reads_no_date_is_reported(table, is_idle, caplog):
    read_table(table, ["a", "b"], date_format="%d/%m/%Y", transpose=table.startswith(b"node"))
    assert ("`date_format` has no effect" in caplog.text) == is_idle
