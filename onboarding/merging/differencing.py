"""What a format-1 bundle added to its ancestor, found by subtracting the one from the other."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.network import Network
from latejoin_core.models.symmetric import axes_of, root_of
from latejoin_core.predictor import Predictor
from latejoin_core.storage.family import Family
from latejoin_core.storage.pooling import pooled_centres
from latejoin_core.storage.provenance import (
    KEY_LENGTH,
    ClassSummary,
    Naming,
    PoolSummary,
    Provenance,
)
from onboarding.fleet.networks import trained_for, trunk_of
from onboarding.fleet.summarizing import relative_scores
from onboarding.geometry import geometry_of


def rebased(sources: Provenance, root: Provenance, between: Family) -> Provenance:
    """`sources`, with the origin of `root` and one more pool for all the changes between them."""
    fates = _fates(root.origin, sources.origin, between)
    keys = dict(zip(sources.origin_keys, sources.origin_keys, strict=True))
    namings: dict[str, Naming] = {}
    for key, name, fate in zip(root.origin_keys, root.origin.classes, fates, strict=True):
        if fate is None:
            namings[key] = Naming(None)
            continue
        heir = sources.origin_keys[fate]
        naming = sources.namings[heir]
        if keys[heir] == heir:
            keys[heir] = key
        else:
            naming = replace(naming, joined_to=heir)
        renamed = naming.name != name or naming.joined_to
        namings[key] = replace(naming, revision=naming.revision + 1) if renamed else naming
    lump = _lump(sources, root, fates)
    for summary in lump.classes:
        naming = sources.namings[heir := summary.key.removesuffix("+")]
        namings[summary.key] = naming if heir == summary.key else replace(naming, joined_to=heir)
    namings |= {key: naming for key, naming in sources.namings.items() if key not in keys}

    def now(key: str) -> str:
        return keys.get(key, key)

    pools = [
        replace(
            pool,
            known=tuple(map(now, pool.known)),
            classes=tuple(replace(one, key=now(one.key)) for one in pool.classes),
        )
        for pool in sources.pools
    ]
    return replace(
        root,
        members=tuple(tuple(map(now, own)) for own in sources.members),
        namings={
            key: replace(naming, joined_to=naming.joined_to and now(naming.joined_to))
            for key, naming in namings.items()
        },
        pools=(lump, *pools),
        alike=tuple((now(first), now(second)) for first, second in sources.alike),
    )


def _fates(before: Predictor, after: Predictor, between: Family) -> list[int | None]:
    """The place that each earlier class has come to, or None if it was dropped."""
    names: list[str | None] = list(before.classes)
    for change in between.values():
        names = [name and change.renamed.get(name, name) for name in names]
    return [after.classes.index(name) if name in after.classes else None for name in names]


def _lump(sources: Provenance, root: Provenance, fates: list[int | None]) -> PoolSummary:
    """Records that were folded into an earlier class get a key of their own, ending in "+"."""
    before, after = root.origin, sources.origin
    inherited = np.array([[fate == place for fate in fates] for place in range(len(after.classes))])
    counts = after.counts - inherited @ before.counts
    means, moved = _means(before, after, inherited, counts)
    by_network = before.classifier_kind == Network.kind and not moved
    trunk = trunk_of(after.parts, root.federated) if by_network else None
    summaries = []
    for place in np.flatnonzero(counts > 0).tolist():
        folded, count = bool(inherited[place].any()), int(counts[place])
        summary = ClassSummary(
            sources.origin_keys[place] + "+" * folded,
            count,
            private=count < after.settings.min_class_records,
            means=tuple(own[place] for own in means),
        )
        if not folded:
            summary = replace(summary, held_out=relative_scores(after, place))
        if trunk and not folded:
            summary = replace(summary, trained=trained_for(after.parts, place))
        if not (folded and moved):  # where it lay can no longer be told from how the class moved
            summaries.append(summary)
    known = tuple(root.origin_keys[root.federated :])
    records = max(int(counts.sum()), 1)
    lump = PoolSummary(
        sources.root[:KEY_LENGTH], records, known=known, classes=tuple(summaries), trunk=trunk
    )
    # A site-private bundle's scatter holds the site's alignment, or the residuals of few records.
    return lump if sources.private or not means else _with_scatter(lump, sources, root, inherited)


def _means(
    before: Predictor, after: Predictor, inherited: np.ndarray, counts: np.ndarray
) -> tuple[list[np.ndarray], bool]:
    """Of the added records in each space, less the site's offset; and whether it had one."""
    whole = (counts == 0) & (inherited.sum(axis=1) == 1)
    means, moved = [], False
    for old, new in zip(geometry_of(before).spaces, geometry_of(after).spaces, strict=True):
        moves = (new.moments.means - inherited @ old.moments.means)[whole]
        offset = moves.sum(axis=0) / max(len(moves), 1)
        sums = after.counts[:, None] * (new.moments.means - offset)
        sums -= (inherited * before.counts) @ old.moments.means
        means.append(sums / np.maximum(counts, 1)[:, None])
        moved |= bool(offset.any())
    return means, moved


def _with_scatter(
    lump: PoolSummary, sources: Provenance, root: Provenance, inherited: np.ndarray
) -> PoolSummary:
    """Whatever the class means alone, put together in the same way, leave unexplained."""
    members = [
        (*np.array(root.origin_keys)[own].tolist(), key, f"{key}+")
        for own, key in zip(inherited, sources.origin_keys, strict=True)
    ]
    namings = root.namings | {key: Naming("?") for own in members for key in own}
    explained = pooled_centres(
        replace(root, members=tuple(members), namings=namings, pools=(lump,))
    )
    assert explained is not None
    pairs = zip(sources.origin.parts[Gaussians].spaces, explained.spaces, strict=True)
    moments = [(whole.moments, part.moments) for whole, part in pairs]
    return replace(
        lump,
        axes=tuple(axes_of(root_of(whole.scatter - part.scatter)) for whole, part in moments),
        degrees_of_freedom=max(
            moments[0][0].degrees_of_freedom - moments[0][1].degrees_of_freedom, 0
        ),
    )
