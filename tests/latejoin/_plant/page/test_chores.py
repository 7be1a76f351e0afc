from itertools import pairwise

import pytest

from latejoin._plant.page import chores
from latejoin._plant.page.routes import PlantPage


class StillClock:
    """It moves only while somebody sleeps."""

    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def slices(empty, monkeypatch):
    """The times at which the plant is asked to catch up, which it never finishes."""
    clock = StillClock()
    times = []
    monkeypatch.setattr(chores, "time", clock)
    monkeypatch.setattr(empty, "catch_up", lambda: times.append(clock.now) or True)
    return times


def test_a_waiting_writer_gets_its_turn_between_two_slices(empty, slices):
    own = chores.Chores(empty, None)
    for _ in range(3):
        own.do_round()
    assert [later - earlier > 0.1 for earlier, later in pairwise(slices)] == [True, True]


def test_chores_give_way_to_a_request_but_not_for_ever(visit, empty, slices, monkeypatch):
    visitor = visit(empty)
    show = PlantPage._show

    def slowly(*arguments):
        visitor.chores.do_round()
        return show(*arguments)

    monkeypatch.setattr(PlantPage, "_show", slowly)
    assert visitor.get().status_code == 200
    assert slices[0] >= chores.LONGEST_WAIT


def test_a_fault_in_one_chore_is_shown_and_holds_up_no_other(visit, empty, slices, monkeypatch):
    monkeypatch.setattr(empty, "take_in", lambda inbox: 1 / 0)
    visitor = visit(empty, empty.folder)
    visitor.chores.do_round()
    assert len(slices) == 1
    assert "New records may be missing" in visitor.get().words
