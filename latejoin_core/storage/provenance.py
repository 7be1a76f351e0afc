"""What a bundle is made of: the federation's model, and what each later pool added to it.

Everything here has an identity that depends on its contents alone, so merging bundles is a union
of sets, and whatever they inherited counts once. A class is known by a key that outlives its name.
"""

import hashlib
import re
from dataclasses import dataclass, replace

import numpy as np

from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.experts import Experts
from latejoin_core.models.network import Network
from latejoin_core.models.parts import Members
from latejoin_core.packing import Array, check, check_shape
from latejoin_core.predictor import Predictor

KEY_LENGTH = 16  # hexadecimal digits: 64 bits tell apart far more classes than any fleet has


@dataclass(frozen=True)
class Trained:
    """What a site trained for one of its classes."""

    output: Array  # its weights in the last layer of the pool's network, then its bias
    experts: tuple[Network, ...]
    scales: tuple[float, ...]  # of those experts
    prototype: Array | None

    def check_fit(self, trunk: Network | None, experts: Experts) -> None:
        width = experts.encoder.widths[-1]
        check_shape("a class's output", self.output, trunk.widths[-2] + 1 if trunk else 0)
        check(0 < len(self.experts) == len(self.scales), "a class has no expert")
        replace(experts, autoencoders=self.experts, scales=np.array(self.scales), owners=())
        check(self.prototype is None or self.prototype.shape == (width,), "a prototype is unsound")


@dataclass(frozen=True)
class ClassSummary:
    """One pool's records of one late class, in the federation's frame."""

    key: str
    count: int
    private: bool = False  # so few distinct records that it must stay at its site
    means: tuple[Array, ...] = ()  # in each space of the moments; once shared, in the inputs alone
    trained: Trained | None = None  # only where the network decides
    held_out: HeldOutScores | None = None  # as multiples of the class's typical score
    blurred: Array | None = None  # the mean in the inputs as it may leave the site
    variance: float = 0.0  # of its records, summed over the whitened inputs; 0 if it is not known
    blurred_in_units: Array | None = None  # likewise; only a large class has one

    def __post_init__(self) -> None:
        check(0 < self.count < 2**53, "a pool's class has no records")
        check(0 <= self.variance < np.inf, "a variance is negative")

    @property
    def has_shape(self) -> bool:
        """Whether it says more than where the class lies in the inputs."""
        return len(self.means) > 1 or self.blurred_in_units is not None


@dataclass(frozen=True)
class PoolSummary:
    """What one onboarding learned from one table."""

    fingerprint: str  # of all its records together, in any order
    records: int
    guidance: str = ""  # a digest of the labels and the like that steered it; empty if none did
    revision: int = 0  # how many earlier readings of the same records it replaced
    known: tuple[str, ...] = ()  # the keys of the late classes that the site already had
    classes: tuple[ClassSummary, ...] = ()
    axes: tuple[Array, ...] = ()  # for each space, A such that AᵀA is the scatter within classes
    degrees_of_freedom: int = 0
    trunk: Network | None = None  # the site's network, with the federation's outputs alone
    displacement: float = 0.0  # how far a known class lay from its centre, squared, beyond chance
    reading: str = ""  # its digest when it was made, which dropping a class does not change
    shared: bool = False  # it holds only what may leave its site, and `fingerprint` is its `mark`

    @property
    def mark(self) -> str:
        """What identifies the pool anywhere."""
        return self.fingerprint if self.shared else concealed(self.fingerprint)

    def __post_init__(self) -> None:
        check(re.fullmatch("[0-9a-f]{16}", self.fingerprint), "a pool has no fingerprint")
        check(self.records > 0 and self.degrees_of_freedom >= 0, "a pool has no records")
        check(self.displacement >= 0, "a distance is negative")


@dataclass(frozen=True)
class Naming:
    """What people have said of a class."""

    name: str | None  # None once it is dropped
    revision: int = 0  # how often a person has changed that
    joined_to: str | None = None  # the key of the class that it was merged or folded into


@dataclass(frozen=True)
class Provenance:
    root: str  # the digest of the bundle that `origin` is the model of
    origin: Predictor
    federated: int  # how many of its classes, the first, are the federation's
    private: bool  # whether that bundle was site-private
    members: tuple[tuple[str, ...], ...]  # for each present class, its keys
    namings: dict[str, Naming]
    pools: tuple[PoolSummary, ...] = ()
    alike: tuple[tuple[str, str], ...] = ()  # keys joined for their statistics

    def __post_init__(self) -> None:
        summarized = {summary.key for pool in self.pools for summary in pool.classes}
        keys = {*self.origin_keys, *summarized, *(key for own in self.members for key in own)}
        keys |= {naming.joined_to for naming in self.namings.values() if naming.joined_to}
        keys |= {key for pair in self.alike for key in pair}
        check(keys <= self.namings.keys() and all(self.members), "a class has no name")
        check(0 < self.federated <= len(self.origin.classes), "the federation has no classes")
        centres = self.origin.parts.get(Gaussians)
        widths = [len(space.ridge) for space in centres.spaces] if centres else []
        for pool in self.pools:
            check(len(pool.axes) <= len(widths), "a pool's scatter is of no space")
            for axes, width in zip(pool.axes, widths, strict=False):
                check_shape("a pool's scatter", axes, None, width)
            for summary in pool.classes:
                check(len(summary.means) in (len(widths), len(widths[:1])), "a class has no mean")
                for mean, width in zip(summary.means, widths, strict=False):
                    check_shape("a pool's mean", mean, width)
                if summary.blurred is not None:
                    check_shape("a pool's mean", summary.blurred, len(self.origin.features))
                if summary.blurred_in_units is not None:
                    check(centres and centres.units, "a pool's mean is of no space")
                    check_shape("a pool's mean", summary.blurred_in_units, widths[-1])
                if summary.trained:
                    summary.trained.check_fit(pool.trunk, self.origin.parts[Experts])
            if pool.trunk:
                pool.trunk.check_fit(len(self.origin.features), self.federated, self.origin.parts)

    @classmethod
    def starting_at(cls, root: str, model: Predictor, added: int, private: bool) -> "Provenance":
        """Of a bundle that is taken as it is: the federation's, or one of format 1."""
        keys = _origin_keys(root, model)
        namings = {key: Naming(name) for key, name in zip(keys, model.classes, strict=True)}
        return cls(root, model, len(keys) - added, private, tuple((key,) for key in keys), namings)

    @property
    def origin_keys(self) -> list[str]:
        return _origin_keys(self.root, self.origin)

    @property
    def places(self) -> dict[str, int]:
        """Each key's place among the present classes."""
        return {key: place for place, own in enumerate(self.members) for key in own}

    @property
    def inherited(self) -> Predictor:
        """The origin, less any of its classes that were since joined or dropped."""
        places = {key: place for place, key in enumerate(self.origin_keys)}
        members = [[places[key] for key in own if key in places] for own in self.members]
        return self.origin.regrouped([own for own in members if own])

    def disclosure(self) -> dict[str, str]:
        """What its holder can read in it: the federation's model, and each pool's summary."""
        if not self.pools:
            return self.origin.disclosure()
        held = "a count of each late class"
        if Gaussians in self.origin.parts:
            held = "a count and a blurred mean of each late class"
        if Gaussians in self.origin.parts and not all(pool.shared for pool in self.pools):
            held += ", and of this site's pools the exact means and how their features vary"
        if any(pool.trunk for pool in self.pools):
            held += "; the networks and experts that late sites trained"
        return self.origin.disclosure() | {"late pools": f"{held}; a hash of each whole table"}

    def renamed(self, members: Members, verdicts: dict[int, str | None]) -> "Provenance":
        """After a person joined these classes, and gave those at some places a name or None."""
        namings = dict(self.namings)
        heads = {place: self.members[own[0]][0] for own in members for place in own}
        for place, keys in enumerate(self.members):
            for key in keys:
                if place not in heads:
                    namings[key] = Naming(None)
                elif place in verdicts or heads[place] != keys[0]:
                    name = verdicts.get(place) or namings[key].name
                    head = None if heads[place] == key else heads[place]
                    namings[key] = Naming(name, namings[key].revision + 1, head)
        joined = tuple(tuple(key for at in own for key in self.members[at]) for own in members)
        return replace(self, members=joined, namings=namings).without_dropped()

    def without_dropped(self) -> "Provenance":
        """Nothing stays of a dropped class but its key, by which a merge knows to drop it too."""
        return self.without_summaries({key for key, one in self.namings.items() if not one.name})

    def without_summaries(self, keys: set[str]) -> "Provenance":
        """This alone is no drop, so a later merge can bring those classes back."""
        pools = tuple(
            replace(pool, classes=tuple(one for one in pool.classes if one.key not in keys))
            for pool in self.pools
        )
        return replace(self, pools=pools)


def concealed(fingerprint: str) -> str:
    """A fingerprint is a sum over records, so the difference of two would be one record's."""
    return hashlib.sha256(fingerprint.encode()).hexdigest()[:KEY_LENGTH]


def _origin_keys(root: str, origin: Predictor) -> list[str]:
    return [f"{root[:KEY_LENGTH]}-{place}" for place in range(len(origin.classes))]
