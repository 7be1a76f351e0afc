import os
import re
import sqlite3
from contextlib import closing, contextmanager

from latejoin._plant.page.acts import NO_LABEL
from latejoin._plant.store import Store
from tests.pumps import pump

P1 = {"name": "P1"}
MARK = {"act": "mark", "machine": "P1", "from": "2025-03-16", "to": "2025-03-17"}


def alarm_of(plant, machine):
    return plant.alarms(machine)[0]


def test_an_alarm_is_acknowledged_shelved_and_closed(visit, plant):
    visitor = visit(plant)
    alarm = alarm_of(plant, "P2").id

    def send(**form):
        return visitor.post("/alarm", {"id": alarm}, alarm=alarm, **form).words

    assert "Saved. Acknowledged the alarm" in send(act="acknowledge", note="Fitter called")
    assert (plant.alarm(alarm).state, plant.alarm(alarm).note) == ("acknowledged", "Fitter called")
    assert "Shelved until" in send(act="shelve", hours=8)
    assert "not acknowledged" in send(act="shelve", hours=0)
    assert "Say what it was" in send(act="close")
    assert "Found: worn" in send(act="close", condition="worn")
    assert "worn" in plant.status().confirmed


def test_two_typed_days_mark_both_of_them_whole(visit, plant):
    words = visit(plant).post("/machine", P1, **MARK, condition="good").words
    assert "Saved. Marked 48 records of 'P1' as 'good'" in words


def test_a_form_that_fails_comes_back_as_it_was_typed(visit, plant):
    before = plant.history()
    for wrong, cause in [
        ({"to": "soon"}, "soon"),
        ({"to": "2025-03-01"}, "before its start"),
        ({"typed": "leak"}, "chose one answer and typed another"),
    ]:
        form = MARK | {"condition": "good", "note": "Oil changed"} | wrong
        response = visit(plant).post("/machine", P1, **form)
        assert response.status_code == 400
        assert cause in response.words
        assert 'value="Oil changed"' in response.text and 'value="good" checked' in response.text
    assert plant.history() == before


def test_a_full_disk_confirms_nothing(visit, plant, monkeypatch):
    opened = Store._opened

    @contextmanager
    def with_no_room(store, *arguments):
        with opened(store, *arguments) as db:
            db.execute("PRAGMA max_page_count = 1")
            yield db

    with closing(sqlite3.connect(plant.folder / "plant.sqlite")) as db:
        db.execute("VACUUM")
    monkeypatch.setattr(Store, "_opened", with_no_room)
    alarm = alarm_of(plant, "P2").id
    note = "long " * 1900
    response = visit(plant).post("/alarm", {"id": alarm}, act="acknowledge", alarm=alarm, note=note)
    assert response.status_code == 503
    assert "is full" in response.words and "Saved" not in response.words
    assert note in response.text
    assert plant.alarm(alarm).state == "unacknowledged"


def test_a_note_for_an_alarm_that_has_gone_is_given_back(visit, empty):
    form = {"act": "acknowledge", "alarm": "1-gone", "note": "Seal replaced"}
    assert "Seal replaced" in visit(empty).post("/alarm", {"id": "1-gone"}, **form).words


def test_a_slip_is_held_back_and_can_be_insisted_on(visit, plant):
    response = visit(plant).post("/machine", P1, **MARK, typed="godo")
    assert "Yes, it is a condition of its own" in response.words
    assert 'name="typed" value="godo!"' in response.text
    assert "godo" not in plant.choices()


def test_an_answer_is_corrected_and_withdrawn(visit, plant):
    visitor = visit(plant)
    plant.close(alarm_of(plant, "P3").id, "leak")
    answer = plant.answers()[0]
    here = {"step": answer.step}
    visitor.post("/answers", here, act="correct", answer=answer.id, typed="clogged")
    assert plant.choices() == ["good", "worn", "clogged"]
    visitor.post("/answers", here, act="correct", answer=answer.id, condition=NO_LABEL)
    assert plant.choices() == ["good", "worn"]


def test_an_upload_is_known_by_its_own_name_alone(visit, empty):
    visitor = visit(empty)
    table = pump("P1", ("good", 20)).to_csv(index=False)
    words = visitor.post("/files", files={"file": ("../../march.csv", table)}, act="add").words
    assert "Saved. Added 20 records from 'march.csv'." in words
    for act in ("add", "label", "update"):
        response = visitor.post("/files", files={"file": ("notes.csv", "a,b\n1,2\n")}, act=act)
        assert response.status_code == 400
        assert " notes.csv" in response.words and "/notes.csv" not in response.words
        assert "Choose a file first" in visitor.post("/files", act=act).words


def test_the_inbox_is_taken_in_and_its_failures_are_on_the_first_screen(visit, empty, tmp_path):
    inbox = tmp_path / "inbox"
    inbox.mkdir()
    pump("P1", ("good", 20)).to_csv(inbox / "march.csv", index=False)
    (inbox / "notes.csv").write_text("a,b\n1,2\n")
    for path in inbox.iterdir():
        os.utime(path, (0, 0))
    visitor = visit(empty, inbox)
    visitor.chores.do_round()
    words = visitor.get().words
    assert "20 records" in words and "1 file of the inbox could not be added" in words

    inbox.rename(tmp_path / "elsewhere")
    visitor.chores.do_round()
    assert "Cannot read the inbox" in visitor.get("/history").words


def test_the_alarms_that_ended_unseen_are_acknowledged_together(visit, plant):
    plant.add([pump(name, ("good", 60), start=400) for name in ("P2", "P3")])
    visitor = visit(plant)
    listed = re.search(r'name="alarms" value="([^"]*)"', visitor.get("/alarms").text)[1]
    plant.add([pump("P1", ("worn", 20), ("good", 40), start=400)])
    visitor.post("/alarms", act="acknowledge_ended", alarms=listed)
    assert [alarm.machine for alarm in plant.status().alarms] == ["P1"]
