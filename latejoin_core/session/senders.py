"""Which sites a secure sum may be taken over. The server chooses, and the sites check."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from latejoin_core.names import feature_key, label_key
from latejoin_core.schema import Schema
from latejoin_core.session.enough_records import releases_of
from latejoin_core.session.messages import Introduction
from latejoin_core.session.schedule import Exchange
from latejoin_core.session.sums import ALWAYS

Taken = dict[str, tuple[str, ...]]  # by subject: the `identity` of the senders that were summed
CLASS_MEANS, SCALING = "the class means", str(Exchange("scaling", 1, "scaling"))  # two subjects


@dataclass(frozen=True)
class Senders:
    """The sites in one sum. They learn how many hold a class or fill a column, but not which."""

    names: tuple[str, ...]
    holders: dict[str, int]  # by class
    fillers: dict[str, dict[str, int]]  # by class, then by each column that a holder leaves empty
    tables: str  # a hash of their tables' hashes

    @classmethod
    def of(cls, sites: Sequence[Introduction], schema: Schema) -> "Senders":
        classes, columns = schema.classes, {feature_key(name): name for name in schema.features}
        held = sum((site.counts(classes) > 0 for site in sites), np.zeros(len(classes), int))
        holders = dict(zip(classes, held.tolist(), strict=True))
        empty: dict[str, Counter[str]] = {label_key(name): Counter() for name in classes}
        for name, gaps in (each for site in sites for each in site.gaps.items()):
            empty.get(label_key(name), Counter()).update(columns.keys() & map(feature_key, gaps))
        fillers = {
            name: {columns[key]: count - gaps for key, gaps in sorted(lacking.items())}
            for name, count in holders.items()
            if (lacking := empty[label_key(name)])
        }
        tables = hashlib.sha256("".join(site.table_digest for site in sites).encode()).hexdigest()
        return cls(tuple(site.name for site in sites), holders, fillers, tables)

    @property
    def identity(self) -> tuple[str, ...]:
        return self.tables, *self.names

    def thin_classes(self, site: Introduction, least: int) -> list[str]:
        """Those of the site's classes that fewer than `least` of the senders hold."""
        thin = [name for name, holders in self.holders.items() if holders < least]
        return list(compress(thin, site.counts(thin))) if thin else []

    def thin_columns(self, site: Introduction, least: int) -> set[str]:
        """Those that fewer than `least` fill, in one of the site's classes that is not thin."""
        own = compress(self.fillers, site.counts([*self.fillers]))
        counts = (self.fillers[name] for name in own if self.holders[name] >= least > 1)
        return {column for each in counts for column, count in each.items() if count < least}

    def suit(self, site: Introduction) -> bool:
        least = site.min_class_sites
        thin = self.thin_classes(site, least) or self.thin_columns(site, least)
        return len(self.names) >= site.min_sites and not thin


def subject(exchange: Exchange, release: str) -> str:
    """Two sums on one subject must have the same senders, or their difference is a site's own.

    Prototypes and the moments in each space are all images of the same class means.
    """
    if release in ("moments", "prototypes"):
        return CLASS_MEANS
    return str(exchange) if release == ALWAYS else f"the release {release!r}"


def exposed(
    names: Iterable[str], taken: Taken, known: Mapping[str, Introduction]
) -> list[Introduction]:
    """Those whose feature means follow from the sums of scaling and of these sites' class means."""
    differing = {*names} ^ {*taken[SCALING][1:]} if SCALING in taken else set()
    return [known[name] for name in sorted(differing) if len(differing) < known[name].min_sites]


def choose_senders(
    exchange: Exchange,
    releases: Iterable[str],
    sites: Sequence[Introduction],
    schema: Schema,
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
        willing = [s for s in sites if release in (ALWAYS, *releases_of(s, schema))]
        willing = _content([s for s in willing if not before or s.name in before[1:]], schema)
        if about == CLASS_MEANS and _betray(willing, taken, known):
            willing = _content([s for s in willing if s.name in taken[SCALING][1:]], schema)
            willing = [] if _betray(willing, taken, known) else willing
        senders = Senders.of(willing, schema)
        if willing and before in (None, senders.identity):
            chosen[release], taken[about] = senders, senders.identity
        if release == ALWAYS:
            sites = willing if chosen else []
    return chosen


def moment_senders(scaling: Sequence[Introduction], schema: Schema) -> Senders | None:
    """Of the moments that could follow a sum of scaling over these sites, if they all stay."""
    taken = {SCALING: Senders.of(scaling, schema).identity}
    later = Exchange("summaries", 1, "summaries")
    return choose_senders(later, ["moments"], scaling, schema, taken, {}).get("moments")


def _betray(sites: list[Introduction], taken: Taken, known: Mapping[str, Introduction]) -> bool:
    """Whether a sum of their class means would expose a site that insists on being hidden."""
    return any(each.insists for each in exposed((site.name for site in sites), taken, known))


def _content(sites: list[Introduction], schema: Schema) -> list[Introduction]:
    """One site's leaving may make the sum too small for the next."""
    senders = Senders.of(sites, schema)
    staying = [site for site in sites if senders.suit(site)]
    return sites if len(staying) == len(sites) else _content(staying, schema)
