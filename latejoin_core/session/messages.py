"""What the server and the sites say to each other. Nothing else crosses a site's boundary."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np
from pydantic import PositiveInt

from latejoin_core.limits import MAX_RECORDS
from latejoin_core.models.calibration import HeldOutScores, ScoreQuantiles
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.experts import Experts
from latejoin_core.models.moments import Moments
from latejoin_core.models.network import Network
from latejoin_core.models.random_units import RandomUnits
from latejoin_core.models.scaling import FeatureStatistics
from latejoin_core.models.summaries import Prototypes
from latejoin_core.names import label_key
from latejoin_core.packing import Array, check
from latejoin_core.schema import Schema
from latejoin_core.session.readings import Readings
from latejoin_core.session.schedule import Exchange

Release = Literal["prototypes", "fisher", "moments"]
RELEASES: tuple[Release, ...] = get_args(Release)
NETWORK = "network.parameters"  # the name of the classifier's weights in a message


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

    def __post_init__(self) -> None:
        check(
            sum(self.records.values()) <= MAX_RECORDS, "it counts more records than a table holds"
        )

    def counts(self, classes: Sequence[str]) -> np.ndarray:
        """The site's records of each of these classes, however it spells them."""
        held = {label_key(name): count for name, count in self.records.items()}
        return np.array([held.get(label_key(name), 0) for name in classes], dtype=np.int64)


@dataclass(frozen=True)
class Request:
    exchange: Exchange
    schema: Schema


@dataclass(frozen=True)
class Reply:
    site: Introduction
    readings: Readings | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class TrainingRequest(Request):
    proximal_mu: float = field(default=0.0, kw_only=True)  # FedProx's μ, if the strategy sets one


@dataclass(frozen=True)
class Update(Reply):
    """The reply to a round of training. Its only arrays are weights."""

    examples: int

    def networks(self) -> dict[str, Network]:
        """By the name of their weights in the message."""
        raise NotImplementedError


@dataclass(frozen=True)
class SchemaReply(Reply):
    features: tuple[str, ...]


@dataclass(frozen=True)
class ScalingReply(Reply):
    statistics: FeatureStatistics


@dataclass(frozen=True)
class BaseRequest(TrainingRequest):
    network: Network


@dataclass(frozen=True)
class BaseReply(Update):
    network: Network

    def networks(self) -> dict[str, Network]:
        return {NETWORK: self.network}


@dataclass(frozen=True)
class ExpertsRequest(TrainingRequest):
    encoder: Network
    experts: tuple[Network, ...]  # one for each class


@dataclass(frozen=True)
class ExpertsReply(Update):
    experts: dict[str, Network]  # by the place of each class that the site holds

    def networks(self) -> dict[str, Network]:
        return {expert_name(label): expert for label, expert in self.experts.items()}


@dataclass(frozen=True)
class ScoringRequest(Request):
    experts: Experts


@dataclass(frozen=True)
class MediansReply(Reply):
    medians: Array  # of the site's classes, in the model's order


@dataclass(frozen=True)
class QuantilesReply(Reply):
    quantiles: ScoreQuantiles


@dataclass(frozen=True)
class ScoresReply(Reply):
    held_out: HeldOutScores


@dataclass(frozen=True)
class SummariesRequest(Request):
    network: Network | None  # a statistics-only session has none
    histograms: bool = False  # whether the moments are to come with them


@dataclass(frozen=True)
class SummariesReply(Reply):
    """A release that the site withholds is left empty."""

    prototypes: Prototypes | None = None
    fisher: Network | None = None
    moments: tuple[Moments, ...] = ()  # of the scaled inputs, then of φ
    histograms: Array | None = None  # (features, bins), with the moments of a large federation


@dataclass(frozen=True)
class CentresRequest(Request):
    centres: Gaussians
    sites_differ: bool = field(default=False, kw_only=True)  # a site then leaves itself out


@dataclass(frozen=True)
class TrialsRequest(CentresRequest):
    units: RandomUnits | None = None  # on offer, if the federation is large enough


@dataclass(frozen=True)
class TrialsReply(Reply):
    losses: Array  # (spaces, shrinkages, temperatures), summed over the site's records
    moments: Moments | None = None  # in the units, from a site that releases moments
