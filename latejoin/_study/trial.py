"""One seed's split, the models federated on it, and the metrics of the paper's section 3.2."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from latejoin._federating import run_federation
from latejoin_core.errors import InputError
from latejoin_core.models.scaling import Scaler
from latejoin_core.names import listing
from latejoin_core.predictor import Predictor
from latejoin_core.session.federation import Federation
from latejoin_core.settings import Settings
from latejoin_core.storage.bundle import Bundle, load
from latejoin_core.tables import Table

SITES = 3  # established ones, as in the paper

Logits = Callable[[np.ndarray], np.ndarray]  # a classifier of scaled inputs
Row = dict[str, object]  # one measurement, as JSON values


def labels_of(table: Table) -> np.ndarray:
    assert table.labels is not None
    return table.labels


@dataclass(frozen=True)
class Trial:
    """Every table has its true labels. They reach the product only where an experiment says so."""

    settings: Settings
    sites: dict[str, Table]
    pool: Table
    test: Table
    late: tuple[str, ...]
    folder: Path

    def scaled(self, scaling: str) -> "Trial":
        return replace(self, settings=self.settings.updated({"scaling": scaling}))

    def federate(self, method: str) -> None:
        federation = Federation(self.sites, self.settings.updated({"method": method}))
        bundle = run_federation(federation, "inprocess")
        if lost := set(labels_of(self.test)) - {*bundle.classes, *self.late}:
            raise InputError(
                f"No site may describe {listing(sorted(lost))}. Lower min-class-records."
            )
        bundle.save(self.bundle_path(method))

    def bundle_path(self, method: str) -> Path:
        return self.folder / f"{self.settings.scaling}-{method}.bundle"

    def arrival(self, method: str) -> "JoiningSite":
        """The joining site with its whole pool, and the bundle that `method` left behind."""
        base = load(self.bundle_path(method))
        tables = (self.pool, self.test, *self.sites.values())
        pool, test, *sites = (table.with_features(base.features) for table in tables)
        return JoiningSite(base, tuple(sites), pool, test, self.late)


@dataclass(frozen=True)
class JoiningSite:
    """A joining site that has met the classes in `late`."""

    base: Bundle
    sites: tuple[Table, ...]
    pool: Table
    test: Table
    late: tuple[str, ...]

    def meeting(self, late: Sequence[str]) -> "JoiningSite":
        """The same site, had only these late classes arrived."""
        present = [*self.base.classes, *late]
        pool, test = (
            table.take(np.isin(labels_of(table), present)) for table in (self.pool, self.test)
        )
        return replace(self, pool=pool, test=test, late=tuple(late))

    def with_settings(self, **settings: object) -> "JoiningSite":
        model = self.base.model.with_settings(**settings)
        return replace(self, base=replace(self.base, model=model))

    def scaler_at(self, site: Table) -> Scaler:
        model = self.base.model
        own = model.settings.scaling == "site"
        return model.scaler.refitted(site.values) if own else model.scaler

    @cached_property
    def model(self) -> Predictor:
        """The base model as the joining site reads it."""
        return replace(self.base.model, scaler=self.scaler_at(self.pool))

    @cached_property
    def inputs(self) -> np.ndarray:
        return self.model.scaler.transform(self.pool.values)

    @property
    def novel(self) -> np.ndarray:
        """(records of the pool,) whether each is truly of a late class."""
        return np.isin(labels_of(self.pool), self.late)

    def accuracies(self, expanded: Logits, added: Sequence[str | None]) -> Row:
        """Section 3.2. `added` names the outputs after the base model's.

        Each site reads the one test set through its own scaler. An old record is right only at
        its own output, never at an added one.
        """
        truth, names = labels_of(self.test), np.array([*self.base.classes, *added], dtype=object)
        old = ~np.isin(truth, self.late)

        def right(logits: Logits, site: Table) -> np.ndarray:
            outputs = logits(self.scaler_at(site).transform(self.test.values)).argmax(axis=1)
            return (names[outputs] == truth) & ((outputs < len(self.base.classes)) == old)

        before, after = (
            float(np.mean([right(logits, site)[old] for site in self.sites]))
            for logits in (self.model.logits, expanded)
        )
        joining = right(expanded, self.pool)
        return {
            "base": before,
            "old": after,
            "joining": float(joining[old].mean()),
            "new": float(joining[~old].mean()),
            "forgetting": before - after,
        }
