"""`monitor`, its command and its page, on a synthetic pump."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latejoin
from tests.latejoin._monitoring.pump import FEATURES, federated, pump


@pytest.fixture
def month():
    return pump(("good", 30), ("odd", 25), ("good", 20), ("worn", 15)).drop(columns="label")


def test_an_alarm_has_its_times_its_condition_and_its_reason(bundle, month):
    result = latejoin.monitor(bundle, month, time="time", by=None, alarm=(3, 5))
    odd, worn = result.alarms.itertuples()
    assert (odd.condition, odd.records, odd.open, odd.confirmed) == ("unfamiliar", 25, False, False)
    assert [odd.start, odd.raised, odd.end] == month.time[[30, 32, 54]].tolist()
    assert (worn.condition, worn.start, worn.open) == ("worn", month.time[75], True)
    assert odd.features.startswith("noise is ") and ";" not in odd.features
    level, usual = worn.features.removeprefix("vibration is ").split(", not ")
    assert (float(level), float(usual)) == pytest.approx((18, 10), abs=0.4)
    assert result.finding == "The machine has shown 'worn' since Thu 2025-03-06 03:00."
    assert result.warnings == []
    predicted = bundle.predict(month)
    assert (result.verdicts.novelty > 1).tolist() == predicted.unfamiliar.tolist()


def test_shuffled_rows_of_several_machines_give_each_its_own_alarms(bundle, month):
    quiet = pump(("good", 90)).assign(pump="P2")
    both = pd.concat([quiet, month.assign(pump=["P1", "p1 "] * 45)]).sample(frac=1, random_state=0)
    result = latejoin.monitor(bundle, both, by="pump")
    alone = latejoin.monitor(bundle, month).alarms
    pd.testing.assert_frame_equal(result.alarms.assign(machine=""), alone)
    assert result.machines.state.tolist() == ["worn", "no alarm"]
    assert result.warnings == ["the table: the rows are not in order of time, so they were sorted."]
    assert "--by" in latejoin.monitor(bundle, both).warnings[-1]


def test_a_clock_that_goes_back_in_autumn_keeps_the_order(bundle):
    table = pump(("good", 18), ("worn", 12), start="2025-10-25 22:00Z", step="10min")
    table["time"] = table.time.dt.tz_convert("Europe/Berlin").dt.strftime("%d.%m.%Y %H:%M")
    result = latejoin.monitor(bundle, table)
    assert (result.alarms.records.tolist(), result.alarms.share.tolist()) == ([12], [1])
    (warning,) = result.warnings
    assert "clock goes back on Sun 2025-10-26" in warning


@pytest.mark.parametrize("kind", ["datetime64[us, Europe/Berlin]", "timestamp[us][pyarrow]"])
@pytest.mark.filterwarnings("error")
def test_other_types_of_time(bundle, month, kind):
    month["time"] = pd.Series(month.time.tolist(), dtype=kind)
    assert latejoin.monitor(bundle, month).alarms.start.tolist() == month.time[[30, 75]].tolist()


def test_gaps_and_missing_times_are_named(bundle, month):
    month.loc[80:, "time"] += pd.Timedelta(days=9)
    month.loc[3, "time"] = pd.NaT
    result = latejoin.monitor(bundle, month)
    missing, gap = result.warnings
    assert "no time" in missing and "row 4" in missing
    assert "from Thu 2025-03-06 07:00 to Sat 2025-03-15 08:00" in gap
    assert result.alarms.records.tolist() == [25, 15]


def test_the_time_may_be_the_index_two_columns_or_absent(bundle, month):
    expected = month.time[[30, 75]].tolist()
    assert latejoin.monitor(bundle, month.set_index("time")).alarms.start.tolist() == expected
    apart = month.assign(Date=month.time.dt.normalize(), time=month.time.dt.time)
    assert latejoin.monitor(bundle, apart, "date,time").alarms.start.tolist() == expected
    assert latejoin.monitor(bundle, month[FEATURES]).alarms.start.tolist() == [31, 76]
    assert latejoin.monitor(bundle, month, "row").finding.endswith("since row 76.")
    with pytest.raises(latejoin.InputError, match=r"no column 'tme'.*'time'"):
        latejoin.monitor(bundle, month, "tme")


def test_many_brief_alarms_suggest_a_longer_rule(bundle):
    table = pump(*[("worn", 3), ("good", 12)] * 21)
    (warning,) = latejoin.monitor(bundle, table).warnings
    assert "21 alarms are brief" in warning and "--alarm 9/15" in warning
    assert latejoin.monitor(bundle, table, alarm="9/15").alarms.empty


def test_a_column_of_dates_is_found_whatever_its_name(bundle, month):
    newest_first = month[::-1].rename(columns={"time": "logged"})
    assert latejoin.monitor(bundle, newest_first).alarms.open.any()


def test_a_sites_labels_confirm_an_alarm_and_set_what_is_usual(bundle):
    def here(*stretches, spread):
        table = pump(*stretches, spread=spread)
        return table.assign(vibration=table.vibration - 4)

    labelled = here(("good", 60), ("worn", 40), spread=1)
    site = latejoin.onboard(bundle, labelled, label="label").bundle
    log = here(("worn", 15), ("good", 15), ("loose", 15), ("good", 15), ("odd", 15), spread=0.3)
    alarms = latejoin.monitor(site, log).alarms
    assert alarms.condition.tolist() == ["worn", "loose", "unfamiliar"]
    assert alarms.confirmed.tolist() == [True, False, False]
    level, usual = alarms.features[0].removeprefix("vibration is ").split(", not ")
    assert (float(level), float(usual)) == pytest.approx((14, 6), abs=0.4)


def test_a_dead_logger_raises_an_alarm(bundle):
    table = pump(("good", 20))
    table.loc[12:, FEATURES] = np.nan
    (alarm,) = latejoin.monitor(bundle, table).alarms.itertuples()
    assert (alarm.condition, alarm.features) == ("silent", "most cells are empty")


@pytest.mark.slow
def test_a_bundle_with_no_healthy_class_says_what_it_does(sites):
    table, unnamed = pump(("good", 20), ("worn", 20)), federated(sites)
    result = latejoin.monitor(unnamed, table)
    assert "'good' is taken for it" in result.warnings[0]
    assert result.alarms.condition.tolist() == ["worn"]
    unnamed = latejoin.rename(unnamed, {"good": "idle"})
    result = latejoin.monitor(unnamed, table)
    assert "every class raises an alarm" in result.warnings[0]
    assert result.alarms.condition.tolist() == ["idle", "worn"]
    result = latejoin.monitor(unnamed, table, healthy=["Idle", "worn"])
    assert (len(result.alarms), result.warnings) == (0, [])
    with pytest.raises(latejoin.InputError, match="Did you mean 'idle'"):
        latejoin.monitor(unnamed, table, healthy="idel")


def record(path, *hertz):
    """A window of a tone for each frequency."""
    random = np.random.default_rng(list(str(path.relative_to(path.parents[2])).encode()))
    tones = [np.sin(2 * np.pi * one * np.arange(256) / 1000 + random.random()) for one in hertz]
    path.parent.mkdir(parents=True, exist_ok=True)
    signal = np.concatenate(tones) + random.normal(0, 0.2, 256 * len(hertz))
    pd.DataFrame({"acc": signal}).to_csv(path, index=False)


@pytest.mark.slow
def test_each_recording_gets_one_verdict(tmp_path):
    for site in "ab":
        record(tmp_path / site / "good" / "1.csv", *[50] * 40)
        record(tmp_path / site / "worn" / "1.csv", *[200] * 40)
    with latejoin.table_options(window=256, rate=1000):
        bundle = federated([tmp_path / "a", tmp_path / "b"], healthy="good", quantile=0.999)
    for day in range(1, 13):
        name = f"run_202503{day:02}_080000.csv"
        record(tmp_path / "line" / "fan" / name, 200, 200, *[50] * 7)
        record(tmp_path / "line" / "pump" / name, 50, *[200 if day > 8 else 50] * 4)
    result = latejoin.monitor(bundle, tmp_path / "line", by="folder")
    assert result.verdicts.condition.tolist() == ["good"] * 20 + ["worn"] * 4
    (alarm,) = result.alarms.itertuples()
    assert (alarm.machine, alarm.start, alarm.records) == (
        "pump",
        "pump/run_20250309_080000.csv",
        4,
    )
    latejoin.report(result, tmp_path / "trend.html")
    tables = [
        latejoin.features(tmp_path / "line" / name, 256, 1000).assign(machine=name)
        for name in ("fan", "pump")
    ]
    joined = latejoin.monitor(bundle, pd.concat(tables), by="machine")
    assert joined.verdicts.condition.tolist() == result.verdicts.condition.tolist()
    assert latejoin.monitor(bundle, tables[1][-5:]).alarms.records.item() >= 4
    dated = latejoin.monitor(bundle, tmp_path / "line" / "pump", time="file")
    assert dated.alarms.start.tolist() == [pd.Timestamp("2025-03-09 08:00")]


@pytest.mark.parametrize(("rows", "status"), [(1, 0), (30, 0), (50, 1), (75, 0), (90, 1)])
def test_the_exit_status_says_whether_an_alarm_is_open(cli, bundle, month, rows, status):
    bundle.save("site.bundle")
    month[:rows].to_csv("month.csv", index=False)
    assert cli("monitor", "site.bundle", "month.csv", "--out", "alarms.csv").status == status
    done = cli("monitor", "site.bundle", "month.csv", "--json")
    alarms = json.loads(done.out)["alarms"]
    assert (done.status, sum(alarm["open"] for alarm in alarms)) == (status, status)
    assert len(pd.read_csv("alarms.csv")) == len(alarms)
    assert ("--alarm 1/1" in done.err) == (rows == 1)


@pytest.mark.slow
def test_the_page_keeps_names_as_text_and_its_command_works(cli, bundle, month):
    bundle.save("site.bundle")
    month.assign(pump="<b>3").to_csv("month.csv", index=False)
    done = cli("monitor", "site.bundle", "month.csv", "--by", "pump", "--report", "trend.html")
    page, command = Path("trend.html").read_text(), done.out.split("run: ")[1].splitlines()[0]
    assert "&lt;b&gt;3 has shown &#39;worn&#39;" in page and "<b>3" not in page
    assert f"<pre>{command}</pre>" in re.sub("</?span>", "", page)
    assert cli(*shlex.split(command)[1:]).status == 0
    assert len(pd.read_csv("month-questions.csv"))


@pytest.mark.parametrize("rows", [1, 30])
@pytest.mark.slow
def test_a_quiet_page_offers_no_command(bundle, month, tmp_path, rows):
    latejoin.report(latejoin.monitor(bundle, month[:rows]), tmp_path / "trend.html")
    page = (tmp_path / "trend.html").read_text()
    assert ("No alarm" if rows > 1 else "could not be judged") in page
    assert "latejoin onboard" not in page
