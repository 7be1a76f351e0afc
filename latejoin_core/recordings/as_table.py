"""A folder of recordings wherever a table is taken."""

from pathlib import Path
from typing import Any

from latejoin_core.files import PathLike
from latejoin_core.names import printable
from latejoin_core.recordings.extraction import Options, extract_folder
from latejoin_core.recordings.recipe import Extraction
from latejoin_core.tables.choices import chosen
from latejoin_core.tables.frames import frame_sheet
from latejoin_core.tables.headers import Request
from latejoin_core.tables.sheet import Sheet


def recordings_sheet(source: PathLike, request: Request, encoding: str | None) -> Sheet:
    """Extract as the wanted features say or, if any will do, as the user chose."""
    window, rate = (_number(request, name, chosen(name, source)) for name in ("window", "rate"))
    window = int(window) if window and window.is_integer() else window
    recipe, channels = Extraction.of(request.features or ()), None
    if request.features and recipe is None:
        raise request.refusal(
            "is taken for recordings, but the bundle's features did not come from `latejoin "
            "features`. Give a table with those features. If it is zipped, unpack it."
        )
    if recipe:
        if window not in (None, recipe.window) or rate not in (None, recipe.rate or rate):
            given = Extraction(recipe.channels, window or recipe.window, rate or recipe.rate)
            raise request.refusal(f"would give {given}, but the bundle has {recipe}.")
        window, rate, channels = recipe.window, recipe.rate, recipe.channels
    options = Options(window, rate, chosen("label_from", source) or "folder", encoding, channels)
    frame, warnings = extract_folder(Path(source).expanduser(), options)
    if "label" in frame:
        frame = frame.rename(columns={"label": request.label or "label"})
    elif request.label is not None and not request.optional_label:
        raise request.refusal(
            "gives its recordings no labels. Put each in a folder named after its condition, or "
            "pass --label-from name. If it holds a table, give that file itself."
        )
    if window:
        starts = frame.groupby("file").cumcount() * window
        places = " [" + starts.astype(str) + ":" + (starts + window).astype(str) + "]"
        frame.insert(1, "window", frame["file"] + places)
    sheet = frame_sheet(frame, request)
    sheet.warnings += warnings
    return sheet


def _number(request: Request, name: str, text: str | None) -> Any:
    try:
        return None if text is None else float(text)
    except ValueError:
        raise request.refusal(
            f"cannot have the {name} {printable(str(text))}. Give a number."
        ) from None
