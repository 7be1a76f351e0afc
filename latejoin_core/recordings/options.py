"""What the user chose about reading recordings."""

from dataclasses import dataclass

import numpy as np

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.recordings.recipe import Extraction

SHORTEST_WINDOW = 8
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

    window: int | None = None
    rate: float | None = None
    label_from: str | None = "folder"  # None for an array
    encoding: str | None = None
    channels: tuple[str, ...] = ()
    time: str | None = None
    recipe: Extraction | None = None

    def __post_init__(self) -> None:
        is_whole = isinstance(self.window, int | np.integer)
        if self.window is not None and not (is_whole and self.window >= SHORTEST_WINDOW):
            raise InputError(f"A window is a whole number of samples, at least {SHORTEST_WINDOW}.")
        if self.rate is not None and not 0 < self.rate < limits.MAX_MAGNITUDE:
            raise InputError("The rate is the number of samples a second, which is above 0.")
        if self.label_from not in (None, *LABEL_SOURCES):
            raise InputError("Labels come from 'folder', 'name', 'prefix' or a level from 1 to 9.")
        if self.recipe and len(self.channels) not in (0, len(self.recipe.channels)):
            raise InputError(f"The bundle has {self.recipe}. Give --channels one for each.")


def channel_list(text: str | None) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, (text or "").split(","))))
