"""Recordings wherever a table is taken: a folder, one file, or an array of samples."""

from pathlib import Path
from typing import Any

import numpy as np

from latejoin_core.files import PathLike
from latejoin_core.names import feature_key, printable
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.recordings.excerpts import Excerpts
from latejoin_core.recordings.extraction import extract_recordings
from latejoin_core.recordings.options import Options, channel_list
from latejoin_core.recordings.recipe import Extraction
from latejoin_core.tables.choices import audience, chosen
from latejoin_core.tables.frames import frame_sheet
from latejoin_core.tables.headers import TableRequest
from latejoin_core.tables.series_columns import BETWEEN_FILES


def recordings_sheet(
    source: PathLike | np.ndarray, request: TableRequest
) -> tuple[Sheet, Excerpts | None]:
    """Extract as the wanted features say or, if any will do, as the user chose."""
    options = _options("" if isinstance(source, np.ndarray) else source, request)
    extracted = extract_recordings(source, options)
    frame, window = extracted.frame, extracted.account["window"]
    if not request.features and (tell := audience.get()):
        tell(f"Read {request.name}. {' '.join(extracted.sentences)}")
    if "label" in frame:
        frame = frame.rename(columns={"label": request.label or "label"})
    elif request.label is not None and not request.optional_label:
        raise request.refusal(
            "gives its recordings no labels. Put each in a folder named after its condition, or "
            "pass --label-from name. If it holds a table, give that file itself."
        )
    starts = np.concatenate([records.starts for records in extracted.files.values()])
    if window:
        places = [f" [{start}:{start + window}]" for start in starts.tolist()]
        frame.insert(1, "window", frame["file"] + places)
    sheet = frame_sheet(frame, request)
    sheet.warnings += extracted.warnings(labelled=request.label is not None)
    if request.features and not isinstance(source, np.ndarray):
        path, files = Path(source).expanduser().absolute(), frame["file"].to_numpy()
        return sheet, Excerpts(path, extracted.options, files, starts)
    return sheet, None


def _options(source: PathLike, request: TableRequest) -> Options:
    window, rate = (_number(request, name, chosen(name, source)) for name in ("window", "rate"))
    window = int(window) if window and window.is_integer() else window
    recipe = Extraction.of(request.features or ())
    if request.features and recipe is None:
        raise request.refusal(
            "is taken for recordings, but the bundle's features did not come from `latejoin "
            "features`. Give a table with those features. If it is zipped, unpack it."
        )
    if recipe:
        if window not in (None, recipe.window) or rate not in (None, recipe.rate or rate):
            given = Extraction(recipe.channels, window or recipe.window, rate or recipe.rate)
            raise request.refusal(f"would give {given}, but the bundle has {recipe}.")
        window, rate = recipe.window, recipe.rate
    label_from, channels = chosen("label_from", source) or "folder", chosen("channels", source)
    time = chosen("time", source)
    time = None if feature_key(time or "") in BETWEEN_FILES else time
    return Options(window, rate, label_from, request.encoding, channel_list(channels), time, recipe)


def _number(request: TableRequest, name: str, text: str | None) -> Any:
    try:
        return None if text is None else float(text)
    except ValueError:
        raise request.refusal(
            f"cannot have the {name} {printable(str(text))}. Give a number."
        ) from None
