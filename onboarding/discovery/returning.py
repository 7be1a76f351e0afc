"""A later pool of a site that the bundle is already aligned with.

Matching groups to classes allows for another site's whole shift, and so throws away what the
aligned model knows. Here the groups stand, but that model has a say in each verdict.
"""

from dataclasses import replace

import numpy as np

from latejoin_core.predictor import Predictor
from onboarding.discovery.outcome import UNASSIGNED, Discovery, Verdict, without_groups
from onboarding.discovery.shifted import KNOWN_FROM, follow_labels

# A site drifts between pools, which raises every score. So a group stands out only at this many
# times the threshold, or the pool's median score if that is higher. Results hardly differ from
# 1.25 to 2.
STANDS_OUT = 1.5


def held_to_the_site(
    model: Predictor, inputs: np.ndarray, given: np.ndarray, found: Discovery
) -> Discovery:
    """`found` with the verdicts on its unlabelled groups reviewed. `given` are the labels."""
    if not found.matched or model.settings.groups is not None:
        return found
    known, novelty = len(model.classes), model.novelty(inputs)
    usual, decided = max(model.threshold, np.median(novelty)), model.logits(inputs).argmax(axis=1)
    labels, verdicts = found.labels.copy(), []
    for verdict in found.matched:
        rows, level = verdict.members, np.median(novelty[verdict.members]) / usual
        if (given[rows] >= 0).any() or (verdict.kind == "new" and level > STANDS_OUT):
            verdicts.append(verdict)
            continue
        decisions = decided[rows]
        shares = np.bincount(decisions) / len(rows)
        label, share = int(shares.argmax()), float(shares.max())
        if level > STANDS_OUT or (verdict.kind == "new" and level > 1):
            labels[rows] = UNASSIGNED
            verdicts.append(Verdict("undecided", rows, label))
        else:
            labels[rows] = label if share >= KNOWN_FROM else decisions
            verdicts.append(Verdict("known", rows, label, share))
    emptied = set(range(known, known + len(found.names))) - set(labels.tolist())
    reviewed = replace(found, labels=labels, matched=tuple(verdicts))
    kept = without_groups(reviewed, known, dict.fromkeys(emptied, UNASSIGNED))
    used = kept.labels >= 0
    followed = replace(kept, labels=kept.labels[used], shift=None)
    shift = follow_labels(model, inputs[used], followed).shift
    reason = "none is clearly new" if emptied else found.reason
    return replace(kept, shift=shift, reason=reason)
