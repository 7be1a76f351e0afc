import numpy as np
import pandas as pd
import pytest

from latejoin import InputError
from latejoin_core.parsing.times import read_times

HOURS = pd.Series(pd.date_range("2025-03-11 22:00", periods=60, freq="h"))


def read(cells, dates=None):
    notes = []
    return read_times(pd.Series(cells, name="time"), np.arange(len(cells)) + 2, dates, notes), notes


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f", "%Y/%m/%d %H:%M", "%Y%m%d%H%M%S"),
        *("%d.%m.%Y %H:%M", "%d.%m.%y %H:%M:%S", "%d/%m/%Y %H:%M", "%d-%m-%Y %H:%M:%S,%f"),
        *("%m/%d/%Y %I:%M:%S %p", "%m/%d/%Y, %H:%M", "%d-%b-%y %H:%M:%S", "%d %B %Y %H:%M"),
        *("%b %d, %Y %I:%M %p", "%a %b %d %H:%M:%S %Y", " %Y-%m-%d %H:%M ", "%Y%m%d_%H%M%S"),
        *("%Y.%m.%d %H:%M", "%d.%m.%Y %H.%M.%S", "%d/%m/%Y  %H:%M", "%d.%m.%Y %H.%M"),
        *("%a %d.%m.%Y %H:%M", "%A, %d/%m/%Y %H:%M", "%H:%M %d.%m.%Y", "%I:%M:%S %p %m/%d/%Y"),
    ],
)
def test_dates_as_people_write_them(pattern):
    times, notes = read(HOURS.dt.strftime(pattern))
    assert (times.tolist(), notes) == (HOURS.tolist(), [])


@pytest.mark.parametrize("pattern", ["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M", "%d %b %Y %H:%M"])
def test_a_spreadsheet_may_leave_out_midnight(pattern):
    for hours in (HOURS, HOURS[2:]):
        written = hours.dt.strftime(pattern).str.removesuffix(" 00:00")
        assert read(written)[0].tolist() == hours.tolist()


@pytest.mark.parametrize(
    "cells",
    [["01/03/2025", "02/03/2025"], ["3/1/25 8:00", "3/1/25 9:00"], ["25.03.08 1:00", "25.03.08"]],
)
def test_dates_that_are_as_regular_in_two_orders_stop_the_work(cells):
    with pytest.raises(InputError, match=r"ambiguous.*--dates dmy"):
        read(cells)


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "%m/%d/%Y", "%y.%m.%d", "%d.%m.%y", "%d %m %Y"])
@pytest.mark.parametrize("step", [1, -1])
def test_the_order_that_makes_the_series_regular_is_taken(pattern, step):
    hours = pd.Series(pd.date_range("2025-03-01", periods=40, freq="6h"))[::step]
    times, notes = read(hours.dt.strftime(f"{pattern} %H:%M"))
    assert (times.tolist(), notes) == (hours.tolist(), [])


def test_an_order_that_only_leaves_shorter_gaps_is_named():
    hours = pd.Series(pd.date_range("2025-03-01", periods=200, freq="20min"))
    shifts = hours[hours.dt.hour < 6]
    times, (note,) = read(shifts.dt.strftime("%d/%m/%Y %H:%M"))
    assert times.tolist() == shifts.tolist()
    assert "--dates mdy" in note


@pytest.mark.parametrize(
    ("cell", "time"),
    [
        ("3/31/2025 1:05 pm", "2025-03-31 13:05"),
        ("3/31/2025 12:05a.m.", "2025-03-31 00:05"),
        ("Mar 31st, 2025 at 12:05\u202fPM", "2025-03-31 12:05"),
        ("31.03.2025 24:00", "2025-04-01 00:00"),
        ("31MAR2025:14:05:09", "2025-03-31 14:05:09"),
        ("[2025/03/31 PM 02:05]", "2025-03-31 14:05"),
        ("31032025 140509", "2025-03-31 14:05:09"),
        ("2025年3月31日 14:05", "2025-03-31 14:05"),
        ("2025-03-31-14-05-09", "2025-03-31 14:05:09"),
        ("2025-03-31 14:05 CET", "2025-03-31 14:05"),
        ("2025-03-31 18:00 GMT+2", "2025-03-31 18:00+02:00"),
        ("2025-03-31 18:00:00 UTC-03:30", "2025-03-31 18:00-03:30"),
        ("2025-03-31T18:00:00.5000000-05:00", "2025-03-31 18:00:00.5-05:00"),
        ("Mon Mar 31 2025 14:05:00 GMT+0200 (Summer Time)", "2025-03-31 14:05+02:00"),
        ("45747.5868", "2025-03-31 14:05"),
        ("45747,586805556", "2025-03-31 14:05"),
    ],
)
def test_one_stamp(cell, time):
    assert str(read([cell])[0][0]) == str(pd.Timestamp(time))


@pytest.mark.parametrize("zone", ["Europe/London", "Europe/Berlin", "America/New_York"])
@pytest.mark.parametrize("day", ["2025-03-08", "2025-10-20"])
def test_a_column_may_cross_from_one_named_zone_into_another(zone, day):
    hours = pd.Series(pd.date_range(day, periods=600, freq="h", tz=zone))
    assert read(hours.dt.strftime("%d/%m/%Y %H:%M %Z"))[0].tolist() == hours.tolist()


@pytest.mark.parametrize("cell", ["9999-12-31 23:59", "0000-00-00 00:00", "1899-12-30", "null"])
def test_a_placeholder_is_no_time(cell):
    assert read([cell, "2025-03-31 14:05"])[0].isna().tolist() == [True, False]


@pytest.mark.parametrize("thousand", ["1,000", "1.000", "1 000"])
def test_running_hours_pass_a_thousand(thousand):
    assert read(["997", "998", "999", thousand])[0].tolist() == [997, 998, 999, 1000]


def test_the_order_of_day_and_month_can_be_given():
    times, notes = read(["01/03/2025", "02/03/2025"], "mdy")
    assert (times.dt.month.tolist(), notes) == ([1, 2], [])


def test_offsets_order_the_hour_that_comes_twice():
    times, _ = read(["2025-10-26T02:30:00+02:00", "2025-10-26T02:10:00+01:00"])
    assert times.diff()[1] == pd.Timedelta(minutes=40)
    assert str(times[1]) == "2025-10-26 02:10:00+01:00"


def test_numbers_stay_numbers_unless_they_count_from_1970():
    assert read(["9", "10", "10,5"])[0].tolist() == [9, 10, 10.5]
    for count in (1_741_730_400, "1741730400000", "1741730400000000000"):
        assert read([count])[0][0] == pd.Timestamp("2025-03-11 22:00", tz="UTC")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2025-03-01", "soon"], "Row 3 of 'time' is 'soon'"),
        (["2025-03-01", "March"], "Row 3"),
        (["2025-03-01", "02/03/2025"], "Row 3"),
        (["2025-03-01", "2025-02-30"], "Row 3"),
        (["13/03/2025", "14/03/2025", "03/15/2025"], "Row 4"),
        (["13/03/2025 10:00", "13/03/2025 25:00"], "Row 3"),
        (["2025-03-01 10:00+01:00", "2025-03-01 11:00"], "Row 3"),
        (["1", "x"], "Row 3"),
        (["1", "inf"], "Row 3"),
        (["10:00:00", "10:01:00"], "--time date,time"),
        (["pump", "fan"], "Row 2"),
        (["Mar 02 14:05:00", "Mar 02 15:05:00"], "Row 2"),
        (["02.03. 14:05", "02.03. 15:05"], "Row 2"),
        (["", " "], "is empty"),
    ],
)
def test_what_is_no_time_is_refused_by_row(cells, message):
    with pytest.raises(InputError, match=message):
        read(cells)
