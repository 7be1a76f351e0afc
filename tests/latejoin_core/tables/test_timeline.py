"""In each synthetic table, the one feature counts the records in the order that they happened."""

import numpy as np
import pandas as pd
import pytest

from latejoin_core.errors import InputError
from latejoin_core.tables import Timeline, read_table

HOURS = pd.date_range("2026-03-02 01:00", periods=96, freq="h")
LOG = pd.DataFrame({"time": HOURS, "turn": np.arange(96.0)})
RMS = "x rms of 64 samples"


def followed(frame, feature="turn", **choices):
    table = read_table(frame, features=[feature])
    line = Timeline.of(table, **choices)
    return table.values[line.records, 0].tolist(), line


def shifted(rows, by):
    log = LOG.copy()
    log.loc[log.index[rows], "time"] += pd.Timedelta(by)
    return log


def untimed(rows, time=pd.NaT):
    return LOG.assign(time=LOG.time.mask(LOG.index.isin(rows), time))


CLOCKS = {
    "clean": (LOG, None),
    "shuffled": (LOG.sample(frac=1, random_state=0), "sorted"),
    "exports joined the wrong way": (pd.concat([LOG[60:], LOG[30:60], LOG[:30]]), "sorted"),
    "a hole filled at the end": (pd.concat([LOG.drop(range(20, 26)), LOG[20:26]]), "sorted"),
    "the last two swapped": (LOG.iloc[[*range(94), 95, 94]], "sorted"),
    "sorted as text": (
        LOG.iloc[np.argsort([f"{hour.day} {hour.hour}" for hour in HOURS])],
        "sorted",
    ),
    "reset to 2000": (shifted(slice(70, None), "-9560D"), "reset"),
    "set back a week": (shifted(slice(70, None), "-7D"), "reset"),
    "set back two days": (shifted(slice(80, None), "-2D"), "reset"),
    "reset, and set right again": (shifted(slice(70, 94), "-9560D"), "reset"),
    "ahead for a while": (shifted(slice(30, 50), "900D"), "reset"),
    "last rows with no time": (untimed(range(86, 96)), "no time"),
    "first rows with no time": (untimed(range(5)), "no time"),
    "a far date": (untimed([40], pd.Timestamp("2099-12-31")), "row"),
    "a last date of 1970": (untimed([95], pd.Timestamp("1970-01-01")), "row"),
    "midnight ends its day": (shifted(HOURS.hour == 0, "-1D"), "24:00"),
}


@pytest.mark.parametrize("name", CLOCKS)
@pytest.mark.parametrize("step", [1, -1])
def test_the_records_come_as_they_happened(name, step):
    log, warning = CLOCKS[name]
    turns, line = followed(log[::step])
    assert turns == list(range(96))
    assert (np.diff(line.elapsed) > 0).all()
    assert line.warnings == [] if (warning, step) == (None, 1) else line.warnings
    assert warning is None or warning in " ".join(line.warnings)
    if warning != "reset":
        assert line.times.tolist() == HOURS.tolist()


def test_newest_first_is_reversed_with_its_ties():
    assert followed(LOG.assign(time=HOURS.normalize())[::-1])[0] == list(range(96))


def test_rows_that_were_exported_twice_are_no_reset():
    assert followed(pd.concat([LOG, LOG[10:30]]))[0][-1] == 95


def test_each_machine_has_its_own_clock():
    first, second = CLOCKS["reset to 2000"][0].assign(pump="P1"), LOG.assign(pump="P2")
    turns, line = followed(pd.concat([first, second]).sort_index(), by="pump")
    assert turns == [*range(96)] * 2
    assert list(line.each_machine()) == [("P1", slice(0, 96)), ("P2", slice(96, 192))]
    assert line.elapsed.tolist() == [3600 * hour for hour in turns]


DURATIONS = np.random.default_rng(0).normal(3, 0.1, 96).round(2)
SECONDS = (HOURS - pd.Timestamp(0)).total_seconds()


@pytest.mark.parametrize(
    "columns",
    [
        {"time": DURATIONS, "logged": HOURS.strftime("%d.%m.%Y %H:%M")},
        {"date": "2026-04-01", "Zeitpunkt": HOURS},
        {"service date": HOURS.normalize()[::-1], "at": HOURS},
        {"Datum": HOURS.strftime("%d.%m.%Y"), "Uhr": HOURS.strftime("%H:%M")},
        {"t_stamp": 1000 * SECONDS.astype(int)},
        {"c1": SECONDS / 86_400 + 25_569},
    ],
    ids=" and ".join,
)
def test_the_time_is_found_by_its_content(columns):
    turns, line = followed(LOG[["turn"]].assign(**columns).sample(frac=1, random_state=0))
    assert turns == list(range(96))
    assert line.times.dt.tz_localize(None).tolist() == HOURS.tolist()


def test_a_count_that_only_falls_shows_that_the_newest_come_first():
    assert followed(LOG[["turn"]].assign(c1=2_461_101 + LOG.turn / 24)[::-1])[0] == list(range(96))


def test_a_duration_is_no_time():
    turns, line = followed(LOG.assign(time=DURATIONS))
    assert (turns, line.elapsed, line.has_dates) == (list(range(96)), None, False)
    assert "--time" in line.warnings[0]


def test_times_that_cannot_be_read_are_refused():
    with pytest.raises(InputError, match="'Mar 02 01:00', which is not a date"):
        followed(LOG[["turn"]].assign(logged=HOURS.strftime("%b %d %H:%M")))
    with pytest.raises(InputError, match="--time row"):
        followed(LOG.assign(time=HOURS.strftime("%H:%M")))


def recordings(paths):
    frame = pd.DataFrame({"file": paths, RMS: np.arange(len(paths), dtype=float)})
    return frame.sort_values("file")


@pytest.mark.parametrize(
    "pattern",
    [
        *("%B/%d.wav", "%Y/%b/run %d.wav", "%B %Y/%d.wav", "%m-%Y/%d.wav", "%Y/%m/%d/a.wav"),
        *("%d.%m.%Y/a.wav", "%m-%d-%Y/a.wav", "%b/run_%d%b%Y.wav", "%A/%Y%m%d_%H%M%S.wav"),
    ],
)
def test_recordings_follow_the_dates_in_their_paths(pattern):
    days = pd.date_range("2025-11-20", periods=16, freq="7D")
    turns, line = followed(recordings(days.strftime(pattern)), RMS)
    assert (turns, line.names, line.warnings) == (list(range(16)), [""], [])


@pytest.mark.parametrize("pattern", ["{}/%Y-%m/%d.wav", "%B/{}/%d.wav", "{}/%Y%m%d_%H%M.wav"])
@pytest.mark.parametrize("by", [None, "folder"])
def test_folders_that_name_no_period_are_machines(pattern, by):
    days = pd.date_range("2025-03-20", periods=6, freq="7D")
    paths = [day.strftime(pattern.format(name)) for name in ("fan", "pump") for day in days]
    turns, line = followed(recordings(paths), RMS, by=by)
    assert (turns, line.names) == (list(range(12)), ["fan", "pump"])
