"""What the server and the sites say to each other. Nothing else crosses a site's boundary."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
from pydantic import PositiveInt

from latejoin_core.limits import MAX_RECORDS
from latejoin_core.models.calibration import ScoreQuantiles, quantile_levels
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.experts import Experts
from latejoin_core.models.moment_sums import moment_sums
from latejoin_core.models.moments import Moments, ThinMoments
from latejoin_core.models.network import Network
from latejoin_core.models.random_units import RandomUnits
from latejoin_core.models.ranks import BINS
from latejoin_core.models.scaling import FeatureStatistics
from latejoin_core.models.score_histograms import SCORE_BINS
from latejoin_core.models.summaries import Prototypes
from latejoin_core.models.symmetric import triangle, triangle_size
from latejoin_core.models.tuning import INVERSE_TEMPERATURES, SHRINKAGES, capacities
from latejoin_core.models.unit_space import UnitSpace
from latejoin_core.names import label_key
from latejoin_core.packing import Array, check
from latejoin_core.preparation import Preparation
from latejoin_core.schema import Schema
from latejoin_core.secure.fixed_point import COUNTS, EXACT, REALS, WEIGHTS, over_records
from latejoin_core.secure.keys import PublicKey
from latejoin_core.session.readings import Readings
from latejoin_core.session.schedule import Exchange
from latejoin_core.session.sums import Arrays, Layout, Term

Release = Literal["prototypes", "fisher", "moments"]
RELEASES: tuple[Release, ...] = get_args(Release)
NETWORK = "network.parameters"  # the name of the classifier's weights in a message
HEALTHY_SQUARES = "moments.healthy"  # each feature's Σx² over the healthy records


def expert_name(label: int | str) -> str:
    """The name of one class's expert's weights in a message."""
    return f"experts.{label}.parameters"


@dataclass(frozen=True)
class Introduction:
    """Part of every reply, so that a site can join or return in any round with no kept state."""

    name: str
    table_digest: str  # changes if the site's records do
    records: dict[str, PositiveInt]  # of each class that it may describe
    scarce: tuple[str, ...]  # classes with too few records: only their names leave
    releases: tuple[Release, ...]
    # Its terms for a secure sum.
    min_sites: PositiveInt = 3
    min_class_sites: PositiveInt = 1  # that hold each of its classes
    insists: bool = False  # that no figure of its own be seen, even at the cost of a release
    withholds_variation: bool = False
    # By class: the columns that it leaves empty. They follow from the table, so are not compared.
    gaps: dict[str, tuple[str, ...]] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        check(
            sum(self.records.values()) <= MAX_RECORDS, "it counts more records than a table holds"
        )

    def continues(self, earlier: "Introduction") -> bool:
        """Whether it has the same records and terms, but for keeping `fisher` or insisting now."""
        without_fisher = tuple(kind for kind in earlier.releases if kind != "fisher")
        releases = without_fisher if self.releases == without_fisher else earlier.releases
        return self == replace(earlier, releases=releases, insists=earlier.insists or self.insists)

    def counts(self, classes: Sequence[str]) -> np.ndarray:
        """The site's records of each of these classes, however it spells them."""
        held = {label_key(name): count for name, count in self.records.items()}
        return np.array([held.get(label_key(name), 0) for name in classes], dtype=np.int64)


def class_counts(sites: Iterable[Introduction], classes: Sequence[str]) -> np.ndarray:
    """Records of each class at each site, (sites, classes)."""
    counts = [site.counts(classes) for site in sites]
    return np.array(counts, dtype=np.int64).reshape(len(counts), len(classes))


@dataclass(frozen=True)
class Request:
    exchange: Exchange
    schema: Schema


@dataclass(frozen=True)
class Reply:
    site: Introduction
    readings: Readings | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class SummedReply(Reply):
    """One that can be stated as sums over sites. A secure session sends just those, masked."""

    @classmethod
    def layout(cls, request: Any) -> Layout:
        """Every sum that the request calls for."""
        raise NotImplementedError

    def addends(self, schema: Schema) -> Arrays:
        """The site's part of each."""
        raise NotImplementedError

    @classmethod
    def candidates(cls, request: Any) -> int:
        """How many models its readings count decisions under."""
        return 0


@dataclass(frozen=True)
class TrainingRequest(Request):
    proximal_mu: float = field(default=0.0, kw_only=True)  # FedProx's μ, if the strategy sets one
    clipping_norm: float = field(default=0.0, kw_only=True)  # the longest update, if it sets one

    def clipped(self, before: Network, after: Network) -> Network:
        """As Flower's `fixedclipping_mod` would, for each network by itself."""
        update = after.parameters - before.parameters
        if not 0 < self.clipping_norm < (norm := float(np.linalg.norm(update))):
            return after
        return Network(after.widths, before.parameters + update * (self.clipping_norm / norm))

    def networks(self) -> dict[str, Network]:
        """By the name of their weights in the message."""
        raise NotImplementedError


@dataclass(frozen=True)
class Update(SummedReply):
    """The reply to a round of training. Its only arrays are weights."""

    examples: int

    def networks(self) -> dict[str, Network]:
        """By the name of their weights in the message."""
        raise NotImplementedError

    @staticmethod
    def records_behind(site: Introduction, classes: Sequence[str]) -> dict[str, int]:
        """The site's records for each network that it trains."""
        raise NotImplementedError

    @classmethod
    def layout(cls, request: TrainingRequest) -> Layout:
        networks = request.networks().items()
        return {name: Term(network.parameters.shape, WEIGHTS) for name, network in networks}

    def addends(self, schema: Schema) -> Arrays:
        records, networks = self.records_behind(self.site, schema.classes), self.networks()
        return {name: networks[name].parameters * np.float64(records[name]) for name in records}


@dataclass(frozen=True)
class SchemaReply(Reply):
    features: tuple[str, ...]
    key: PublicKey | None = None  # in a secure session: what its shares are to be sealed with
    preparation: Preparation = field(default_factory=Preparation)


@dataclass(frozen=True)
class ScalingReply(SummedReply):
    statistics: FeatureStatistics
    powers: Array | None = None  # its `power_sums`, encoded, where sums are exact

    @classmethod
    def layout(cls, request: Request) -> Layout:
        return {"powers": Term((3, len(request.schema.features)), EXACT)}

    def addends(self, schema: Schema) -> Arrays:
        if self.powers is None:
            return {"powers": np.zeros((3, len(schema.features)))}
        return {"powers": EXACT.decode(self.powers.reshape(EXACT.words, -1)).reshape(3, -1)}


@dataclass(frozen=True)
class BaseRequest(TrainingRequest):
    network: Network

    def networks(self) -> dict[str, Network]:
        return {NETWORK: self.network}


@dataclass(frozen=True)
class BaseReply(Update):
    network: Network

    def networks(self) -> dict[str, Network]:
        return {NETWORK: self.network}

    @staticmethod
    def records_behind(site: Introduction, classes: Sequence[str]) -> dict[str, int]:
        return {NETWORK: int(site.counts(classes).sum())}


@dataclass(frozen=True)
class ExpertsRequest(TrainingRequest):
    encoder: Network
    experts: tuple[Network, ...]  # one for each class

    def networks(self) -> dict[str, Network]:
        return {expert_name(label): expert for label, expert in enumerate(self.experts)}


@dataclass(frozen=True)
class ExpertsReply(Update):
    experts: dict[str, Network]  # by the place of each class that the site holds

    def networks(self) -> dict[str, Network]:
        return {expert_name(label): expert for label, expert in self.experts.items()}

    @staticmethod
    def records_behind(site: Introduction, classes: Sequence[str]) -> dict[str, int]:
        counts = site.counts(classes).tolist()
        return {expert_name(label): count for label, count in enumerate(counts) if count}


@dataclass(frozen=True)
class ScoringRequest(Request):
    experts: Experts


@dataclass(frozen=True)
class MediansReply(SummedReply):
    medians: Array  # of the site's classes, in the model's order

    @classmethod
    def layout(cls, request: Request) -> Layout:
        return {"medians": Term((len(request.schema.classes),), EXACT)}

    def addends(self, schema: Schema) -> Arrays:
        return {"medians": _in_places(self.medians, self.site.counts(schema.classes) > 0)}


@dataclass(frozen=True)
class QuantilesReply(SummedReply):
    quantiles: ScoreQuantiles

    @classmethod
    def layout(cls, request: Request) -> Layout:
        return {"quantiles": Term(quantile_levels(request.schema.settings.quantile).shape, EXACT)}

    def addends(self, schema: Schema) -> Arrays:
        return {"quantiles": self.quantiles.scores}


@dataclass(frozen=True)
class ScoresReply(SummedReply):
    scores: Array  # (classes, bins) the held-out records in each bin of novelty

    @classmethod
    def layout(cls, request: Any) -> Layout:
        return {"scores": Term((len(request.schema.classes), SCORE_BINS), COUNTS)}

    def addends(self, schema: Schema) -> Arrays:
        return {"scores": self.scores}


@dataclass(frozen=True)
class SummariesRequest(Request):
    network: Network | None  # a statistics-only session has none
    histograms: bool = False  # whether the moments are to come with them


@dataclass(frozen=True)
class SummariesReply(SummedReply):
    """A release that the site withholds is left empty."""

    prototypes: Prototypes | None = None
    fisher: Network | None = None
    moments: Moments | None = None  # of the scaled inputs
    histograms: Array | None = None  # (features, bins), with the moments of a large federation
    healthy_variances: Array | None = None  # (features,) coarse, with the moments

    @classmethod
    def layout(cls, request: SummariesRequest) -> Layout:
        schema = request.schema
        features = len(schema.features)
        steps = over_records(int(schema.counts.sum()))
        layout = _moment_terms(schema, features)
        if schema.method.uses_moments and not schema.coarse:
            layout["moments.within"] = Term((triangle_size(features),), steps, "moments")
        if schema.healthy:
            layout[HEALTHY_SQUARES] = Term((features,), steps, "moments")
        if request.histograms:
            layout["histograms"] = Term((features, BINS), COUNTS, "moments")
        if request.network:
            shape = len(schema.classes), request.network.widths[1]
            layout["prototypes"] = Term(shape, steps, "prototypes")
            layout["fisher"] = Term(request.network.parameters.shape, REALS, "fisher")
        return layout

    @classmethod
    def candidates(cls, request: SummariesRequest) -> int:
        return int(request.network is not None)

    def addends(self, schema: Schema) -> Arrays:
        counts = self.site.counts(schema.classes)
        addends = _moment_addends(schema, self.moments) if self.moments else {}
        if self.moments and schema.method.uses_moments and not schema.coarse:
            addends["moments.within"] = triangle(self.moments.scatter)
        if self.moments and (place := schema.healthy_place) is not None:
            addends[HEALTHY_SQUARES] = counts[place] * np.square(self.moments.means[place])
            if self.healthy_variances is not None:
                addends[HEALTHY_SQUARES] += (counts[place] - 1) * self.healthy_variances
        if self.histograms is not None:
            addends["histograms"] = self.histograms
        if self.prototypes:
            addends["prototypes"] = counts[:, None] * _in_places(self.prototypes.means, counts > 0)
        if self.fisher:
            addends["fisher"] = self.fisher.parameters * np.float64(counts.sum())
        return addends


@dataclass(frozen=True)
class CentresRequest(Request):
    centres: Gaussians
    sites_differ: bool = field(default=False, kw_only=True)  # a site then leaves itself out

    @cached_property
    def unit_space(self) -> UnitSpace | None:
        """Simulated sites share a request, and with it these factorizations."""
        units, moments = self.centres.units, self.centres.spaces[-1].moments
        return UnitSpace(units, moments, self.centres.units_sites) if units else None


@dataclass(frozen=True)
class TrialsRequest(CentresRequest):
    units: RandomUnits | None = None  # on offer, if the federation is large enough


@dataclass(frozen=True)
class TrialsReply(SummedReply):
    losses: Array  # (shrinkages, temperatures), summed over the site's records
    moments: Moments | ThinMoments | None = None  # in the units, from a site that releases moments

    @classmethod
    def layout(cls, request: TrialsRequest) -> Layout:
        tried = len(SHRINKAGES), len(INVERSE_TEMPERATURES)
        schema, units = request.schema, request.units
        moments = _moment_terms(schema, units.width) if units else {}
        return {"losses": Term(tried, REALS)} | moments

    def addends(self, schema: Schema) -> Arrays:
        moments = _moment_addends(schema, self.moments) if self.moments else {}
        return {"losses": self.losses} | moments


@dataclass(frozen=True)
class CalibrationReply(ScoresReply):
    losses: Array  # of each way to weigh the decision, summed over the site's records
    left_out: Array  # (2,) the sum and the number of the site's `left_out_log_distances`

    @classmethod
    def layout(cls, request: CentresRequest) -> Layout:
        losses = Term((cls.candidates(request), len(INVERSE_TEMPERATURES)), REALS)
        return super().layout(request) | {"losses": losses, "left_out": Term((2,), REALS)}

    @classmethod
    def candidates(cls, request: CentresRequest) -> int:
        return len(capacities(request.centres))

    def addends(self, schema: Schema) -> Arrays:
        return super().addends(schema) | {"losses": self.losses, "left_out": self.left_out}


def _moment_terms(schema: Schema, width: int) -> Layout:
    steps = over_records(int(schema.counts.sum()))
    return {
        "moments.sums": Term((len(schema.classes), width), steps, "moments"),
        "moments.products": Term((triangle_size(width),), steps, "moments"),
    }


def _moment_addends(schema: Schema, moments: Moments | ThinMoments) -> Arrays:
    sums, products = moment_sums(moments, schema.coarse)
    return {"moments.sums": sums, "moments.products": products}


def _in_places(rows: np.ndarray, held: np.ndarray) -> np.ndarray:
    """With a row of zeros for each class that the site lacks."""
    every = np.zeros((len(held), *rows.shape[1:]))
    every[held] = rows
    return every
