"""Might a shifted site, and not new conditions, explain what a pool looks like?

Unlabeled records cannot always tell the two apart, so the outcome is a doubt and never a verdict.
A pool with new conditions still holds some plainly familiar records. At a shifted site every class
has moved, and the records that pass the screen only just do.
"""

import numpy as np

from latejoin_core.models.calibration import HeldOutScores, ScoreQuantiles
from latejoin_core.models.centres import Gaussians
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from onboarding.discovery.outcome import Discovery, from_labels

FEWEST_JUDGED, MOST_JUDGED = 10, 5000
FEWEST_TYPICAL = 0.04  # a share of the pool; half of familiar records are typical
MOSTLY_CLOSER, MOST_FAMILIAR_SHARE = 0.8, 0.2
OFFSET_PASSES = 8
REMEDY = (
    "To tell, label about five records of each known condition from this site, and give them "
    "with --reference."
)


def typical_share(model: Predictor, novelty: np.ndarray) -> float:
    """The share of records that score no higher than the median familiar record."""
    # The paper's quantiles come from training records, which score lower than fresh ones do.
    level = 0.5 if HeldOutScores in model.parts else 0.8
    return float(np.mean(novelty <= model.parts[ScoreQuantiles].at(level)))


def displaced_as_a_whole(model: Predictor, inputs: np.ndarray, novelty: np.ndarray) -> bool:
    """Whether taking one offset from every record makes even the most familiar more familiar.

    New conditions pull the offset too, but taking it away then spoils the familiar records.
    """
    if Gaussians not in model.parts:
        return False
    space, offset = model.parts[Gaussians].spaces[0], np.zeros(inputs.shape[1])
    for _ in range(OFFSET_PASSES):
        nearest = space.distances(inputs - offset).argmin(axis=1)
        offset = np.mean(inputs - space.moments.means[nearest], axis=0)
    closer = model.novelty(inputs - offset) < novelty
    most_familiar = novelty <= np.quantile(novelty, MOST_FAMILIAR_SHARE)
    return bool(closer.mean() >= MOSTLY_CLOSER and closer[most_familiar].mean() > 0.5)


def drift_warnings(
    model: Predictor, inputs: np.ndarray, labels: np.ndarray | None, found: Discovery
) -> list[str]:
    """`labels` are an engineer's, if any. Conditions that they name as new raise no doubt."""
    given = np.full(len(inputs), -1) if labels is None else from_labels(model, labels).labels
    rows = np.flatnonzero((given >= 0) & (given < len(model.classes)))
    vouched = len(rows) >= FEWEST_JUDGED
    if not vouched:
        rows = np.arange(len(given))
        if len(rows) < FEWEST_JUDGED or (found.names and None not in found.names):
            return []
    sample = inputs[stream(model.settings.seed, "drift").permutation(rows)[:MOST_JUDGED]]
    novelty = model.novelty(sample)
    if not found.names and np.mean(novelty > model.threshold) <= 0.5:
        return []
    subject = "the records labelled as known conditions" if vouched else "this pool's records"
    if typical_share(model, novelty) < FEWEST_TYPICAL:
        sign = f"Almost none of {subject} look like typical ones from the federation"
    elif displaced_as_a_whole(model, sample, novelty):
        sign = f"One offset seems to displace all of {subject} from the federation's"
    else:
        return []
    if vouched:
        return [
            f"{sign}. Sensor drift or another calibration may explain that, and the model may "
            "then misread this site. Give some of those records with --reference to align it."
        ]
    effect = "the groups" if found.names else "that"
    return [
        f"{sign}. Sensor drift or another calibration may explain {effect}; so may a pool that "
        f"holds only new conditions, in which case all is well. {REMEDY}"
    ]
