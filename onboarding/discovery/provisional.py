"""Which groups become classes by themselves. The others stay provisional until a person speaks."""

from dataclasses import dataclass, replace

import numpy as np

from latejoin_core.models.provisional import ProvisionalGroup
from latejoin_core.models.site_variation import Offset
from latejoin_core.names import counted
from latejoin_core.predictor import Predictor
from onboarding.discovery.outcome import UNASSIGNED, Discovery, free_names, without_groups
from onboarding.discovery.sampling import thinned
from onboarding.fleet.fingerprints import fingerprint, record_hashes
from onboarding.site.fitting import PoolRecords

MOST_KEPT = 20  # in a bundle; the oldest go first


@dataclass(frozen=True, eq=False)
class Held:
    """A provisional group of this pool."""

    group: ProvisionalGroup
    members: np.ndarray  # positions among the pool's usable records


def proven(
    model: Predictor, pool: PoolRecords, found: Discovery, misread: bool
) -> tuple[Discovery, list[np.ndarray]]:
    """With only the groups that become classes, and the members of each other one.

    A `misread` column makes everything look new, and windows of one recording are alike whatever
    the condition. A group that somebody named or asked for needs no proof.
    """
    known, held, warnings = len(model.classes), {}, []
    for group in found.unnamed(known) if model.settings.groups is None else ():
        members = np.flatnonzero(found.labels == group)
        recordings = len(np.unique(pool.recordings[members]))
        too_few = recordings < min(model.settings.min_group_records, len(members))
        if too_few:
            warnings.append(
                f"A group looks new, but its {len(members):,} records are windows of only "
                f"{counted(recordings, 'recording')}. Label one, or record more."
            )
        if too_few or misread or group in found.unproven:
            held[group] = members
    if not held:
        return found, []
    found = replace(found, reason="none is clearly new", warnings=(*found.warnings, *warnings))
    return without_groups(found, known, dict.fromkeys(held, UNASSIGNED)), list(held.values())


def held_groups(
    model: Predictor, pool: PoolRecords, members: list[np.ndarray], offset: Offset
) -> tuple[list[Held], tuple[ProvisionalGroup, ...]]:
    """This pool's provisional groups, and all that the site now has.

    A group that an earlier pool showed keeps its name. One goes once a label or a new class lies
    in it.
    """
    earlier = model.site.groups
    belongs = model.groups_of(pool.inputs)
    settled = set(belongs[pool.told | (pool.labels >= len(model.classes))].tolist())
    free = free_names("group", [*model.classes, *(group.name for group in earlier)])
    held = []
    for rows in members:
        place = int(np.bincount(belongs[rows] + 1).argmax()) - 1
        name = next(free) if place < 0 or place in settled else earlier[place].name
        settled.add(place)
        held.append(Held(_summarized(model, name, pool.inputs[rows], offset), rows))
    kept = [group for place, group in enumerate(earlier) if place not in settled]
    return held, (*kept, *(each.group for each in held))[-MOST_KEPT:]


def _summarized(
    model: Predictor, name: str, inputs: np.ndarray, offset: Offset
) -> ProvisionalGroup:
    mean, count = inputs.mean(axis=0), len(inputs)
    residuals = inputs[thinned(np.arange(count), model.settings.seed)] - mean
    typical = np.median(np.square(residuals @ model.fleet_metric.whitening).sum(axis=1))
    variance = float(typical * (count + 1) / max(count - 1, 1))  # for a fresh record
    mark = fingerprint(record_hashes(inputs))
    return ProvisionalGroup(name, mark, count, mean, offset.inputs, offset.sampling, variance)
