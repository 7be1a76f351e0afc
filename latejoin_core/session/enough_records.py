"""How many records a summary takes, so that it cannot be solved for them.

Class means and a scatter in the inputs stay the same when the records' residuals are mixed by any
rotation. Each further summary adds equations that narrow the rotation down. docs/privacy.md argues
these bounds. A site keeps to them by itself, and the server plans by them.
"""

from collections.abc import Sequence

import numpy as np

from latejoin_core.models.random_units import CROWD, WIDTHS, offered_width
from latejoin_core.schema import Schema
from latejoin_core.session.messages import Introduction, Release, class_counts

# With fewer, a search of the rotations for ordinary-looking columns comes close to the records.
FEWEST_RESIDUALS = 5
SCALING_EQUATIONS = 2  # for each feature: its raw mean and variance, beside the squashed moments
SAFETY_FACTOR = 2  # unknowns for each equation. With barely more, the solutions all lie close


def residuals(counts: np.ndarray) -> int:
    """The independent deviations of these records from their classes' means."""
    return int(counts.sum() - np.count_nonzero(counts))


def free_angles(counts: np.ndarray, features: int) -> int:
    """The dimension of the set of tables that have the same class means and scatter."""
    rank = min(residuals(counts), features)
    return residuals(counts) * rank - rank * (rank + 1) // 2


def scaling_would_tell(counts: np.ndarray, features: int) -> bool:
    """Whether exact sums of the raw features, beside the squashed moments, could fix the table."""
    return free_angles(counts, features) < SAFETY_FACTOR * SCALING_EQUATIONS * features


def thin_classes(counts: np.ndarray, features: int, width: int) -> np.ndarray:
    """True where a class's mean in so wide a nonlinear space could be solved for its records."""
    return (counts > 0) & (counts * features < width) & (counts < CROWD)


def fills_space(counts: np.ndarray, width: int) -> bool:
    """Whether a scatter of this width has full rank, so that its span singles out no record."""
    return residuals(counts) >= width


def releases_of(site: Introduction, schema: Schema) -> tuple[Release, ...]:
    """Those that the site allows, that the session needs, and that it has the records for."""
    settings = schema.settings
    counts = site.counts(schema.classes)
    held_back = set()
    if residuals(counts) < FEWEST_RESIDUALS and not settings.secure:
        held_back.add("moments")
    if schema.plans_on_moments:
        held_back.add("prototypes")  # the server works them out from the moments
    elif schema.method.uses_moments:
        held_back.add("moments")
        if thin_classes(counts, len(schema.features), settings.widths[0]).any():
            held_back.add("prototypes")
    return tuple(kind for kind in site.releases if kind not in held_back)


def seen_together(site: Introduction, schema: Schema, pooled: np.ndarray) -> np.ndarray:
    """The records of each class behind the least that the server sees of this site's moments."""
    return pooled if schema.settings.secure else site.counts(schema.classes)


def sends_in_units(site: Introduction, schema: Schema, pooled: np.ndarray, width: int) -> bool:
    counts = seen_together(site, schema, pooled)
    return "moments" in releases_of(site, schema) and fills_space(counts, width)


def sends_healthy_variances(site: Introduction, schema: Schema) -> bool:
    """They part the scatter into the healthy class's and the others'. Neither may be too small."""
    place = schema.healthy_place
    if place is None or "moments" not in releases_of(site, schema):
        return False
    counts = seen_together(site, schema, schema.counts)
    own_residuals = site.counts(schema.classes)[place] - 1
    others = residuals(np.delete(counts, place))
    both_hidden = min(counts[place] - 1, others or FEWEST_RESIDUALS) >= FEWEST_RESIDUALS
    return bool(own_residuals > 0 and (both_hidden or counts[place] >= CROWD))


def width_of_units(sites: Sequence[Introduction], schema: Schema) -> int:
    """The most random units that these sites have the records for; or 0.

    A secure session takes a plain one's width if there is one, so that the two give one model.
    """
    senders = (site for site in sites if "moments" in releases_of(site, schema))
    counts = class_counts(senders, schema.classes)
    width = _widest(counts, schema)
    if schema.settings.secure and not width:
        return _widest(counts.sum(axis=0, keepdims=True), schema)
    return width


def _widest(counts: np.ndarray, schema: Schema) -> int:
    """`counts` are (sums, classes). Every class must be in some sum that fills the space.

    Most records of each class should go in as they are. If no width allows that, most of all do.
    """
    for_each_class, for_all = [], []
    for width in (each for each in WIDTHS if each <= offered_width(schema.counts)):
        large = counts[[fills_space(own, width) for own in counts]]
        if large.any(axis=0).all():
            kept = np.sum(large, axis=0, where=~thin_classes(large, len(schema.features), width))
            if (2 * kept >= counts.sum(axis=0)).all():
                for_each_class.append(width)
            if 2 * kept.sum() >= counts.sum():
                for_all.append(width)
    return max(for_each_class or for_all, default=0)
