"""The way back from a table's rows to the samples that their features came from."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.names import printable
from latejoin_core.recordings.columns import BLOCK
from latejoin_core.recordings.fault_lines import Analysis
from latejoin_core.recordings.folders import files_in
from latejoin_core.recordings.formats import opened
from latejoin_core.recordings.options import Options
from latejoin_core.recordings.recipe import Extraction
from latejoin_core.recordings.records import opened_waveform
from latejoin_core.recordings.speeds import Tachometer
from latejoin_core.recordings.waveform import Waveform


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A record's samples, or the start of a long one's."""

    samples: np.ndarray  # (channels, samples)
    recipe: Extraction  # for its channels and its rate
    analysis: Analysis | None = None  # of these samples, if the features are of fault lines


@dataclass(frozen=True, eq=False)
class Excerpts:
    source: Path
    options: Options
    files: np.ndarray  # (records,) each one's path within the source
    starts: np.ndarray  # (records,) each one's first sample

    def read(self, rows: np.ndarray) -> list[Excerpt]:
        """For each row, from 1. Each file is read once, and again from disk."""
        places = rows - 1
        found = dict[int, Excerpt | None]()
        with files_in(self.source, self.options.encoding) as files:
            for file in (file for file in files if str(file.path) in self.files[places]):
                with opened(file, self.options) as recording:
                    waveform, tachometer = opened_waveform(recording, self.options, file.path.name)
                    for place in places[self.files[places] == str(file.path)]:
                        found[place] = self._excerpt(waveform, tachometer, self.starts[place])
        if missing := [self.files[place] for place in places if not found.get(place)]:
            raise InputError(f"{printable(missing[0])} has changed or gone since it was read.")
        return [excerpt for place in places if (excerpt := found[place])]

    def _excerpt(
        self, waveform: Waveform, tachometer: Tachometer | None, start: int
    ) -> Excerpt | None:
        recipe = waveform.recipe
        for stretch in waveform.stretches:
            for at in np.flatnonzero(stretch.spans[:, 0] == start).tolist():
                first = at * stretch.size
                if not (tachometer and recipe.rate):
                    return Excerpt(stretch.read((first, first + min(stretch.size, BLOCK))), recipe)
                speed = tachometer(*stretch.spans[at] / waveform.length)
                analysis = Analysis.of(self.options.lines, stretch.size, recipe.rate, speed)
                _, size = analysis.pieces[0]
                samples = stretch.read((first, first + size))
                return Excerpt(samples, recipe, replace(analysis, length=size))
        return None
