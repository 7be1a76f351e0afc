"""Has this site drifted from the federation, how far, and what doubt does that leave?

A pool with new conditions still holds some plainly familiar records. At a shifted site every class
has moved, and the records that pass the screen only just do.
"""

from dataclasses import dataclass

import numpy as np

from latejoin_core.models.calibration import HeldOutScores, ScoreQuantiles
from latejoin_core.models.site_variation import SiteVariation
from latejoin_core.names import counted
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from onboarding.discovery.outcome import Discovery, Sign, is_known
from onboarding.discovery.sampling import stuck_copies
from onboarding.geometry import geometry_of

FEWEST_JUDGED = 10  # familiar records are all above their median once in a thousand pools
FEWEST_TYPICAL = 0.04  # a share of the pool; half of familiar records are typical
MOSTLY = 0.8  # four in five: wherever a sign needs a clear majority, not a bare one
MOST_JUDGED = 5000  # records; they fix a share to under a point
ASK = "To tell, answer the questions (--questions, then --answers)"
OR_REFER = ", or give labelled records of known conditions with --reference"


@dataclass(frozen=True)
class SiteDistance:
    """How far the known conditions lie from the federation's, in deviations within a site.

    It is the root mean square over features and classes, less what sampling alone would give.
    """

    deviations: float | None  # None without class centres, or if no known condition was seen
    usual: float | None  # the same for the established sites; None if they are alike
    shifted: bool


def site_distance(
    model: Predictor, inputs: np.ndarray, found: Discovery, sign: Sign | None
) -> SiteDistance:
    """At a shifted site every group counts that no label calls new: those that matched are the ones
    that moved least.
    """
    variation, known = model.parts.get(SiteVariation), len(model.classes)
    usual, shifted = variation.spread if variation else None, bool(sign or variation or model.layer)
    groups = [
        each
        for each in found.verdicts(known)
        if each.kind == "known"
        or (shifted and (each.kind == "undecided" or found.names[each.label - known] is None))
    ]
    geometry, squares = geometry_of(model), []
    for each in groups:
        excess = geometry.squared_displacements(inputs[each.members])
        squares.append(excess[each.label] if each.kind == "known" else excess.min())
    if not np.isfinite(squares).any():
        return SiteDistance(None, usual, shifted)
    mean = np.average(squares, weights=[len(each.members) for each in groups])
    return SiteDistance(float(np.sqrt(max(mean, 0))), usual, shifted)


def typical_share(model: Predictor, novelty: np.ndarray) -> float:
    """The share of records that score no higher than the median familiar record."""
    # The paper's quantiles come from training records, which score lower than fresh ones do.
    level = 0.5 if HeldOutScores in model.parts else MOSTLY
    return float(np.mean(novelty <= model.parts[ScoreQuantiles].at(level)))


def displaced_as_a_whole(model: Predictor, inputs: np.ndarray, novelty: np.ndarray) -> bool:
    """Whether taking one offset from every record makes even the most familiar more familiar.

    New conditions pull the offset too, but taking it away then spoils the familiar records.
    """
    closer = model.novelty(inputs - geometry_of(model).unlabelled_offset(inputs)) < novelty
    most_familiar = novelty <= np.quantile(novelty, 1 - MOSTLY)
    return bool(closer.mean() >= MOSTLY and closer[most_familiar].mean() > 0.5)


def sign_of_shift(
    model: Predictor, inputs: np.ndarray, given: np.ndarray, rows: np.ndarray | None = None
) -> Sign | None:
    """None if `rows` show none. Conditions that labels name as new are no sign."""
    rows = np.flatnonzero(~stuck_copies(inputs)) if rows is None else rows
    rows = stream(model.settings.seed, "drift").permutation(rows[given[rows] < len(model.classes)])
    if len(rows) < FEWEST_JUDGED:
        return None
    sample, vouched = inputs[rows[:MOST_JUDGED]], inputs[rows[given[rows] >= 0][:MOST_JUDGED]]
    novelty = model.novelty(sample)
    typical = typical_share(model, novelty)
    # Under half of what familiar records give. Both shares are asked, since an engineer may have
    # labelled only the oddest records.
    if (
        len(vouched) >= FEWEST_JUDGED
        and max(typical, typical_share(model, model.novelty(vouched))) < 1 / 4
    ):
        return Sign.LABELLED
    if typical < FEWEST_TYPICAL:
        return Sign.ATYPICAL
    return Sign.OFFSET if displaced_as_a_whole(model, sample, novelty) else None


def drift_doubt(
    model: Predictor, sign: Sign | None, given: np.ndarray, found: Discovery, inputs: np.ndarray
) -> list[str]:
    """What drift may have done to this result, if anything. `model` is fitted to the site."""
    verdicts, vouched = found.verdicts(len(model.classes)), is_known(given, len(model.classes))
    unconfirmed = [each.kind for each in verdicts if each.label not in given[each.members]]
    guessed = any(each.kind == "undecided" for each in verdicts) or "new" in unconfirmed
    ask = f"{ASK}." if vouched.any() else f"{ASK}{OR_REFER}."
    if found.matched and model.layer:
        if not (guessed or (sign and "known" in unconfirmed)):
            return []
        return [
            f"{sign.value if sign else 'The sites of this federation differ'}, as with sensor "
            f"drift or another machine. The verdicts on {counted(len(unconfirmed), 'group')} rest "
            f"on no label, and may mistake a known condition for a new one, or the reverse. {ask}"
        ]
    if not (sign or (SiteVariation in model.parts and guessed)):
        return []
    if (
        not guessed
        and np.mean(model.novelty(inputs[given < len(model.classes)]) > model.threshold) <= 0.5
    ):
        return []
    if sign is Sign.LABELLED and not guessed:
        return [
            f"{sign.value}. Sensor drift or another calibration may explain that, and the model "
            "may then misread this site. Give some of those records with --reference to align it."
        ]
    return [
        f"{sign.value if sign else 'No known condition was recognized'}. Sensor drift or another "
        f"calibration may explain {'the groups' if guessed else 'that'}; so may a pool that holds "
        f"only new conditions. {ask}"
    ]
