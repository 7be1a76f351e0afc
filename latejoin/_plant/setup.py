"""What a plant was told when it was made, and what its tables have shown since."""

from dataclasses import asdict, dataclass, field

from latejoin._plant.clock import PlantClock
from latejoin._plant.store import Database, fact, set_fact
from latejoin_core.names import feature_key


@dataclass(frozen=True)
class Setup:
    identity: str  # random, and what its shares are known by
    choices: dict[str, str] = field(default_factory=dict)  # how to read its tables, by flag
    running: str | None = None
    healthy: str | None = None
    alarm: tuple[int, int] = (3, 5)
    without: tuple[str, ...] = ()


def setup_of(db: Database) -> Setup:
    stored = fact(db, "setup")
    return Setup(**stored | {name: tuple(stored[name]) for name in ("alarm", "without")})


def clock_of(db: Database) -> PlantClock:
    return PlantClock(**fact(db, "clock", {}))


def keep(db: Database, told: Setup | PlantClock) -> None:
    set_fact(db, "setup" if isinstance(told, Setup) else "clock", asdict(told))


def stored_columns(db: Database) -> list[str]:
    """Every column of numbers that has come. A later fleet may use some that today's does not."""
    return fact(db, "columns", [])


def column_places(db: Database, names: list[str]) -> list[int]:
    """Among the stored columns, which gain those that they lack."""
    columns = stored_columns(db)
    places = {feature_key(name): place for place, name in enumerate(columns)}
    for name in names:
        if feature_key(name) not in places:
            places[feature_key(name)] = len(columns)
            columns.append(name)
            set_fact(db, "columns", columns)
    return [places[feature_key(name)] for name in names]
