"""Personalizing a bundle: moving its class centres toward one site's labelled records."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pydantic import JsonValue

from latejoin_core.activity import doing
from latejoin_core.errors import InputError
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.personal import Personal
from latejoin_core.names import counted, listing
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from latejoin_core.storage.bundle import Bundle
from latejoin_core.tables import Table
from onboarding.personal.flips import check_share, records_needed, support_groups
from onboarding.personal.labelled import Labelled, fingerprints, known_records
from onboarding.personal.moving import (
    centre_displacements,
    gaussians_of,
    personal_step,
    summarize,
)
from onboarding.personal.strength import (
    ESTIMATE,
    Candidate,
    Harm,
    best,
    strengths_to_try,
    try_strengths,
)
from onboarding.site.fitting import PoolRecords, visit_of

LARGEST_STRENGTH = 1e9  # beyond it the displacements drown in rounding
NOTABLE_HARM = 0.1  # of a class's records; an estimate of less is within its own error


@dataclass(frozen=True, eq=False)
class Personalization:
    """A bundle fitted to one site, and what that is expected to gain and to cost.

    If no strength met `max_harm`, `bundle` is the one that was given and `strength` is None. The
    accuracy and the harms are then those of the most helpful strength, which was turned down.
    """

    bundle: Bundle
    finding: str  # in plain words
    strength: float | None
    accuracy_before: float  # balanced, on held-out or cross-validated records
    accuracy_after: float
    harms: tuple[Harm, ...]
    by_class: pd.DataFrame  # group, support and displacement; indexed by class
    warnings: list[str]


def personalize_table(
    base: Bundle,
    table: Table,
    *,
    strength: float | str = "auto",
    shared_offset: bool = True,
    max_harm: float | None = None,
    validation: Table | None = None,
    seed: int = 0,
) -> Personalization:
    """Both tables have the bundle's features, and labels."""
    model, given = base.model, _checked(strength)
    gaussians_of(model)
    most = None if max_harm is None else check_share(max_harm)
    if most == 0:
        raise InputError("No number of records can bound harm at 0. Give a max-harm such as 0.05.")
    random = stream(model.with_settings(seed=seed).settings.seed, "personalize")
    site, warnings = known_records(model, table)
    held_out = None
    if validation is not None:
        held_out, doubts = _held_out(model, validation, site)
        warnings += doubts
    step = personal_step(model, summarize(model, site.inputs, site.labels), shared_offset)
    support = step.support
    strengths = strengths_to_try(support) if given is None else np.array([given])
    doing("trying strengths")
    candidates = try_strengths(model, site, held_out, strengths, shared_offset, random)
    allowed = [
        one for one in candidates if most is None or all(harm.within(most) for harm in one.harms)
    ]
    chosen = best(allowed or candidates)
    if allowed:
        finding = (
            f"Moved the class centres toward {counted(len(site.labels), 'local record')} at "
            f"strength {chosen.strength:g}, {'with' if shared_offset else 'without'} the site's "
            "shared offset."
        )
        step = replace(step, strength=chosen.strength)
        bundle = _personalized(base, site, step, finding)
        warnings += _cautions(base, chosen)
    else:
        assert most is not None
        bundle, finding = base, _why_kept(candidates, most)
    every = np.arange(len(support))
    by_class = pd.DataFrame(
        {
            "group": support_groups(support),
            "support": support,
            "displacement": centre_displacements(model, bundle.model, every, every),
        },
        index=pd.Index(model.classes, name="class"),
    )
    return Personalization(
        bundle,
        finding,
        chosen.strength if allowed else None,
        chosen.accuracy_before,
        chosen.accuracy,
        chosen.harms,
        by_class,
        warnings,
    )


def _personalized(base: Bundle, known: Labelled, step: Personal, finding: str) -> Bundle:
    model = base.model
    rows = np.arange(len(known.labels))
    recordings = rows if known.recordings is None else known.recordings
    records = PoolRecords(known.inputs, known.labels, rows >= 0, recordings, base.sources.federated)
    step = replace(step, visit=visit_of(model, records, ""))
    site = replace(model.site, personal=(*model.site.personal, step))
    moved = model.with_site(site.confirming(known.labels)).deciding_by(Gaussians)
    details: dict[str, JsonValue] = {
        "strength": step.strength,
        "shared_offset": step.shared_offset,
        "unevenness": [*step.unevenness],
    }
    support = dict(zip(model.classes, step.support.tolist(), strict=True))
    return base.changed(
        moved, "personalize", finding, details=details, support=support, site_private=True
    )


def _held_out(model: Predictor, table: Table, site: Labelled) -> tuple[Labelled, list[str]]:
    records, warnings = known_records(model, table)
    seen = pd.Series(fingerprints(records.inputs)).isin(fingerprints(site.inputs)).to_numpy()
    if seen.all():
        raise InputError(
            f"{table.name} holds only records that the centres are fitted to. Validate on other "
            "records, or leave it out to cross-validate."
        )
    if seen.any():
        warnings.append(
            f"{table.name}: left out {counted(int(seen.sum()), 'record')} that the centres are "
            "fitted to."
        )
    return records.take(~seen), warnings


def _checked(strength: float | str) -> float | None:
    """λ, or None if it is to be chosen."""
    if isinstance(strength, str) and strength.strip().lower() == "auto":
        return None
    try:
        if 0 <= float(strength) <= LARGEST_STRENGTH:
            return float(strength)
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"The strength is `auto` or a number from 0 to {LARGEST_STRENGTH:g}, but is {strength!r}."
    )


def _why_kept(candidates: list[Candidate], most: float) -> str:
    needed, limit = records_needed(most), f"{100 * most:.3g}%"
    opening = "Kept the shared model"
    scant = [harm for harm in candidates[0].harms if 0 < harm.records < needed]
    if scant:
        have = ", ".join(f"{harm.group} has {harm.records} {harm.evidence}" for harm in scant)
        return (
            f"{opening}: to bound harm under {limit} takes at least {counted(needed, 'record')} in "
            f"each support group, none of them harmed, but {have}. Give more "
            "with --validate, or raise --max-harm."
        )

    def worst(candidate: Candidate) -> tuple[float, str]:
        return max((harm.bound or harm.share, harm.group) for harm in candidate.harms)

    figure, group = min(map(worst, candidates))
    return (
        f"{opening}: at best, harm to {group} classes may reach {figure:.1%}, over the limit of "
        f"{limit}. Label more records of those classes, or raise --max-harm."
    )


def _cautions(base: Bundle, chosen: Candidate) -> list[str]:
    cautions = []
    if not base.model.centres_decide:
        cautions.append(
            "The network decided in the given bundle. In the personalized one the nearest class "
            "centre decides, which by itself changes some decisions."
        )
    if any(change.action == "personalize" for change in base.history.changes):
        cautions.append(
            "This bundle was personalized before, so its centres move a second time. If these "
            "records took part then, the estimates are too kind: start from the shared bundle."
        )
    if chosen.accuracy < chosen.accuracy_before:
        cautions.append(
            f"Balanced accuracy is expected to fall, from {chosen.accuracy_before:.3f} to "
            f"{chosen.accuracy:.3f}. The given bundle may serve this site better."
        )
    cautions += [
        f"An estimated {harm.share:.0%} of the records of {listing(harm.classes)} go from correct "
        "to incorrect, as no local record shows where those classes lie here. Label a few of "
        "each, or set --max-harm."
        for harm in chosen.harms
        if harm.evidence == ESTIMATE and harm.share >= NOTABLE_HARM
    ]
    return cautions
