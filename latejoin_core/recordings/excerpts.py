"""The way back from a table's rows to the samples that their features came from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.names import printable
from latejoin_core.recordings.channels import assign_roles
from latejoin_core.recordings.columns import BLOCK
from latejoin_core.recordings.folders import files_in
from latejoin_core.recordings.formats import opened
from latejoin_core.recordings.options import Options
from latejoin_core.recordings.records import channels_of
from latejoin_core.recordings.samples import bridged


@dataclass(frozen=True, eq=False)
class Excerpts:
    source: Path
    options: Options  # with the recipe
    files: np.ndarray  # (records,) each one's path within the source
    starts: np.ndarray  # (records,) each one's first sample

    def read(self, rows: np.ndarray) -> list[np.ndarray]:
        """Channels × samples for each row, from 1. Each file is read once, and again from disk."""
        recipe, places, found = self.options.recipe, rows - 1, {}
        assert recipe
        with files_in(self.source, self.options.encoding) as files:
            for file in (file for file in files if str(file.path) in self.files[places]):
                with opened(file, self.options) as recording:
                    columns = channels_of(assign_roles(recording.columns, self.options), recipe)
                    readers = [bridged(column, []) for column in columns]
                    size = min(recipe.window or columns[0].length, BLOCK)
                    for place in places[self.files[places] == str(file.path)]:
                        if (stop := self.starts[place] + size) <= columns[0].length:
                            found[place] = np.array([read((stop - size, stop)) for read in readers])
        if missing := [self.files[place] for place in places if place not in found]:
            raise InputError(f"{printable(missing[0])} has changed or gone since it was read.")
        return [found[place] for place in places]
