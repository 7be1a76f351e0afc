"""Which sites a secure sum may be taken over. The server chooses, and the sites check."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from latejoin_core.session.messages import Introduction
from latejoin_core.session.schedule import Exchange
from latejoin_core.session.sums import ALWAYS

Taken = dict[str, tuple[str, ...]]  # by subject: the `identity` of the senders that were summed
CLASS_MEANS, SCALING = "the class means", str(Exchange("scaling", 1, "scaling"))  # two subjects


@dataclass(frozen=True)
class Senders:
    """The sites in one sum. They learn how many of them hold each class, but not which."""

    names: tuple[str, ...]
    holders: dict[str, int]  # by class
    tables: str  # a hash of their tables' hashes

    @classmethod
    def of(cls, sites: Sequence[Introduction], classes: Sequence[str]) -> "Senders":
        holders = sum((site.counts(classes) > 0 for site in sites), np.zeros(len(classes), int))
        tables = hashlib.sha256("".join(site.table_digest for site in sites).encode()).hexdigest()
        names = tuple(site.name for site in sites)
        return cls(names, dict(zip(classes, holders.tolist(), strict=True)), tables)

    @property
    def identity(self) -> tuple[str, ...]:
        return self.tables, *self.names

    def thin_classes(self, site: Introduction, least: int) -> list[str]:
        """Those of the site's classes that fewer than `least` of the senders hold."""
        thin = [name for name, holders in self.holders.items() if holders < least]
        return list(compress(thin, site.counts(thin))) if thin else []

    def suit(self, site: Introduction) -> bool:
        enough = len(self.names) >= site.min_sites
        return enough and not self.thin_classes(site, site.min_class_sites)


def subject(exchange: Exchange, release: str) -> str:
    """Two sums on one subject must have the same senders, or their difference is a site's own.

    Prototypes and the moments in each space are all images of the same class means.
    """
    if release in ("moments", "prototypes"):
        return CLASS_MEANS
    return str(exchange) if release == ALWAYS else f"the release {release!r}"


def exposed(
    senders: Senders, taken: Taken, known: Mapping[str, Introduction]
) -> list[Introduction]:
    """Those whose feature means follow from the sums of scaling and of these sites' class means."""
    differing = {*senders.names} ^ {*taken[SCALING][1:]} if SCALING in taken else set()
    return [known[name] for name in sorted(differing) if len(differing) < known[name].min_sites]


def choose_senders(
    exchange: Exchange,
    releases: Iterable[str],
    sites: Sequence[Introduction],
    classes: Sequence[str],
    taken: Taken,
    known: Mapping[str, Introduction],
) -> dict[str, Senders]:
    """The most of these sites for each release, where any will do. Earlier releases come first.

    `known` has every site of the sums that were `taken` before.
    """
    chosen, taken = dict[str, Senders](), dict(taken)
    known = {**known, **{site.name: site for site in sites}}
    for release in dict.fromkeys((ALWAYS, *releases)):
        about = subject(exchange, release)
        before = taken.get(about)
        willing = [site for site in sites if release == ALWAYS or release in site.releases]
        willing = _content([s for s in willing if not before or s.name in before[1:]], classes)
        senders = Senders.of(willing, classes)
        at_stake = exposed(senders, taken, known) if about == CLASS_MEANS else []
        if willing and before in (None, senders.identity) and not any(s.insists for s in at_stake):
            chosen[release], taken[about] = senders, senders.identity
        if release == ALWAYS:
            sites = willing if chosen else []
    return chosen


def _content(sites: list[Introduction], classes: Sequence[str]) -> list[Introduction]:
    """One site's leaving may make the sum too small for the next."""
    senders = Senders.of(sites, classes)
    staying = [site for site in sites if senders.suit(site)]
    return sites if len(staying) == len(sites) else _content(staying, classes)
