"""A session's estimates of accuracy, as the terminal and the report both give them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from latejoin_core.models.network import Network
from latejoin_core.session.abridging import shown_sites
from latejoin_core.session.assessment import POOLED, accuracy, records_in, summed
from latejoin_core.storage.bundle import Bundle
from latejoin_core.storage.history import Confusion

Row = tuple[str, int, float | None, float | None]  # name, records tested, held out, others alone
HEADER = ("Tested", "Held out", "Others alone")


@dataclass(frozen=True)
class Estimates:
    bundle: Bundle

    @property
    def screens_only(self) -> bool:
        return len(self.bundle.classes) - len(self.bundle.history.added) == 1

    @cached_property
    def held_out(self) -> Confusion:
        return summed(self.bundle.history.assessment.held_out.values())

    @cached_property
    def others_alone(self) -> Confusion:
        return summed(self.bundle.history.assessment.others_alone.values())

    @property
    def overall(self) -> Row:
        return _row("All", self.held_out, self.others_alone)

    @property
    def by_site(self) -> list[Row]:
        found = self.bundle.history.assessment
        return [
            _row(site, confusion, found.others_alone.get(site, {}))
            for site, confusion in found.held_out.items()
            if site != POOLED
        ]

    @property
    def shown_sites(self) -> list[Row]:
        return shown_sites(self.by_site, lambda row: (row[2], row[3] or 0))

    @property
    def by_class(self) -> list[Row]:
        alone = self.others_alone
        return [
            _row(name, {name: row}, {name: alone.get(name, {})})
            for name, row in sorted(self.held_out.items())
        ]

    @property
    def notes(self) -> list[str]:
        """What the figures mean, or why there are none."""
        history = self.bundle.history
        if not history.rounds:
            return ["This bundle is from a release that did not estimate accuracy."]
        if self.screens_only:
            return [
                "The federation has one class, so it has no accuracy to measure. Its model flags "
                "the records that are unlike that class, and a late site can add the first faults."
            ]
        if not self.held_out:
            validated = self.bundle.model.settings.validate
            remedy = (
                "No site had records to spare" if validated else "--validate 0.2 holds some back"
            )
            return [f"Accuracy is not known: the network learned from every record. {remedy}."]
        notes = [
            "Held out: records that the model did not learn from, at a site that it knows. "
            "It reads too high if records were measured in runs and resemble their neighbours."
        ]
        if self.others_alone:
            notes.append(
                "Others alone: a site's records under a model of the other sites, which is what a "
                "late site can expect before onboarding."
            )
        elif self.bundle.model.classifier_kind == Network.kind:
            notes.append(
                "What a late site can expect is not known: no site can be taken out of a network. "
                "That takes the method `adaptive` and the release 'moments'."
            )
        else:
            notes.append("What a late site can expect is not known: no two sites share a class.")
        if len(self.shown_sites) < (sites := len(self.by_site)):
            notes.append(f"Of {sites:,} sites, the least accurate are listed. --json gives all.")
        if POOLED in history.assessment.held_out:
            notes.append(
                "A secure session has no figures by site, and cannot check that the sites mean the "
                "same by their labels."
            )
        if history.changes:
            notes.append("These figures are of the federation's model, before any later change.")
        return notes

    def summary(self) -> dict[str, Any]:
        def figures(row: Row) -> dict[str, Any]:
            return dict(zip(("tested", "held_out", "others_alone"), row[1:], strict=True))

        return figures(self.overall) | {
            "sites": {row[0]: figures(row) for row in self.by_site},
            "classes": {row[0]: figures(row) for row in self.by_class},
        }


def _row(name: str, held_out: Confusion, others_alone: Confusion) -> Row:
    return name, records_in(held_out), accuracy(held_out), accuracy(others_alone)
