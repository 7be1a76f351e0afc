"""The bundles that a plant keeps: each fleet's that it was given, and the model now in force."""

import io
import tempfile
from pathlib import Path

from latejoin._plant.store import Database
from latejoin_core.files import explained
from latejoin_core.storage.archive import read_archive
from latejoin_core.storage.bundle import Bundle


class Models:
    """It opens a bundle once, and again only when the folder holds another."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._opened: dict[str, Bundle] = {}

    def fleet(self, db: Database) -> Bundle:
        """The last that was given and not undone."""
        (stored,) = db.execute(
            "SELECT bundle FROM fleets JOIN steps ON id = step WHERE NOT undone "
            "ORDER BY step DESC LIMIT 1"
        ).fetchone()
        return _unpacked(stored)

    def current(self, db: Database) -> Bundle:
        (digest,) = db.execute("SELECT digest FROM model").fetchone()
        if (bundle := self._opened.get(digest)) is None:
            (stored,) = db.execute("SELECT bundle FROM model").fetchone()
            bundle = _unpacked(stored)
            self._opened = {digest: bundle}
        return bundle

    def keep_fleet(self, db: Database, step: int, bundle: Bundle) -> None:
        db.execute("INSERT INTO fleets VALUES (?, ?)", [step, self._packed(bundle)])

    def put_in_force(self, db: Database, bundle: Bundle) -> bool:
        """Whether it differs from the model so far."""
        if db.execute("SELECT 1 FROM model WHERE digest = ?", [bundle.digest]).fetchone():
            return False
        db.execute("REPLACE INTO model VALUES (1, ?, ?)", [bundle.digest, self._packed(bundle)])
        self._opened = {bundle.digest: bundle}
        return True

    def _packed(self, bundle: Bundle) -> bytes:
        with explained(self._folder), tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "model.bundle")
            bundle.save(path)
            return path.read_bytes()


def _unpacked(stored: bytes) -> Bundle:
    bundle, digest, _ = read_archive(io.BytesIO(stored), "bundle", Bundle)  # type: ignore[arg-type]
    vars(bundle).update(digest=digest, original=stored)
    return bundle
