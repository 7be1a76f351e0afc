"""The bundles that a plant keeps: each fleet's that it was given, and the model now in force."""

from dataclasses import dataclass
from functools import cached_property

from latejoin._monitoring.states import Criteria
from latejoin._plant.naming import healthy_name
from latejoin._plant.setup import setup_of
from latejoin._plant.store import Database
from latejoin_core.storage.bundle import Bundle, from_bytes


@dataclass(frozen=True)
class _InForce:
    bundle: Bundle
    healthy: str

    @cached_property
    def criteria(self) -> Criteria:
        is_class = self.healthy in self.bundle.classes
        return Criteria.of(self.bundle.model, self.healthy if is_class else None)


class Models:
    """It opens a bundle once, and again only when the folder holds another."""

    def __init__(self) -> None:
        self._in_force: dict[str, _InForce] = {}
        self._fleets: dict[str, Bundle] = {}

    def fleet(self, db: Database) -> Bundle:
        """The last that was given and not undone."""
        step, digest = db.execute(
            "SELECT step, digest FROM fleets JOIN steps ON id = step WHERE NOT undone "
            "ORDER BY step DESC LIMIT 1"
        ).fetchone()
        if (bundle := self._fleets.get(digest)) is None:
            (stored,) = db.execute("SELECT bundle FROM fleets WHERE step = ?", [step]).fetchone()
            bundle = from_bytes(stored, "the plant's copy of the fleet's bundle")
            self._fleets = {digest: bundle}
        return bundle

    def current(self, db: Database) -> Bundle:
        return self._opened(db).bundle

    def criteria(self, db: Database) -> Criteria:
        return self._opened(db).criteria

    def keep_fleet(self, db: Database, step: int, bundle: Bundle) -> None:
        db.execute("INSERT INTO fleets VALUES (?, ?, ?)", [step, bundle.digest, bundle.to_bytes()])

    def put_in_force(self, db: Database, bundle: Bundle) -> bool:
        """Whether it differs from the model so far."""
        if db.execute("SELECT 1 FROM model WHERE digest = ?", [bundle.digest]).fetchone():
            return False
        db.execute("REPLACE INTO model VALUES (1, ?, ?)", [bundle.digest, bundle.to_bytes()])
        self._in_force = {bundle.digest: _InForce(bundle, healthy_name(bundle, setup_of(db)))}
        return True

    def _opened(self, db: Database) -> _InForce:
        (digest,) = db.execute("SELECT digest FROM model").fetchone()
        if (opened := self._in_force.get(digest)) is None:
            (stored,) = db.execute("SELECT bundle FROM model").fetchone()
            bundle = from_bytes(stored, "the plant's model")
            opened = _InForce(bundle, healthy_name(bundle, setup_of(db)))
            self._in_force = {digest: opened}
        return opened
