"""A bundle for a site that lacks some of the federation's sensors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import JsonValue

from latejoin_core.errors import InputError
from latejoin_core.models.calibration import HeldOutScores, ScoreQuantiles
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.parts import Marginal, Parts
from latejoin_core.models.site import Site
from latejoin_core.models.symmetric import floored_diagonal
from latejoin_core.names import counted, feature_key, listing
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from latejoin_core.storage.bundle import Bundle
from latejoin_core.storage.history import Doubt
from latejoin_core.storage.provenance import PoolSummary
from onboarding.geometry import geometry_of

DRAWS = 1000  # made-up records, which fix the ratio of two median scores to about a percent
DRAWS_PER_FEATURE = 10  # for a made-up scatter; beyond that its own noise no longer matters


def without_sensors(base: Bundle, lost: Sequence[str]) -> Bundle:
    """A child that neither reads nor needs these features."""
    places = {feature_key(name): place for place, name in enumerate(base.features)}
    gone = set(map(feature_key, base.history.without))
    if unknown := [name for name in lost if feature_key(name) not in places.keys() | gone]:
        raise InputError(
            f"Cannot do without {listing(unknown)}: the bundle has no such feature. "
            f"Its features are {listing(base.features, most=20)}."
        )
    dropped = sorted({places[key] for key in map(feature_key, lost) if key in places})
    if not dropped:
        return base
    if len(dropped) == len(places):
        raise InputError("--without names every feature. At least one has to stay.")
    names = [base.features[place] for place in dropped]
    sources = base.sources
    marginal = _marginal(sources.origin, np.delete(np.arange(len(places)), dropped))
    doubts = geometry_of(base.model).caveats(
        f"The bundle has no moments, so {listing(names)} could only be held at the federation's "
        "mean. Known conditions may be misread or look new. Check with `latejoin evaluate`, or "
        "federate again with --ignore for those columns."
    )
    summary = f"Left out {counted(len(names), 'feature')}: {listing(names)}."
    details: dict[str, JsonValue] = {"without": [*names], "doubts": [*doubts]}
    narrow = _recalibrated(base.model, marginal)
    history = replace(
        base.changed(narrow, "narrow", summary, details=details).history,
        without=(*base.history.without, *names),
        doubts=(*base.history.doubts, *map(Doubt, doubts)),
    )
    origin = (
        _recalibrated(sources.origin, marginal) if base.provenance else narrow.with_site(Site())
    )
    pools = tuple(_narrowed_pool(pool, marginal) for pool in sources.pools)
    return Bundle(narrow, history, replace(sources, origin=origin, pools=pools))


def _recalibrated(model: Predictor, marginal: Marginal) -> Predictor:
    return _rescaled(narrowed(model, marginal), _score_ratio(model.fleet, marginal))


def _narrowed_pool(pool: PoolSummary, marginal: Marginal) -> PoolSummary:
    """It keeps what it has in the inputs. Made-up records stand in for the other spaces."""
    kept = marginal.kept
    classes = tuple(
        replace(
            each,
            means=tuple(mean[kept] for mean in each.means[:1]),
            blurred=None if each.blurred is None else each.blurred[kept],
            blurred_in_units=None,
            variance=each.variance * len(kept) / len(marginal.bias),
        )
        for each in pool.classes
    )
    return replace(
        pool,
        classes=classes,
        axes=tuple(axes.take(kept, axis=1) for axes in pool.axes[:1]),
        trunk=pool.trunk and pool.trunk.marginal(marginal),
        displacement=pool.displacement * len(kept) / len(marginal.bias),
    )


def narrowed(model: Predictor, marginal: Marginal) -> Predictor:
    kept, scaler = marginal.kept, model.scaler
    return replace(
        model,
        features=tuple(model.features[place] for place in kept),
        scaler=replace(scaler, means=scaler.means[kept], scales=scaler.scales[kept]),
        parts=Parts().adding(*(part.marginal(marginal) for part in model.parts)),
    )


def _marginal(model: Predictor, kept: np.ndarray) -> Marginal:
    """The regression of all inputs on the kept ones, over all classes together."""
    space = geometry_of(model).metric
    mean = space.moments.means.mean(axis=0)
    offsets = space.moments.means - mean
    total = space.covariance + offsets.T @ offsets / len(offsets)
    weight = np.linalg.solve(total[np.ix_(kept, kept)], total[kept])
    return Marginal(kept, weight, mean - mean[kept] @ weight)


def _score_ratio(model: Predictor, marginal: Marginal) -> float:
    """How a familiar record's novelty changes, by the parametric bootstrap.

    The federation's records are gone. A covariance estimated from few records makes fresh ones
    look far, the more so the more features it has, so the bootstrap estimates it anew too.
    """
    geometry, random = geometry_of(model), stream(model.settings.seed, "sensors")
    if not geometry.spaces:  # there is nothing to draw records from
        return 1.0
    centres, space = geometry.centres, geometry.metric
    width, restore = len(space.ridge), space.whitening.restore
    count = min(space.degrees_of_freedom, DRAWS_PER_FEATURE * width)
    residuals = restore(random.normal(size=(count, width)))
    moments = replace(
        space.moments, scatter=residuals.T @ residuals * space.degrees_of_freedom / count
    )
    shrinkage = float(np.median(space.ridge / floored_diagonal(space.moments.scatter)))
    again = Gaussian.shrunk(moments, shrinkage).screening()
    model = model.with_parts(replace(centres, spaces=(again, *centres.spaces[1:])))
    drawn = random.choice(moments.means, DRAWS) + restore(random.normal(size=(DRAWS, width)))
    after = narrowed(model, marginal).novelty(drawn[:, marginal.kept])
    return float(np.median(after) / np.median(model.novelty(drawn)))


def _rescaled(model: Predictor, ratio: float) -> Predictor:
    quantiles, held_out = model.parts[ScoreQuantiles], model.parts.get(HeldOutScores)
    scaled = replace(quantiles, scores=quantiles.scores * ratio)
    return model.with_parts(scaled, held_out and held_out.scaled(ratio))
