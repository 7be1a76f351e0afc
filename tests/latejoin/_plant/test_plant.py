import numpy as np
import pytest

import latejoin
from latejoin._plant.naming import HeldBack
from latejoin._plant.plant import Plant
from tests.pumps import hour, log, pump


def states(plant):
    return {machine.name: machine.state for machine in plant.status().machines}


def open_alarm(plant, machine):
    return next(alarm for alarm in plant.alarms(machine) if alarm.open)


def at(plant, number):
    return plant.clock().parse(str(hour(number)))


def test_an_empty_plant_says_so(empty):
    assert empty.status().finding == "The plant has no records yet."
    assert empty.review().question is None
    assert empty.curves() == {}


def test_the_worst_machines_come_first(plant):
    status = plant.status()
    assert states(plant) == {"P1": "no alarm", "P2": "worn", "P3": "unfamiliar"}
    assert status.machines[-1].name == "P1"
    assert status.records == 1200
    assert all(machine.overdue for machine in status.machines)
    assert status.finding.endswith("No record has come since Wed 2025-03-19 15:00.")


def test_closing_an_alarm_teaches_its_finding_and_undo_takes_it_back(plant):
    before = plant.status()
    step = plant.close(open_alarm(plant, "P3").id, "clogged", "a rag")
    assert "The model gained 'clogged'." in step.summary
    assert (step.guesses, step.right) == (1, 1)
    assert (open_alarm(plant, "P3").state, open_alarm(plant, "P3").finding) == ("closed", "clogged")
    assert states(plant)["P3"] == "clogged"
    assert "clogged" in Plant(plant.folder).status().confirmed

    plant.undo()
    after = plant.status()
    assert (after.classes, after.alarms) == (before.classes, before.alarms)


def test_a_closed_alarm_that_goes_on_sounds_again(plant):
    plant.close(open_alarm(plant, "P2").id, "worn")
    assert not any(alarm.sounding for alarm in plant.alarms("P2"))
    plant.add([pump("P2", ("worn", 5), start=400)])
    assert open_alarm(plant, "P2").state == "unacknowledged"


def test_an_acknowledgement_follows_its_alarm_as_it_grows_and_is_renamed(plant):
    plant.acknowledge(open_alarm(plant, "P3").id, "seen")
    plant.add([pump("P3", ("clogged", 10), start=400)])
    plant.mark("P3", at(plant, 365), at(plant, 399), "clogged")
    alarm = open_alarm(plant, "P3")
    assert (alarm.condition, alarm.state, alarm.note) == ("clogged", "acknowledged", "seen")


def test_a_shelved_alarm_comes_back(plant, monkeypatch):
    plant.shelve(open_alarm(plant, "P2").id, 8)
    shelved = open_alarm(plant, "P2")
    assert shelved.state == "shelved"
    monkeypatch.setattr("time.time", lambda: shelved.shelved_until.timestamp() + 1)
    assert open_alarm(plant, "P2").state == "unacknowledged"


def test_an_alarm_that_ended_unseen_waits_for_a_person(plant):
    plant.add([pump("P2", ("good", 60), start=400)])
    (returned,) = [alarm for alarm in plant.status().alarms if alarm.condition == "worn"]
    assert returned.state == "returned"
    plant.acknowledge(returned.id)
    assert plant.alarm(returned.id).state == "ended"


def answer_truly(plant):
    question = plant.review().question
    onset, fault = {"P1": (400, ""), "P2": (370, "worn"), "P3": (360, "clogged")}[question.machine]
    assert question.time in plant.around(question.id).times
    return plant.answer(question.id, fault if question.time >= at(plant, onset) else "good")


def test_the_first_question_is_about_the_new_condition(plant):
    assert plant.review().question.guess == "new-1"
    assert answer_truly(plant).right == 1
    assert states(plant) == {"P1": "no alarm", "P2": "worn", "P3": "clogged"}


def test_questions_come_until_there_are_enough(empty, month):
    empty.add([month[month.pump != "P3"]])
    steps = []
    while len(steps) < 20 and not empty.review().enough:
        steps.append(answer_truly(empty))
    assert len(steps) == empty.review().answers == 10
    assert sum(step.right for step in steps) == empty.review().right


def test_a_question_that_nobody_can_answer_is_not_put_again(plant):
    first = plant.review().question
    plant.answer(first.id, "")
    assert plant.review().question.id != first.id
    with pytest.raises(latejoin.InputError, match="has an answer"):
        plant.answer(first.id, "good")


def test_a_past_answer_can_be_corrected_and_withdrawn(plant):
    plant.mark("P3", at(plant, 360), at(plant, 399), "leak")
    plant.mark("P2", at(plant, 370), at(plant, 399), "worn")
    wrong = plant.answers("P3")[0]
    plant.correct(wrong.id, "clogged")
    assert plant.status().classes == ["good", "worn", "clogged"]
    plant.correct(wrong.id, "")
    assert plant.status().classes == ["good", "worn"]
    plant.undo()
    assert states(plant)["P3"] == "clogged"


def test_another_word_for_a_class_is_held_back_unless_insisted_on(plant):
    steps = plant.history()
    with pytest.raises(HeldBack, match="may be another word"):
        plant.label(log(("P1", "fine", 300, 399)))
    assert plant.history() == steps
    plant.label(log(("P1", "fine!", 300, 399)))
    assert "fine" in plant.status().classes


def test_a_trace_from_summaries_has_the_extremes_of_the_records(empty):
    records = pump("P1", ("good", 3000), ("worn", 20))
    empty.add([records])
    for points in (4, 400):
        trace = empty.trace("P1", points=points)
        sensor = next(each for each in trace.sensors if each.name == "vibration")
        assert len(trace.times) <= points
        assert (sensor.low.min(), sensor.high.max()) == (
            records.vibration.min(),
            records.vibration.max(),
        )
        assert np.nanmax(trace.severity) == np.nanmax(empty.curves(points=points)["P1"].severity)
    assert empty.trace("P1", at(empty, 5000), at(empty, 6000)).records == 0
