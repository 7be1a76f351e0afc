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


@pytest.mark.parametrize("cells", [["01/03/2025", "02/03/2025"], ["3/1/25", "3/2/25"]])
def test_an_ambiguous_date_is_named_and_read_as_days_in_a_row(cells):
    times, (note,) = read(cells)
    assert times.dt.strftime("%d %b").tolist() == ["01 Mar", "02 Mar"]
    assert "ambiguous" in note and "--dates" in note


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
        (["", " "], "is empty"),
    ],
)
def test_what_is_no_time_is_refused_by_row(cells, message):
    with pytest.raises(InputError, match=message):
        read(cells)
