"""What the user chose about reading recordings."""

from dataclasses import dataclass

from latejoin_core.errors import InputError
from latejoin_core.recordings.machine import LINES_EXAMPLE, Line, Speed, Window
from latejoin_core.recordings.recipe import Extraction

NO_CLOCK = "none"
LABEL_SOURCES = {
    "folder": "the folder that holds each file",
    "name": "each file's name",
    "prefix": "each file's name, less its closing number",
    **{str(level): f"folder level {level}" for level in range(1, 10)},
}


@dataclass(frozen=True)
class Options:
    """`channels` and `time` are names, or positions from 1. `recipe` is a bundle's."""

    window: Window | None = None
    rate: float | None = None
    label_from: str | None = "folder"  # None for an array
    encoding: str | None = None
    channels: tuple[str, ...] = ()
    time: str | None = None
    recipe: Extraction | None = None
    resample: float | None = None
    speed: Speed | None = None
    lines: tuple[Line, ...] = ()
    usual_rate: float | None = None  # a bundle's, for a recording that states none

    def __post_init__(self) -> None:
        if self.label_from not in (None, *LABEL_SOURCES):
            raise InputError("Labels come from 'folder', 'name', 'prefix' or a level from 1 to 9.")
        if self.recipe and len(self.channels) not in (0, len(self.recipe.channels)):
            raise InputError(f"The bundle has {self.recipe}. Give --channels one for each.")
        if self.lines and self.speed is None:
            raise InputError("Lines are multiples of the shaft's speed. Give that with --speed.")
        if self.speed is not None and not self.lines:
            raise InputError(f"--speed serves to find fault lines. Add them: {LINES_EXAMPLE}.")
