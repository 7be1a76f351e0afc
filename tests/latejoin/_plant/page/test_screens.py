import re
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from latejoin._plant.page.screens import SCREENS
from latejoin._plant.plant import Plant
from tests.pumps import START, pump

MARKUP = '<i x="1">&amp; ../?a=b#'


def stored(plant):
    with closing(sqlite3.connect(plant.folder / "plant.sqlite")) as db:
        return list(db.iterdump())


def assert_all_are_whole(responses):
    for response in responses:
        assert response.status_code == 200, (response.url, response.words)
        markup = re.sub(r"(?s)<(style|script)\b.*?</\1>", "", response.text)
        assert not re.search(r"\b(nan|None|inf|float64)\b(?!\.| has)", markup), response.url


def test_an_empty_plant_says_what_to_do(visit, empty):
    visitor = visit(empty)
    assert_all_are_whole(visitor.everywhere())
    assert "the columns flow, pressure" in visitor.get().words
    for path in ("/alarms", "/questions"):
        assert "Add the first ones" in visitor.get(path).words


def test_machines_come_worst_first_and_old_news_is_not_good_news(visit, empty, month):
    empty.add([month])
    words = visit(empty).get().words
    assert max(words.index("P2 worn"), words.index("P3 unfamiliar")) < words.index("P1 not known")
    assert "overdue" in words
    assert "Say what healthy looks like here" in words
    assert "P1: no recent records" in visit(empty).get("/machine", name="P1").words


def test_fresh_healthy_records_are_good_news(visit, empty):
    hours = (pd.Timestamp.now() - START) // pd.Timedelta(hours=1)
    empty.add([pump("P1", ("good", 100), start=hours - 99)])
    response = visit(empty).get()
    assert "<title>No alarm · latejoin" in response.text
    assert "overdue" not in response.words


def test_an_alarm_that_came_and_went_stays_on_the_first_screen_until_it_is_seen(visit, empty):
    empty.add([pump("P1", ("good", 100), ("worn", 20), ("good", 100))])
    assert "1 alarm ended unseen" in visit(empty).get().words
    empty.acknowledge(empty.alarms()[0].id)
    assert "unseen" not in visit(empty).get().words


def test_a_frozen_sensor_is_drawn_first_though_another_strays_further(visit, plant):
    table = pump("P1", ("good", 60), start=400).assign(current=14.5)
    table.loc[30, "flow"] = 60
    plant.add([table])
    (frozen,) = (alarm for alarm in plant.alarms("P1") if alarm.condition == "frozen")
    screen = visit(plant).get("/alarm", id=frozen.id).text
    assert re.findall(r'aria-label="(\w+) along time', screen)[1:3] == ["current", "flow"]


@pytest.mark.slow
def test_every_link_works_writes_nothing_and_keeps_text_as_text(visit, empty, tmp_path):
    table = pump(MARKUP, ("good", 200), ("clogged", 20), ("good", 40), ("worn", 20))
    empty.add([table])
    holding, ended = empty.alarms()[:2]
    empty.acknowledge(holding.id, MARKUP)
    empty.close(ended.id, MARKUP, MARKUP)
    before = stored(empty)
    responses = visit(empty).everywhere()
    assert_all_are_whole(responses)
    assert {response.url.path for response in responses} == set(SCREENS)
    assert not any("<i " in response.text for response in responses)
    assert all(MARKUP in response.words for response in responses)
    assert stored(empty) == before


@pytest.mark.slow
@pytest.mark.parametrize("records", [1, 90])
@pytest.mark.parametrize("time", [None, "hours", "time"])
def test_one_machine_is_shown_on_any_clock(visit, tmp_path, fleet, time, records):
    table = pump("P1", ("good", 70), ("worn", 20)).tail(records)
    table = table.assign(hours=table.index / 4, time=table.time.dt.tz_localize("Etc/GMT-2"))
    plant = Plant.create(tmp_path / "south", fleet, time=time)
    plant.add([table[[*fleet.features, *filter(None, [time])]]])
    visitor = visit(plant)
    assert_all_are_whole(visitor.get(path) for path in ("/", "/machine", "/alarms", "/questions"))


@pytest.mark.parametrize(
    ("path", "query", "cause"),
    [
        ("/nowhere", {}, "no such screen"),
        ("/machine", {"name": "P9"}, "no machine 'P9'"),
        ("/machine", {"name": "P1", "start": "nan", "end": "1"}, "no possible value for 'start'"),
        ("/alarm", {"id": "1-gone"}, "no longer there"),
        ("/answers", {"step": "99"}, "No answer of step 99"),
        ("/history", {"skip": "-1"}, "no possible value for 'skip'"),
    ],
)
def test_a_wrong_address_names_its_cause(visit, empty, path, query, cause):
    empty.add([pump("P1", ("good", 20))])
    response = visit(empty).get(path, **query)
    assert response.status_code == 404
    assert cause in response.words


def test_a_damaged_folder_is_named(visit, empty):
    (empty.folder / "plant.sqlite").write_text("not a database " * 100)
    response = visit(empty).get()
    assert response.status_code == 503
    assert "Restore it from a backup" in response.words


def test_a_long_list_comes_in_parts(visit, plant, monkeypatch):
    monkeypatch.setattr("latejoin._plant.page.screens.MACHINES_AT_ONCE", 2)
    first = visit(plant).get()
    assert "More machines" in first.words and "P1" not in first.words
    assert "P1 not known" in visit(plant).get(skip=2).words
