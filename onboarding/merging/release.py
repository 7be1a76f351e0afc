"""All that may leave a late site. Each thing is built from a list, never by removing from a whole.

Of a class that is a count, a blurred mean in the inputs and, if it is large, in the random units,
its spread to a factor of two, and what the site trained if a network decides. Of a history it is
the federation's own, and who descends from whom.
"""

from dataclasses import replace

import numpy as np

from latejoin_core.models.experts import Experts
from latejoin_core.models.network import represent
from latejoin_core.predictor import Predictor
from latejoin_core.storage.family import Family
from latejoin_core.storage.history import Change, History
from latejoin_core.storage.provenance import ClassSummary, PoolSummary, Provenance
from onboarding.fleet.blurring import with_error

UNCONFIRMED = (
    "A late site passed on classes while its own records were in doubt, as with sensor drift. "
    "Such a class may be a known condition as it looks there."
)


def released(sources: Provenance) -> Provenance:
    """A pool with no class to give goes unmentioned, unless it withdraws an earlier reading."""
    pools = [pool if pool.shared else _pool(pool, sources) for pool in sources.pools]
    return replace(sources, pools=tuple(pool for pool in pools if pool.classes or pool.revision))


def _pool(pool: PoolSummary, sources: Provenance) -> PoolSummary:
    public = {one.key for each in sources.pools for one in each.classes if not one.private}
    classes = tuple(_class(one, pool, sources.origin) for one in pool.classes if not one.private)
    return PoolSummary(
        fingerprint=pool.mark,
        records=max(sum(one.count for one in classes), 1),
        guidance=pool.guidance,
        revision=pool.revision,
        known=tuple(key for key in pool.known if key in public),
        classes=classes,
        trunk=pool.trunk if any(one.trained for one in classes) else None,
        displacement=_order_of_magnitude(pool.displacement),
        reading=pool.reading,
        shared=True,
    )


def _class(summary: ClassSummary, pool: PoolSummary, origin: Predictor) -> ClassSummary:
    mean = summary.blurred
    if mean is None and summary.means:  # an earlier release kept only the exact one
        axes = pool.axes[0] if pool.axes else summary.means[0][None] * 0
        root = axes / np.sqrt(max(pool.degrees_of_freedom, 1))
        mean = with_error(summary.means[0], root, origin.fleet_metric, 1 / summary.count)
    trained = summary.trained
    if trained and trained.prototype is not None and mean is not None:
        prototype = represent(origin.parts[Experts].encoder, mean[None])[0]
        trained = replace(trained, prototype=prototype)
    means = (mean,) if summary.means and mean is not None else ()
    return ClassSummary(
        summary.key,
        summary.count,
        means=means,
        trained=trained,
        variance=_order_of_magnitude(summary.variance),
        blurred_in_units=summary.blurred_in_units,
    )


def _order_of_magnitude(number: float) -> float:
    """Rounded up to a power of two."""
    return float(2 ** np.ceil(np.log2(number))) if number else 0.0


def released_history(history: History) -> History:
    """What the federated session wrote."""
    return History(
        sites=history.sites,
        left_out=history.left_out,
        warnings=history.warnings,
        rounds=history.rounds,
        assessment=history.assessment,
        doubts=tuple(doubt for doubt in history.doubts if not doubt.of_site),
        without=history.without,
    )


def released_family(family: Family) -> Family:
    return {made: _change(change) for made, change in family.items()}


def _change(change: Change) -> Change:
    summary = "Its details stayed at the site."
    return Change(change.action, change.parent, summary, other_parents=change.other_parents)
