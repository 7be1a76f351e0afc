"""The facts of each screen. The template of the same name words them. None of this writes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from latejoin._monitoring.states import FROZEN
from latejoin._plant.page import periods, plots
from latejoin._plant.page.fields import Fields
from latejoin._plant.page.periods import Period
from latejoin._plant.page.timelines import EVERY, MachineTimeline, with_constant_sensors_first
from latejoin._plant.plant import Plant
from latejoin._plant.results import MachineStatus, Status, Trace
from latejoin_core.errors import InputError
from latejoin_core.names import quoted

MACHINES_AT_ONCE = 200
ROWS_AT_ONCE = 50
SENSORS_AT_ONCE = 8
SENSORS_OF_A_STRETCH = slice(5)
SMALL_PLOT_POINTS = 120

Facts = dict[str, object]
Screen = Callable[[Plant, Status, Fields], Facts]
Item = TypeVar("Item")


@dataclass(frozen=True)
class ListPart(Generic[Item]):
    """As much of a long list as a screen shows."""

    items: Sequence[Item]
    skipped: int
    size: int
    has_more: bool

    @classmethod
    def of(cls, items: Sequence[Item], query: Fields, size: int) -> "ListPart[Item]":
        skipped = query.count("skip", 0)
        if skipped >= len(items):  # the list has shrunk
            skipped = 0
        return cls(items[skipped : skipped + size], skipped, size, len(items) > skipped + size)


def machines(plant: Plant, status: Status, query: Fields) -> Facts:
    failed = [delivery for delivery in plant.deliveries() if delivery.error]
    if not status.machines:
        return {"failed": failed}
    period = periods.asked_for(query, status.machines, status.clock)
    part = ListPart.of(status.machines, query, MACHINES_AT_ONCE)
    names = {one.name for one in part.items}
    curves = plant.curves(period.start, period.end, SMALL_PLOT_POINTS, names)
    return {
        "failed": failed,
        "last_add": next(
            (step for step in plant.history(ROWS_AT_ONCE) if step.kind == "add"), None
        ),
        "part": part,
        "period": period,
        "periods": periods.offered(status.machines, status.clock),
        "ticks": plots.time_ticks(period, status.clock),
        "plots": {name: plots.small_severity_plot(own, period) for name, own in curves.items()},
    }


def machine(plant: Plant, status: Status, query: Fields) -> Facts:
    own = _machine(status, query.text("name"))
    whole = Period.of([own])
    period = periods.asked_for(query, [own], status.clock)
    trace = plant.trace(own.name, period.start, period.end)
    part = ListPart.of(trace.sensors, query, SENSORS_AT_ONCE)
    sensors = slice(part.skipped, part.skipped + part.size)
    moves = {
        "Earlier": period.moved(-0.5) if period.start > whole.start else None,
        "Later": period.moved(0.5) if period.end < whole.end else None,
        "Zoom out": period.widened(period.length or whole.length) if period != whole else None,
    }
    return {
        "machine": own,
        "timeline": MachineTimeline.of(plant, status.clock, trace, period, sensors),
        "part": part,
        "periods": periods.offered([own], status.clock),
        "moves": moves,
        "choices": plant.choices(),
    }


def alarms(plant: Plant, status: Status, query: Fields) -> Facts:
    limit = len(status.alarms) + query.count("skip", 0) + ROWS_AT_ONCE + 1
    waiting = {one.id for one in status.alarms}
    past = [one for one in plant.alarms(limit=limit) if one.id not in waiting]
    return {"part": ListPart.of([*status.alarms, *past], query, ROWS_AT_ONCE)}


def alarm(plant: Plant, status: Status, query: Fields) -> Facts:
    own = plant.alarm(query.text("id"))
    closings = [
        answer
        for answer in plant.answers(own.machine, limit=EVERY)
        if (answer.start, answer.end, answer.condition) == (own.start, own.end, own.finding)
    ]
    period, trace = _about(plant, status, own.machine, own.start, own.end)
    if own.condition == FROZEN:
        trace = with_constant_sensors_first(trace, own.start, own.end)
    return {
        "alarm": own,
        "closing": closings[0] if closings else None,
        "timeline": MachineTimeline.of(plant, status.clock, trace, period, SENSORS_OF_A_STRETCH),
        "choices": plant.choices(),
    }


def questions(plant: Plant, status: Status, query: Fields) -> Facts:
    if not status.machines:
        return {"review": None, "question": None}
    review = plant.review()
    question = review.question
    if question is None or (review.enough and "more" not in query):
        return {"review": review, "question": None}
    trace = plant.around(question.id)
    period = Period(float(trace.times[0]), float(trace.times[-1]))
    timeline = MachineTimeline.of(plant, status.clock, trace, period, SENSORS_OF_A_STRETCH)
    return {"review": review, "question": question, "timeline": timeline}


def history(plant: Plant, status: Status, query: Fields) -> Facts:
    limit = query.count("skip", 0) + ROWS_AT_ONCE + 1
    every = plant.answers(limit=EVERY)
    return {
        "part": ListPart.of(plant.history(limit, "adds" in query), query, ROWS_AT_ONCE),
        "guesses": [answer.right for answer in every if answer.right is not None],
        "answered": {answer.step for answer in every},
    }


def answers(plant: Plant, status: Status, query: Fields) -> Facts:
    """Of one step, with the one to correct drawn."""
    step = query.count("step")
    every = plant.answers(step=step, limit=EVERY)[::-1]
    if not every:
        raise InputError(f"No answer of step {step} stands. The history shows what became of it.")
    chosen = next((one for one in every if one.id == query.count("id", 0)), every[0])
    names = [one.name for one in status.machines if chosen.machine in (None, one.name)]
    timeline = None
    if names:
        period, trace = _about(plant, status, min(names), chosen.start, chosen.end)
        timeline = MachineTimeline.of(plant, status.clock, trace, period, SENSORS_OF_A_STRETCH)
    return {
        "answer": chosen,
        "part": ListPart.of(every, query, ROWS_AT_ONCE),
        "drawn": min(names, default=None),
        "timeline": timeline,
        "choices": plant.choices(),
    }


def files(plant: Plant, status: Status, query: Fields) -> Facts:
    return {"deliveries": plant.deliveries()}


SCREENS: dict[str, Screen] = {
    "/": machines,
    "/machine": machine,
    "/alarms": alarms,
    "/alarm": alarm,
    "/questions": questions,
    "/history": history,
    "/answers": answers,
    "/files": files,
}


def _machine(status: Status, name: str) -> MachineStatus:
    for one in status.machines:
        if one.name == name:
            return one
    raise InputError(f"The plant has no machine {quoted(name)}. Choose one from the list.")


def _about(
    plant: Plant, status: Status, name: str, start: float, end: float
) -> tuple[Period, Trace]:
    period = periods.about(start, end, _machine(status, name))
    return period, plant.trace(name, period.start, period.end)
