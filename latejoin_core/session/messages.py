"""What the server and the sites say to each other. Nothing else crosses a site's boundary."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from pydantic import PositiveInt

from latejoin_core.limits import MAX_RECORDS
from latejoin_core.models.calibration import HeldOutScores, ScoreQuantiles
from latejoin_core.models.model import Model
from latejoin_core.models.moments import Moments
from latejoin_core.models.network import Network
from latejoin_core.models.scaling import FeatureStatistics
from latejoin_core.models.summaries import Prototypes
from latejoin_core.names import label_key
from latejoin_core.packing import Array, check
from latejoin_core.session.schedule import Exchange

Release = Literal["prototypes", "fisher", "moments"]
RELEASES: tuple[Release, ...] = get_args(Release)


@dataclass(frozen=True)
class Request:
    exchange: Exchange
    model: Model  # as much of it as this step needs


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
class Reply:
    """A site fills in only the parts that the step asks for and that its policy allows."""

    site: Introduction
    features: tuple[str, ...] | None = None
    statistics: FeatureStatistics | None = None
    network: Network | None = None
    experts: tuple[Network, ...] | None = None  # for the site's classes, in the model's order
    medians: Array | None = None  # likewise
    quantiles: ScoreQuantiles | None = None
    prototypes: Prototypes | None = None
    fisher: Network | None = None
    moments: tuple[Moments, ...] | None = None  # of the scaled inputs, then of φ
    losses: Array | None = None  # summed over the site's records, for each candidate setting
    held_out: HeldOutScores | None = None
