"""What each button does. Each gives the place that the browser goes to next."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from starlette.datastructures import UploadFile

from latejoin._plant.page.fields import Fields
from latejoin._plant.plant import Plant
from latejoin._plant.results import HistoryStep
from latejoin_core.errors import InputError
from latejoin_core.files import explained

# A class is sent percent-encoded, since a form would alter some characters. These cannot be one.
TYPED = "*typed"
NO_LABEL = "*none"


@dataclass(frozen=True)
class NextScreen:
    done: HistoryStep | None
    path: str = ""  # by default, the screen that the form was on
    query: dict[str, object] = field(default_factory=dict)


def acknowledge(plant: Plant, form: Fields) -> NextScreen:
    return NextScreen(plant.acknowledge(form.text("alarm"), form.text("note")))


def acknowledge_ended(plant: Plant, form: Fields) -> NextScreen:
    plant.acknowledge_ended(form.text("alarms").split())
    return NextScreen(None)


def shelve(plant: Plant, form: Fields) -> NextScreen:
    return NextScreen(plant.shelve(form.text("alarm"), form.number("hours"), form.text("note")))


def close(plant: Plant, form: Fields) -> NextScreen:
    alarm = plant.alarm(form.text("alarm"))
    done = plant.close(alarm.id, _condition(form), form.text("note"))
    return NextScreen(done, "/machine", {"name": alarm.machine})


def mark(plant: Plant, form: Fields) -> NextScreen:
    start, end = _stretch(plant, form)
    machine = unquote(form.text("machine"))
    return NextScreen(plant.mark(machine, start, end, _condition(form), form.text("note")))


def zoom(plant: Plant, form: Fields) -> NextScreen:
    start, end = _stretch(plant, form)
    machine = unquote(form.text("machine"))
    return NextScreen(None, "/machine", {"name": machine, "start": start, "end": end})


def answer(plant: Plant, form: Fields) -> NextScreen:
    return NextScreen(plant.answer(form.text("question"), _condition(form)))


def correct(plant: Plant, form: Fields) -> NextScreen:
    return NextScreen(plant.correct(form.count("answer"), _condition(form)), "/history")


def undo(plant: Plant, form: Fields) -> NextScreen:
    return NextScreen(plant.undo(form.count("step")))


def add(plant: Plant, form: Fields) -> NextScreen:
    with _uploads(form) as paths:
        return NextScreen(plant.add(paths), "/")


def label(plant: Plant, form: Fields) -> NextScreen:
    with _uploads(form) as paths:
        return NextScreen(plant.label(paths[0]), "/")


def update(plant: Plant, form: Fields) -> NextScreen:
    with _uploads(form) as paths:
        return NextScreen(plant.update(paths[0]), "/")


ACTS: dict[str, Callable[[Plant, Fields], NextScreen]] = {
    act.__name__: act
    for act in (
        acknowledge,
        acknowledge_ended,
        shelve,
        close,
        mark,
        zoom,
        answer,
        correct,
        undo,
        add,
        label,
        update,
    )
}


def _condition(form: Fields) -> str:
    chosen = form.text("condition")
    typed = form.text("typed").strip()
    if typed and chosen not in ("", TYPED):
        raise InputError("You chose one answer and typed another. Keep one of the two.")
    if not typed and chosen in ("", TYPED):
        raise InputError("Say what it was: choose an answer, or type a name.")
    return "" if chosen == NO_LABEL else typed or unquote(chosen)


def _stretch(plant: Plant, form: Fields) -> tuple[float, float]:
    if not (form.text("from").strip() and form.text("to").strip()):
        raise InputError("Drag across the plot, or type the stretch's start and its end.")
    return plant.stretch(form.text("from"), form.text("to"))


@contextmanager
def _uploads(form: Fields) -> Iterator[list[Path]]:
    """Each keeps its name, which tells its format and stands in the history."""
    uploads = [one for one in form.values.getlist("file") if isinstance(one, UploadFile)]
    if not any(upload.filename for upload in uploads):
        raise InputError("Choose a file first.")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            yield [_copied(upload, Path(scratch, str(at))) for at, upload in enumerate(uploads)]
        except InputError as error:  # the copy's folder means nothing to the user
            error.args = (re.sub(rf"{re.escape(scratch)}\W\d+\W", "", str(error)),)
            raise


def _copied(upload: UploadFile, folder: Path) -> Path:
    name = re.split(r"[/\\:\0]", upload.filename or "")[-1].strip(". ") or "file"
    path = folder / name
    with explained(path):
        folder.mkdir()
        with path.open("wb") as copy:
            shutil.copyfileobj(upload.file, copy)
    return path
