"""A machine is judged against its own healthy history. The pumps are synthetic."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import latejoin
from latejoin._monitoring.judging import MachineMemory, judged
from latejoin._monitoring.states import Criteria
from latejoin_core.models.healthy_state import RATE, moving_average
from latejoin_core.tables import Timeline, read_table
from onboarding.merging.sharing import shared
from tests.latejoin._monitoring.pump import FEATURES, pump

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")
LATER = "2025-06-01"


def healthy(count, start=LATER, **moves):
    table = pump(("good", count), start=start)
    return table.assign(**{name: table[name] + move for name, move in moves.items()})


def onboarded(bundle, table, **options):
    return latejoin.onboard(bundle, table, "label", **options).bundle


def conditions(bundle, table, **options):
    return latejoin.monitor(bundle, table, **options).alarms.condition.tolist()


@pytest.fixture(scope="module")
def site(bundle):
    return onboarded(bundle, healthy(400, "2025-03-03"))


def test_a_small_shift_that_lasts_is_found_and_one_wild_reading_is_not(bundle, site, tmp_path):
    site.save(tmp_path / "site.bundle")
    shifted = healthy(200, flow=0.75 * (np.arange(200) >= 120))
    (alarm,) = latejoin.monitor(tmp_path / "site.bundle", shifted).alarms.itertuples()
    assert alarm.open and alarm.start >= shifted.time[118] and alarm.features.startswith("flow is")
    assert alarm.severity > 1 and not alarm.rising
    assert conditions(bundle, shifted) == []
    assert conditions(site, healthy(200, noise=9999 * (np.arange(200) == 50))) == []


def test_a_sensor_that_wandered_may_wander_further(bundle):
    walk = np.cumsum(np.random.default_rng(3).normal(0, 0.5, 1200))
    site = onboarded(bundle, healthy(400, "2025-03-03", noise=walk[:400]))
    later = healthy(800, noise=walk[400:])
    assert np.ptp(walk) > 1.5 * np.ptp(walk[:400]) and conditions(site, later) == []
    assert conditions(site, later.assign(flow=later.flow + 4)) == ["unfamiliar"]


def test_a_known_fault_names_the_alarm_and_leaves_no_second_one(site):
    log = pump(("good", 30), ("worn", 30), ("good", 30), start=LATER)
    (alarm,) = latejoin.monitor(site, log).alarms.itertuples()
    assert (alarm.condition, alarm.open) == ("worn", False) and 30 <= alarm.records <= 35


@pytest.mark.parametrize("has_history", [True, False])
def test_severity_follows_a_failure_through_a_known_class(bundle, site, has_history):
    growth = np.append(np.zeros(60), np.linspace(0, 100, 140))
    result = latejoin.monitor(site if has_history else bundle, healthy(200, vibration=growth))
    severity = result.verdicts.severity
    assert severity[:60].max() < 1.2 and severity[60:].corr(pd.Series(growth)) > 0.99
    assert result.alarms[result.alarms.open].rising.tolist() == [True]


def test_each_machine_has_its_level_and_a_stranger_the_sites(bundle):
    def fleet(count, start, **noises):
        tables = [
            healthy(count + n, start, noise=n)[:count].assign(pump=k) for k, n in noises.items()
        ]
        return pd.concat(tables, ignore_index=True)

    site = onboarded(bundle, fleet(300, "2025-03-03", A=0, B=3, C=6))
    result = latejoin.monitor(site, fleet(100, LATER, a=0, B=6, D=5, E=60))
    assert set(result.alarms.machine) == {"B", "E"}
    assert any("no healthy history of 'D' and 'E'" in warning for warning in result.warnings)


@pytest.mark.parametrize("at_once", [False, True])
def test_later_healthy_answers_add_a_level_and_blunt_nothing(bundle, site, at_once):
    faster = healthy(40, "2025-05-01", noise=20)
    assert conditions(site, faster) == ["unfamiliar"]
    if at_once:
        site = onboarded(bundle, pd.concat([healthy(400, "2025-03-03"), faster]))
    else:
        site = onboarded(site, faster)
    assert conditions(site, healthy(99, noise=20)) == conditions(site, healthy(99)) == []
    assert conditions(site, healthy(99, noise=10)) == ["unfamiliar"]


def test_a_slow_failure_is_not_learned_by_itself(site):
    grown = site
    for month in range(1, 5):
        pool = healthy(200 + month, f"2025-{5 + month}-01", flow=0.5 * month)
        grown = latejoin.onboard(grown, pool.drop(columns="label")).bundle
    assert len(grown.model.site.histories) == 1 and conditions(grown, pool) == ["unfamiliar"]

    failing = healthy(300, flow=np.linspace(0, 1.5, 300))
    answered = failing.assign(label=failing.label.where(failing.index.isin([0, 20, 59]), ""))
    assert 40 < onboarded(site, answered).model.site.histories[-1].counts.sum() <= 60


def test_a_pool_read_anew_replaces_its_history(site):
    mistaken = healthy(60, noise=20)
    corrected = onboarded(onboarded(site, mistaken), mistaken.assign(label="rattle"))
    assert conditions(corrected, healthy(30, noise=20)) == ["rattle"]
    assert len(corrected.model.site.histories) == 1


def test_uneven_steps_gaps_and_empty_cells_work(bundle):
    def ragged(table):
        random = np.random.default_rng(len(table))
        table[FEATURES] = table[FEATURES].mask(random.random((len(table), 3)) < 0.08)
        steps = random.exponential(1, len(table)) + 200 * (random.random(len(table)) < 0.01)
        return table.assign(time=table.time[0] + pd.to_timedelta(steps.cumsum(), "h"))

    site = onboarded(bundle, ragged(healthy(500, "2025-01-01")))
    assert conditions(site, ragged(healthy(600))) == []
    assert conditions(site, ragged(healthy(100, noise=1.5))) == ["unfamiliar"]


def test_a_sensor_that_the_history_lacks_is_left_to_the_classifier(bundle):
    site = onboarded(bundle, healthy(400, "2025-03-03", vibration=np.nan))
    assert conditions(site, healthy(100)) == []
    assert conditions(site, pump(("worn", 20))) == ["worn"]
    assert conditions(site, healthy(20, vibration=-30)) == ["unfamiliar"]


def test_no_history_is_shared_and_none_holds_a_record(site, bundle):
    both = onboarded(site, pump(("good", 50), ("odd", 30), start=LATER).assign(pump="secret"))
    assert not shared(both)[0].model.site and shared(both)[0].model.preparation.by is None
    assert latejoin.merge([shared(both)[0]], site=both).bundle.model.site.histories
    assert all(each.counts.min() >= 3 for each in both.model.site.histories)


def test_a_stopped_machine_is_not_judged_and_the_bundle_remembers_when(bundle):
    def shifts(count, start):
        table = healthy(count, start).assign(speed=1500.0)
        table.loc[table.index % 24 >= 16, [*FEATURES, "speed"]] = 0.0
        return table

    assert conditions(bundle, shifts(96, LATER))
    site = onboarded(bundle, shifts(480, "2025-03-03"), running="speed > 100")
    for model, options in ((bundle, {"running": "'Speed'>=1e2"}), (site, {})):
        result = latejoin.monitor(model, shifts(96, LATER), **options)
        assert result.alarms.empty and result.finding == "The machine is stopped."
        assert (result.verdicts.condition == "stopped").sum() == 32
    assert conditions(site, shifts(96, LATER), running="none")
    with pytest.raises(latejoin.InputError, match="no column 'speed'"):
        latejoin.monitor(site, healthy(9))


@pytest.mark.parametrize("rule", ["speed", "speed > x", "1 < speed < 9", "__import__('os') > 1;"])
def test_running_is_one_comparison_and_no_code(bundle, rule):
    with pytest.raises(latejoin.InputError, match="speed > 100"):
        latejoin.monitor(bundle, healthy(9), running=rule)


def test_the_moving_average_is_the_recursion():
    random = np.random.default_rng(0)
    values, steps = random.normal(size=(2500, 2)), random.exponential(size=2500)
    expected = [np.ones(2)]
    for value, step in zip(values, steps, strict=True):
        expected.append(expected[-1] + RATE * min(step, 1) * (value - expected[-1]))
    np.testing.assert_allclose(moving_average(values, steps, np.ones(2)), expected[1:], atol=1e-12)


@settings(max_examples=15)
@given(st.lists(st.integers(1, 199), max_size=6, unique=True), st.integers(1, 7))
def test_pieces_give_the_verdicts_of_the_whole(site, cuts, hold):
    log = pump(("good", 90), ("worn", 40), ("good", 70), start=LATER)
    log["vibration"] = log.vibration.where(log.index % hold == 0).ffill()
    log.loc[40:110, "flow"] = 50.123
    log.loc[170:, FEATURES] = log.loc[170, FEATURES].tolist()
    criteria = Criteria.of(site.model)

    def verdicts(edges):
        memories, found = {}, []
        for start, stop in zip([0, *edges], [*edges, None], strict=True):
            table = read_table(log[start:stop], features=FEATURES)
            piece = judged(criteria, table, Timeline.of(table), memories)
            memories = {"": MachineMemory.from_bytes(piece.memories[""].to_bytes())}
            found.append(piece.verdicts)
        return pd.concat(found, ignore_index=True)

    pd.testing.assert_frame_equal(verdicts(sorted(cuts)), verdicts([]))


def test_a_failure_and_its_repair_between_healthy_answers_are_not_learned(site):
    pool = healthy(300, flow=np.concatenate([np.zeros(50), np.linspace(0, 1.5, 200), np.zeros(50)]))
    grown = onboarded(site, pool.assign(label=pool.label.where(pool.index.isin([0, 299]), "")))
    assert len(grown.model.site.histories) == 1
    assert conditions(grown, healthy(100, "2025-08-01", flow=1.2)) == ["unfamiliar"]


def test_a_sensor_that_the_history_lacks_counts_when_it_returns(bundle):
    site = onboarded(bundle, healthy(400, "2025-03-03", noise=np.nan))
    (alarm,) = latejoin.monitor(
        site, healthy(60, noise=9 * (np.arange(60) > 30))
    ).alarms.itertuples()
    assert alarm.severity > 1 and alarm.features.startswith("noise is") and not alarm.confirmed


def test_a_machines_own_level_is_no_fault_though_it_lies_toward_one(bundle):
    def fleet(start, count):
        levels = {"a": 0, "b": 0, "c": 0, "high": 4.2}
        return pd.concat(
            healthy(count, start, vibration=v).assign(pump=k) for k, v in levels.items()
        )

    site = onboarded(bundle, fleet("2025-03-03", 250), by="pump")
    assert conditions(site, fleet(LATER, 100)) == []
    assert conditions(site, pump(("worn", 20), start=LATER).assign(pump="high")) == ["worn"]


def test_one_freeze_in_the_history_does_not_hide_the_next(bundle):
    def frozen(table, first, last):
        table.loc[first:last, FEATURES] = table.loc[first, FEATURES].to_numpy(float)
        return table

    site = onboarded(bundle, frozen(healthy(400, "2025-03-03"), 100, 130))
    assert conditions(site, frozen(healthy(100), 60, 99)) == ["frozen"]


def test_the_finer_of_two_identifiers_names_the_machines(bundle):
    runs = [[("good", 20), ("worn" if n == 0 else "good", 20)] for n in range(8)]
    logs = (pump(*run).assign(tag=f"P{n}", line="AB"[n // 4]) for n, run in enumerate(runs))
    log = pd.concat(logs).sort_values("time", kind="stable").drop(columns="label")
    log["time"] = pd.date_range(LATER, periods=len(log), freq="5min")
    assert latejoin.monitor(bundle, log).alarms.machine.tolist() == ["P0"]


@pytest.mark.parametrize("blanks", [2, 50])
def test_blank_cells_in_healthy_records_hide_no_fault(bundle, blanks):
    pool = pump(("good", 50), spread=1).drop(columns="time")
    pool.loc[: blanks - 1, "vibration"] = np.nan
    faults = pump(("worn", 50), ("loose", 50), spread=1)
    assert (onboarded(bundle, pool).predict(faults).prediction == faults.label).all()


def test_another_word_for_healthy_in_a_label_column_is_held_back(bundle):
    pool = pump(("good", 60), spread=1).assign(label=["OK"] * 2 + [""] * 58)
    result = latejoin.onboard(bundle, pool, "label")
    assert result.bundle.classes == bundle.classes and "write 'OK!'" in " ".join(result.warnings)
    assert onboarded(bundle, pool.replace({"OK": "OK!"})).classes == [*bundle.classes, "OK"]


def test_a_wide_history_does_not_excuse_a_strange_record_beside_a_fault(site):
    (history,) = site.model.site.histories
    wide = replace(history.variation, limits=1e4 * history.variation.limits)
    own = replace(site.model.site, histories=(replace(history, variation=wide),))
    lenient = replace(site, model=site.model.with_site(own))
    result = latejoin.monitor(lenient, pump(("worn", 20), start=LATER).eval("noise = noise + 30"))
    assert result.verdicts.severity.max() < 1
    assert result.alarms.condition.tolist() == ["unfamiliar"]


def test_an_alarm_does_not_span_another_fault_that_took_over(site):
    log = pump(("worn", 30), ("loose", 60), ("worn", 30), ("good", 30), start=LATER)
    assert conditions(site, log) == ["worn", "loose", "worn"]
