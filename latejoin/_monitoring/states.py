"""What can be said of one record. A state from 0 is a class, and after those, unfamiliar."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from latejoin_core.models.healthy_band import HealthyBand
from latejoin_core.models.healthy_state import HealthyState, Machines
from latejoin_core.names import healthy_by_name, healthy_class, quoted
from latejoin_core.predictor import Predictor

HEALTHY = -1
UNDECIDED = -2  # its empty cells decide between healthy and a fault
HELD = -3  # only a slow sensor's reading, which an earlier record also had, makes it a fault
STOPPED = -4
EMPTY = -5  # most of its cells are
REPEATED = -6  # every sensor is frozen

UNFAMILIAR, SILENT, FROZEN = "unfamiliar", "silent", "frozen"
_WORDS = {UNDECIDED: "undecided", STOPPED: "stopped", EMPTY: SILENT, REPEATED: FROZEN}


@dataclass(frozen=True, eq=False)
class Criteria:
    """A model, and which of its classes raise no alarm."""

    model: Predictor
    healthy: tuple[int, ...]
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, model: Predictor, given: object = None) -> "Criteria":
        """The first of the given classes, or the likely one, becomes the model's healthy class."""
        named, notes = model.healthy if given is None else given, tuple[str, ...]()
        if named is None:
            named = [*filter(None, [healthy_by_name(model.classes)])]
            outcome = (
                f"{quoted(named[0])} is taken for it" if named else "every class raises an alarm"
            )
            notes = (f"The bundle names no healthy class, so {outcome}. Name it with --healthy.",)
        listed = named if isinstance(named, list | tuple) else [named]
        names = [healthy_class(str(one), model.classes) for one in listed]
        if names and model.healthy not in names:
            model = model.with_healthy(names[0])
        return cls(model, tuple(map(model.classes.index, names)), notes)

    @property
    def unfamiliar(self) -> int:
        return len(self.model.classes)

    @property
    def usual(self) -> int:
        """The healthy class that the histories are of."""
        return self.machines.histories[0].place

    @cached_property
    def machines(self) -> Machines:
        return Machines([one for one in self.model.site.histories if one.place in self.healthy])

    def state_of(self, machine: str) -> HealthyState | None:
        if machine not in self._states:
            self._states[machine] = self.machines.state_of(machine)
        return self._states[machine]

    def band_of(self, machine: str) -> HealthyBand:
        """From its history, or else from the healthy classes, or else from all records."""
        state = self.state_of(machine)
        return state.band.completed_by(self._band) if state else self._band

    def words(self, states: np.ndarray, conditions: np.ndarray) -> pd.Index:
        """Each record's condition as a person reads it."""
        names = pd.Index([*self.model.classes, UNFAMILIAR, *_WORDS.values()])
        places = conditions.copy()
        for place, state in enumerate(_WORDS, self.unfamiliar + 1):
            places[states == state] = place
        return names[places]

    @cached_property
    def _states(self) -> dict[str, HealthyState | None]:
        return {}

    @cached_property
    def _band(self) -> HealthyBand:
        bands = [self.model.band_of(place) for place in self.healthy]
        if not bands:
            return HealthyBand(self.model.scaler.means[None], self.model.scaler.scales)
        levels = np.vstack([band.levels for band in bands])
        return HealthyBand(levels, np.max([band.deviations for band in bands], axis=0))
