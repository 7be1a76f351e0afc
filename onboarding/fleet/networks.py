"""Merging the networks and experts of a federation whose network decides.

Each pool keeps what its site trained, and a merge puts those side by side. Where a site's own were
trained on shifted records, the federation's are expanded afresh from the merged moments.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.experts import Experts
from latejoin_core.models.moments import class_means
from latejoin_core.models.network import Dense, Network
from latejoin_core.models.parts import Parts
from latejoin_core.models.summaries import Fisher, Prototypes
from latejoin_core.predictor import Predictor
from latejoin_core.storage.provenance import Provenance, Trained
from onboarding.expansion.deferred import DRAWS, TRAINED, rehearsed
from onboarding.fleet.side_by_side import side_by_side


@dataclass(frozen=True)
class _Branch:
    trunk: Network  # with the outputs of the federation's classes
    classes: list[tuple[int, int, Trained]]  # the place and the count of each further one

    @property
    def network(self) -> Network:
        columns = np.transpose([trained.output for _, _, trained in self.classes])
        return self.trunk.adding_outputs(Dense(columns[:-1], columns[-1]))


def trunk_of(parts: Parts, federated: int) -> Network:
    return parts[Network].keeping_outputs(np.arange(federated))


def trained_for(parts: Parts, place: int) -> Trained:
    """All that the network, the experts and the prototypes have of this class alone."""
    weight, bias = parts[Network].layers[-1]
    experts, prototype = parts[Experts].regrouped([[place]], parts), None
    if released := parts.get(Prototypes):
        prototype = class_means(released.means, released.classes, len(bias))[place]
    output = np.append(weight[:, place], bias[place])
    return Trained(output, experts.autoencoders, tuple(experts.scales.tolist()), prototype)


def merged_networks(sources: Provenance, inherited: Predictor, parts: Parts) -> Parts:
    """`parts` with the network, experts and their summaries for every class of `sources`."""
    places, federated = sources.places, sources.federated
    kept = [
        _Branch(
            pool.trunk,
            [(places[one.key], one.count, one.trained) for one in pool.classes if one.trained],
        )
        for pool in sources.pools
        if pool.trunk and any(one.trained for one in pool.classes)
    ]
    taught = {place for branch in kept for place, _, _ in branch.classes}
    known, classes = len(inherited.classes), len(sources.members)
    if lacking := [place for place in range(known, classes) if place not in taught]:
        fresh = rehearsed(inherited, parts[Gaussians], lacking)
        if not kept:
            return parts.adding(*fresh.only(*TRAINED))
        made = [(place, DRAWS, trained_for(fresh, at)) for at, place in enumerate(lacking, known)]
        kept.append(_Branch(trunk_of(fresh, federated), made))
    if not kept:
        return parts
    added = [each for branch in kept for each in branch.classes]
    networks = [branch.network for branch in kept]
    owners = [*range(federated), *(place for place, _, _ in added)]
    if known > federated:
        networks.append(inherited.parts[Network])
        owners += range(federated, known)
    members = [np.flatnonzero(np.equal(owners, place)).tolist() for place in range(classes)]
    network = side_by_side(networks, federated).regrouped(members, parts)
    return parts.without(Fisher).adding(
        network,
        _experts(parts[Experts], added),
        _prototypes(parts.get(Prototypes), added),
        _fisher(parts.get(Fisher), network),
    )


def _experts(experts: Experts, added: Sequence[tuple[int, int, Trained]]) -> Experts:
    """A class that several sites found has the experts of them all."""
    owned = [*zip(experts.classes.tolist(), experts.autoencoders, experts.scales, strict=True)]
    for place, _, trained in added:
        owned += [(place, *pair) for pair in zip(trained.experts, trained.scales, strict=True)]
    owners, autoencoders, scales = zip(*sorted(owned, key=lambda each: each[0]), strict=True)
    several = owners if len(set(owners)) < len(owners) else ()
    return replace(experts, autoencoders=autoencoders, scales=np.array(scales), owners=several)


def _prototypes(
    released: Prototypes | None, added: Sequence[tuple[int, int, Trained]]
) -> Prototypes | None:
    more = [
        Prototypes(trained.prototype[None].astype(np.float32), np.array([place]), np.array([count]))
        for place, count, trained in added
        if trained.prototype is not None
    ]
    return released and Prototypes.joined([released, *more])


def _fisher(fisher: Fisher | None, network: Network) -> Fisher | None:
    """The federation's, which says nothing of a network of another shape."""
    if fisher is None or fisher.diagonal.widths[:-1] != network.widths[:-1]:
        return None
    return Fisher(fisher.widened(network.widths[-1] - fisher.diagonal.widths[-1]))
