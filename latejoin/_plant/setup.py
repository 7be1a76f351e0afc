"""What a plant was told when it was made, and what its tables have shown since."""

from dataclasses import asdict, dataclass, field, replace

import numpy as np
import pandas as pd

from latejoin._plant.clock import PlantClock
from latejoin._plant.records import StoredRecords
from latejoin._plant.store import Database, fact, set_fact
from latejoin_core.names import feature_key
from latejoin_core.predictor import Predictor
from latejoin_core.preparation import Preparation
from latejoin_core.tables import Table


@dataclass(frozen=True)
class Setup:
    identity: str  # random, and what its shares are known by
    choices: dict[str, str] = field(default_factory=dict)  # how to read its tables, by flag
    by: str | None = None
    running: str | None = None
    healthy: str | None = None
    alarm: tuple[int, int] = (3, 5)
    without: tuple[str, ...] = ()
    synthetic: bool = False

    def preparation(self, model: Predictor) -> Preparation:
        return replace(model.preparation, by=self.by, running=self.running)


@dataclass(frozen=True)
class ColumnLayout:
    """Where a model finds what it needs among the stored columns."""

    features: tuple[str, ...]
    places: list[int]
    preparation: Preparation
    running: int | None  # the place of the column that tells whether a machine runs

    def table(self, stored: StoredRecords, name: str) -> Table:
        identifiers = pd.DataFrame(index=pd.RangeIndex(len(stored)))
        if any(stored.files):
            identifiers["file"] = stored.recordings
        if self.running is not None:
            identifiers[self.preparation.running_column] = stored.values([self.running])[:, 0]
        values = stored.values(self.places)
        rows = np.arange(len(stored)) + 1
        return Table(
            name, self.features, values, None, identifiers, rows, preparation=self.preparation
        )


def setup_of(db: Database) -> Setup:
    stored = fact(db, "setup")
    return Setup(**stored | {name: tuple(stored[name]) for name in ("alarm", "without")})


def clock_of(db: Database) -> PlantClock:
    return PlantClock(**fact(db, "clock", {}))


def keep(db: Database, told: Setup | PlantClock) -> None:
    set_fact(db, "setup" if isinstance(told, Setup) else "clock", asdict(told))


def layout_of(db: Database, model: Predictor) -> ColumnLayout:
    preparation = setup_of(db).preparation(model)
    places = column_places(db, list(model.features))
    running = preparation.running_column
    return ColumnLayout(
        model.features, places, preparation, column_places(db, [running])[0] if running else None
    )


def stored_columns(db: Database) -> list[str]:
    """Every column of numbers that has come. A later fleet may use some that today's does not."""
    return fact(db, "columns", [])


def column_places(db: Database, names: list[str]) -> list[int]:
    """Among the stored columns, which gain those that they lack."""
    columns = stored_columns(db)
    known = len(columns)
    places = {feature_key(name): place for place, name in enumerate(columns)}
    for name in names:
        if feature_key(name) not in places:
            places[feature_key(name)] = len(columns)
            columns.append(name)
    if len(columns) > known:
        set_fact(db, "columns", columns)
    return [places[feature_key(name)] for name in names]
