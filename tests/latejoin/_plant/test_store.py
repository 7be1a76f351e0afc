"""Nothing that was confirmed is lost, and nothing half done is kept."""

import multiprocessing
import os
import shutil
import signal
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import pytest

import latejoin
from latejoin._plant import store
from latejoin._plant.plant import Plant
from tests.pumps import hour, log, pump

forking = pytest.mark.skipif(sys.platform != "linux", reason="it forks")
AWKWARD = "<b>'; DROP TABLE steps; --\x1b[31m {0} %s é"


def contents(folder):
    with closing(sqlite3.connect(folder / store.FILE)) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return list(db.iterdump())


def in_a_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    return child


def status_of(work):
    child = in_a_child(work)
    child.join()
    return child.exitcode


def watching_statements(listen):
    """For the rest of this process."""
    connect = sqlite3.connect

    def traced(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_trace_callback(listen)
        return db

    sqlite3.connect = traced


ACTS = {
    "add": lambda plant: plant.add([pump("P1", ("worn", 300), start=390)]),
    "label": lambda plant: plant.label(log(("P3", "clogged", 360, 399))),
    "undo": lambda plant: plant.undo(),
}


@forking
@pytest.mark.parametrize("act", ACTS)
def test_a_kill_before_any_write_leaves_the_plant_as_it_was(plant, act):
    before = contents(plant.folder)

    def killed_at(moment):
        writes = count()

        def listen(statement):
            is_write = statement.startswith(("INSERT", "REPLACE", "UPDATE", "DELETE", "COMMIT"))
            if is_write and (next(writes) == moment or (moment == -1 and statement == "COMMIT")):
                os.kill(os.getpid(), signal.SIGKILL)

        watching_statements(listen)
        ACTS[act](plant)

    for moment in (1, 4, 9, 16, -1):
        assert status_of(lambda moment=moment: killed_at(moment)) == -signal.SIGKILL
        assert contents(plant.folder) == before
    assert ACTS[act](Plant(plant.folder)).kind == act


@forking
def test_a_kill_at_any_moment_loses_no_step_that_was_confirmed(plant):
    alarm = plant.status().alarms[0].id
    confirmed = []
    for turn in range(12):
        ours, theirs = multiprocessing.Pipe()

        def work(theirs=theirs):
            for number in count():
                theirs.send(plant.acknowledge(alarm, f"note {number}"))

        child = in_a_child(work)
        confirmed.append(ours.recv())
        child.join(turn * 0.0013)
        child.kill()
        child.join()
        while ours.poll():
            confirmed.append(ours.recv())
        assert all(step in plant.history(limit=10_000) for step in confirmed[-2:])
    assert set(confirmed) <= set(plant.history(limit=10_000))
    assert all(step.summary for step in plant.history(limit=10_000))
    contents(plant.folder)


@forking
@pytest.mark.parametrize("room", [0, 20_000, 40_000])
@pytest.mark.parametrize("act", ["add", "label"])
def test_a_full_disk_is_named_and_changes_nothing(plant, act, room):
    import resource

    before = contents(plant.folder)

    def work():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        with pytest.raises(store.StoreError, match=r"room.*Nothing was changed"):
            ACTS[act](plant)

    assert status_of(work) == 0
    assert contents(plant.folder) == before
    ACTS[act](plant)


@forking
def test_a_scheduler_adds_beside_a_person_who_answers(plant):
    def scheduler():
        for start in range(400, 460, 10):
            Plant(plant.folder).add([pump("P1", ("good", 70), start=400)[: start - 390]])

    def mark(start):
        return plant.mark("P3", *plant.stretch(str(hour(start)), str(hour(start + 9))), "clogged")

    children = [in_a_child(scheduler), in_a_child(scheduler)]
    with ThreadPoolExecutor(3) as pool:
        marks = list(pool.map(mark, (360, 370, 380)))
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0, 0]
    assert plant.status().records == 1260
    assert {step.id for step in marks} <= {answer.step for answer in plant.answers()}
    assert "clogged" in Plant(plant.folder).status().confirmed


def test_reading_changes_nothing_and_waits_for_no_writer(plant):
    before = contents(plant.folder)
    with closing(sqlite3.connect(plant.folder / store.FILE, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        plant.around(plant.review().question.id)
        plant.alarm(plant.status().alarms[0].id)
        assert plant.curves() and plant.trace("P1") and plant.history() and plant.answers()
    assert contents(plant.folder) == before


def test_text_stays_text(empty):
    empty.add([pump(AWKWARD, ("good", 50), ("clogged", 20))])
    alarm = empty.status().alarms[0]
    empty.acknowledge(alarm.id, AWKWARD)
    empty.close(alarm.id, AWKWARD + "!")
    (closed,) = (one for one in Plant(empty.folder).alarms(AWKWARD) if one.state == "closed")
    assert closed.machine == closed.note == closed.finding == AWKWARD
    assert AWKWARD in empty.status().classes
    with pytest.raises(latejoin.InputError, match="not valid Unicode"):
        empty.mark(AWKWARD, closed.start, closed.end, "good", "\ud800")
    with pytest.raises(latejoin.InputError, match="no longer there"):
        empty.acknowledge("1 OR 1=1")


def test_a_plant_is_never_made_over_another(plant, fleet):
    with pytest.raises(latejoin.InputError, match="already holds a plant"):
        Plant.create(plant.folder, fleet)
    with pytest.raises(latejoin.InputError, match="also an input"):
        plant.bundle(plant.folder / store.FILE)
    assert plant.status().records == 1200


def test_an_interrupted_start_can_be_repeated(tmp_path, fleet):
    (tmp_path / store.FILE).touch()
    with pytest.raises(latejoin.InputError, match="no plant's folder"):
        Plant(tmp_path)
    assert Plant.create(tmp_path, fleet).status().records == 0


def test_a_later_format_and_a_damaged_file_are_named(plant, tmp_path):
    later = shutil.copytree(plant.folder, tmp_path / "later")
    with closing(sqlite3.connect(later / store.FILE)) as db:
        db.execute(f"PRAGMA user_version = {store.FORMAT + 1}")
    with pytest.raises(latejoin.InputError, match="Upgrade latejoin"):
        Plant(later)
    (later / store.FILE).write_bytes(b"flow,pressure\n" * 100)
    with pytest.raises(latejoin.InputError, match="damaged"):
        Plant(later)
