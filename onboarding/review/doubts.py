"""How far this site lies from the federation's, and what doubt that leaves."""

from dataclasses import dataclass

import numpy as np

from latejoin_core.models.site_variation import SiteVariation
from latejoin_core.predictor import Predictor, Verdicts
from onboarding.discovery.outcome import is_known
from onboarding.geometry import geometry_of
from onboarding.review.evidence import Evidence


@dataclass(frozen=True)
class SiteDistance:
    """In deviations within a site: the root mean square over features and classes, less what
    sampling alone would give.
    """

    deviations: float | None  # None without class centres, or if no known condition was seen
    usual: float | None  # the same for the established sites; None if they are alike
    shifted: bool


def site_distance(evidence: Evidence) -> SiteDistance:
    """A record with no label counts for its likeliest class."""
    model, inputs = evidence.model, evidence.inputs
    guesses = model.judge_inputs(inputs).classes
    labels = np.where(evidence.labels >= 0, evidence.labels, guesses)
    places, counts = np.unique(labels[is_known(labels, len(model.classes))], return_counts=True)
    geometry = geometry_of(model)
    squares = [geometry.squared_displacements(inputs[labels == at])[at] for at in places]
    deviations = None
    if np.isfinite(squares).any():
        deviations = float(np.sqrt(max(np.average(squares, weights=counts), 0)))
    variation = model.parts.get(SiteVariation)
    return SiteDistance(deviations, variation.spread if variation else None, evidence.found.differs)


def drift_doubt(evidence: Evidence, grown: Predictor, said: Verdicts) -> list[str]:
    """Of a site that differs, unless `grown` knows most of the pool. `said` is its view of that."""
    judged = evidence.labels < len(evidence.model.classes)
    guessed = evidence.held or evidence.found.unnamed(len(evidence.model.classes))
    too_few = judged.sum() < 2 * grown.settings.min_group_records and not guessed
    if not evidence.found.differs or too_few:
        return []
    is_fitted = bool(grown.site_centres or len(evidence.references) or evidence.told[judged].any())
    if is_fitted and np.mean(said.novelty[judged] > grown.threshold) <= 0.5:
        return []
    if grown.site_centres:
        return [
            "Most records are unlike those that this bundle was fitted to, as with sensor drift or "
            "a new load. Answer the questions. If the bundle is another site's, start from the one "
            "that its --share wrote."
        ]
    cause = "This pool does not show the known conditions where the federation has them"
    if SiteVariation in grown.parts:
        cause = "The sites of this federation differ, and no label has shown how this one does"
    remedy = "Answer the questions (--questions, then --answers), or give"
    if is_fitted and not grown.centres_screen:
        remedy = "To align the model, give"
    return [
        f"{cause}. With sensor drift or another machine, a known condition can get a wrong name or "
        f"look new. {remedy} labelled records of known conditions with --reference."
    ]
