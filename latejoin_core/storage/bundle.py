"""The one file that a federation leaves behind."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latejoin_core.activity import doing
from latejoin_core.errors import warn
from latejoin_core.files import PathLike, replacing
from latejoin_core.models.healthy import HealthyScores
from latejoin_core.models.site import Site
from latejoin_core.packing import check
from latejoin_core.predictor import Predictor
from latejoin_core.session.metrics import metrics_frame
from latejoin_core.storage.archive import (
    FORMAT_VERSION,
    Opened,
    digest,
    pack_archive,
    read_archive,
    write_archive,
)
from latejoin_core.storage.history import Change, History
from latejoin_core.storage.provenance import Provenance
from latejoin_core.tables import Table, TableSource, read_table

GATHERING = ("merge", "share")  # the actions that build a bundle afresh from its sources


@dataclass(frozen=True, eq=False, repr=False)
class Bundle:
    """A model, the summaries that let a late site extend it, and its history. It holds no rows.

    Public: `classes`, `healthy`, `features`, `method`, `warnings`, `doubts`, `metrics`, `predict`
    and `save`.
    """

    model: Predictor
    history: History = field(default_factory=History)
    provenance: Provenance | None = None  # None until it is changed: see `sources`

    def __post_init__(self) -> None:
        if self.provenance:
            check(len(self.provenance.members) == len(self.classes), "a class has no source")
            check(self.provenance.origin.features == self.model.features, "the features differ")
        self.model.judge(self.model.scaler.means[None])  # refuses a covariance that is none

    def __repr__(self) -> str:
        return f"<Bundle: {self.method}, {len(self.features)} features, classes {self.classes}>"

    @property
    def classes(self) -> list[str]:
        """Class names. Old classes keep their place when new ones are added."""
        return list(self.model.classes)

    @property
    def healthy(self) -> str | None:
        """The class of records with no fault, if `federate` or `onboard` was told it."""
        return self.model.healthy

    @property
    def features(self) -> list[str]:
        return list(self.model.features)

    @property
    def method(self) -> str:
        return self.model.settings.method

    @property
    def warnings(self) -> list[str]:
        """What went amiss in the federated session."""
        return list(self.history.warnings)

    @property
    def doubts(self) -> list[str]:
        """What its makers doubted and nobody has settled since, such as a drift."""
        return [doubt.text for doubt in self.history.doubts]

    def predict(
        self, table: TableSource | np.ndarray, *, quantile: float | None = None
    ) -> pd.DataFrame:
        """Classify and screen each record.

        `table` is a path, a DataFrame, or an array with a column for each of `features`. A bundle
        that was trained on recordings also takes an array of samples × channels.

        The result has the table's index and its identifier columns, then `prediction`,
        `confidence`, `novelty`, `unfamiliar`, `filled` (the count of empty cells), `confirmed`
        (a label has verified that class at this site) and `group` (its provisional group, if any).
        A mostly empty record gets an empty prediction and counts as unfamiliar. `quantile` is the
        share of familiar records meant to pass the screen.
        """
        records = read_table(table, features=self.features, preparation=self.model.preparation)
        warn([*self.doubts, *records.warnings])
        return predictions(self.model.with_settings(quantile=quantile), records)

    def save(self, path: PathLike) -> None:
        """Write the bundle. A failure leaves any previous file whole."""
        doing(f"writing {Path(path).name}")
        if original := vars(self).get("original"):
            with replacing(path) as draft:
                draft.write_bytes(original)
        else:
            write_archive(path, "bundle", self)

    def to_bytes(self) -> bytes:
        """What `save` would write."""
        if original := vars(self).get("original"):
            return original
        file = io.BytesIO()
        pack_archive(file, "bundle", self)
        return file.getvalue()

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """A row for each round of the session. `seconds` is empty in a bundle that was loaded."""
        return metrics_frame(self.history.rounds)

    @cached_property
    def digest(self) -> str:
        return digest(self)

    @cached_property
    def sources(self) -> Provenance:
        """What it is made of. A bundle that does not say is its own origin."""
        added = len(self.history.added)
        private = self.history.site_private
        origin = self.model.with_site(Site())
        return self.provenance or Provenance.starting_at(self.digest, origin, added, private)

    def changed(
        self,
        model: Predictor,
        action: str,
        summary: str,
        *,
        added: tuple[str, ...] = (),
        unnamed: tuple[str, ...] = (),
        site_private: bool = False,
        **recorded: Any,
    ) -> "Bundle":
        """A child of this bundle that records how it was made: `recorded` are fields of `Change`.

        Whoever changes the classes also says what became of `sources`, or the child is its own
        origin.
        """
        change = Change(action, self.digest, summary, **recorded)
        history = replace(
            self.history,
            changes=(*self.history.changes, change),
            added=self.history.added + added,
            unnamed=self.history.unnamed + unnamed,
            site_private=self.history.site_private or site_private,
        )
        alike = (model.features, model.classes) == (self.model.features, self.model.classes)
        return Bundle(model, history, self.sources if alike else None)


def with_healthy_scores(model: Predictor, history: History, names: Sequence[str]) -> Predictor:
    """With what the federation measured of the healthy class. `names` are its own classes."""
    parts, place = model.parts.without(HealthyScores), model.healthy_place
    if place is not None and place < len(names):
        misnamed, records = history.assessment.misnamed(names[place])
        parts = parts.adding(HealthyScores.binormal(place, misnamed, records) if records else None)
    changed = HealthyScores in parts or HealthyScores in model.parts
    return replace(model, parts=parts) if changed else model  # the latter keeps what it worked out


def load(path: PathLike) -> Bundle:
    """Open a bundle. Raises BundleError if it is damaged, foreign, oversized or too new."""
    doing(f"opening {Path(path).name}")
    return _as_stored(read_archive(path, "bundle", Bundle), Path(path).read_bytes)


def from_bytes(stored: bytes, name: str) -> Bundle:
    return _as_stored(read_archive(name, "bundle", Bundle, io.BytesIO(stored)), lambda: stored)


def _as_stored(opened: Opened[Bundle], original: Callable[[], bytes]) -> Bundle:
    """Children name their parent by digest, so an older bundle keeps its own, also when saved."""
    bundle = opened.contents
    vars(bundle)["digest"] = opened.digest
    if opened.version < FORMAT_VERSION:
        vars(bundle)["original"] = original()
    return bundle


def as_bundle(bundle: Bundle | PathLike) -> Bundle:
    return bundle if isinstance(bundle, Bundle) else load(bundle)


def predictions(model: Predictor, table: Table) -> pd.DataFrame:
    doing(f"classifying {table.name}")
    verdicts, usable = model.judge(table.values), table.usable
    groups = [*(group.name for group in model.site.groups), ""]
    results = {
        "prediction": np.where(usable, np.array(model.classes, dtype=object)[verdicts.classes], ""),
        "confidence": np.where(usable, verdicts.confidence, np.nan),
        "novelty": np.where(usable, verdicts.novelty, np.nan),
        "unfamiliar": (verdicts.novelty > model.threshold) | ~usable,
        "filled": table.filled,
        "confirmed": verdicts.confirmed & usable,
        "group": np.array(groups, dtype=object)[np.where(usable, verdicts.groups, -1)],
    }
    return beside_identifiers(table, results)


def beside_identifiers(table: Table, results: dict[str, np.ndarray]) -> pd.DataFrame:
    """The table's identifiers, then the results. A column whose name is taken gets a suffix."""
    carried: dict[str, pd.Series] = {}
    for name, column in table.identifiers.items():
        while name in results or name in carried:
            name += " (input)"
        carried[name] = column
    # In one step: pandas takes longer to add one column than the model takes to judge a record.
    return pd.DataFrame({**carried, **results}, table.identifiers.index, copy=False)
