"""Recordings wherever a table is taken: a folder, one file, or an array of samples."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from latejoin_core.files import PathLike
from latejoin_core.names import feature_key
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.recordings.excerpts import Excerpts
from latejoin_core.recordings.extracted import Extracted
from latejoin_core.recordings.extraction import extract_recordings
from latejoin_core.recordings.machine import Machine, Seconds, rate_of
from latejoin_core.recordings.options import Options
from latejoin_core.recordings.recipe import Extraction, line_names
from latejoin_core.tables.choices import audience, chosen
from latejoin_core.tables.frames import frame_sheet
from latejoin_core.tables.headers import TableRequest
from latejoin_core.tables.series_columns import BETWEEN_FILES


def recordings_sheet(
    source: PathLike | np.ndarray, request: TableRequest, remembered: Machine
) -> tuple[Sheet, Excerpts | None, Machine]:
    """Extract as the wanted features say or, if any will do, as the user chose."""
    if isinstance(source, np.ndarray):  # which has no names
        options = _options("", request, replace(remembered, channels=()))
    else:
        options = _options(source, request, remembered)
    extracted = extract_recordings(source, options)
    frame = extracted.frame
    if not request.features and (tell := audience.get()):
        tell(f"Read {request.name}. {' '.join(extracted.sentences)}")
    if "label" in frame:
        frame = frame.rename(columns={"label": request.label or "label"})
    elif request.label is not None and not request.optional_label:
        raise request.refusal(
            "gives its recordings no labels. Put each in a folder named after its condition, or "
            "pass --label-from name. If it holds a table, give that file itself."
        )
    spans = np.concatenate([records.rows.spans for records in extracted.files.values()])
    if options.window:
        places = [f" [{start}:{stop}]" for start, stop in spans.tolist()]
        frame.insert(1, "window", frame["file"] + places)
    sheet = frame_sheet(frame, request)
    sheet.warnings += extracted.warnings(labelled=request.label is not None)
    excerpts = None
    if request.features and not isinstance(source, np.ndarray):
        path = Path(source).expanduser().absolute()
        excerpts = Excerpts(path, options, frame["file"].to_numpy(), spans[:, 0])
    return sheet, excerpts, _machine(extracted)


def _options(source: PathLike, request: TableRequest, remembered: Machine) -> Options:
    choice = partial(chosen, path=source)
    lines = line_names(request.features or ())
    recipe = Extraction.of(request.features or ())
    if request.features and not (recipe or lines):
        raise request.refusal(
            "is taken for recordings, but the bundle's features did not come from `latejoin "
            "features`. Give a table with those features. If it is zipped, unpack it."
        )
    machine = (remembered if lines else Machine()).updated(choice)
    resample = rate_of(choice("resample"))
    if lines and (lack := machine.lack(lines)):
        raise request.refusal(lack)
    if recipe and not lines:
        _check_choices(request, recipe, machine, resample)
    time = choice("time")
    return Options(
        window=recipe.window if recipe else machine.window,
        rate=rate_of(choice("rate")),
        label_from=choice("label_from") or "folder",
        encoding=request.encoding,
        channels=machine.channels,
        time=None if feature_key(time or "") in BETWEEN_FILES else time,
        recipe=recipe,
        resample=resample,
        speed=machine.speed,
        lines=machine.lines,
        usual_rate=remembered.rate,
    )


def _check_choices(
    request: TableRequest, recipe: Extraction, machine: Machine, resample: float | None
) -> None:
    if machine.lines:
        raise request.refusal(f"would give fault lines, but the bundle has {recipe}.")
    rate = resample or recipe.rate
    window = machine.window or recipe.window
    if isinstance(window, Seconds):
        window = round(window.seconds * (rate or machine.rate or 0))
    if (window, rate) != (recipe.window, recipe.rate):
        given = Extraction(recipe.channels, window, rate)
        raise request.refusal(f"would give {given}, but the bundle has {recipe}.")


def _machine(extracted: Extracted) -> Machine:
    """What the site's bundle is to remember. Other features say the rest by their names."""
    options = extracted.options
    rates = extracted.account["recorded_rates"]
    rate = rates[0] if len(rates) == 1 else None
    if not options.lines:
        return Machine(rate=rate)
    count = max(len(one.recipe.channels) for one in extracted.files.values())
    return Machine(options.speed, options.lines, options.window, options.channels, rate, count)
