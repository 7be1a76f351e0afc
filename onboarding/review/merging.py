"""Making one class of several, from what a model holds and with no records.

Means and scatter combine exactly. A merged class keeps every expert and prototype of its parts.
Its output in the network is the larger of theirs, max(a, b) = b + relu(a − b), which takes one
more hidden layer: an average of the two rows would lose the records of both.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from latejoin_core.models.gaussian import squared_distances
from latejoin_core.models.model import Model
from latejoin_core.models.network import Layer, Network


def regrouped(model: Model, members: Sequence[Sequence[int]]) -> Model:
    """A class for each list of positions, in the order of their first. The rest are dropped."""
    if len(members) == len(model.classes):
        return model
    experts, left = model.experts and model.experts.regrouped(members), list(members)
    while any(len(own) > 1 for own in left):  # in rounds of pairs, so that few layers are added
        pairs = [pair for own in left for pair in zip(own[1::2], own[::2], strict=False)]
        model, left = _merged(model, *np.transpose(pairs)), [own[::2] for own in left]
    model = replace(model.keeping(np.array([own[0] for own in left])), experts=experts)
    return model.calibrated(model.held_out) if model.held_out else model


def strays(model: Model, members: Sequence[Sequence[int]]) -> list[tuple[int, int]]:
    """Merged classes whose nearest centre stays outside their new class, each with that centre."""
    if not model.gaussians or (model.decider, model.settings.method) == ("network", "paper"):
        return []
    centres, kept = model.gaussians.spaces[0].centres, np.concatenate(members)
    distances = squared_distances(centres, centres)
    np.fill_diagonal(distances, np.inf)
    nearest = kept[distances[:, kept].argmin(axis=1)].tolist()
    merged = [(place, own) for own in members if len(own) > 1 for place in own]
    return [(place, nearest[place]) for place, own in merged if nearest[place] not in own]


def _merged(model: Model, sources: np.ndarray, targets: np.ndarray) -> Model:
    """Each target takes in its source, which keeps its place until it is dropped."""
    becomes, counts = np.arange(len(model.classes)), model.counts.copy()
    becomes[sources] = targets
    counts[targets] += counts[sources]
    gaussians, held_out = model.gaussians, model.held_out
    for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
        gaussians = gaussians and gaussians.merging(source, target)
        held_out = held_out and held_out.merging(source, target)
    network, means, fisher = model.network, model.prototypes, model.fisher
    return replace(
        model,
        counts=counts,
        network=network and with_larger_outputs(network, sources, targets),
        fisher=fisher and network and _carried_fisher(fisher, network, sources, targets),
        prototypes=means and replace(means, classes=becomes[means.classes]),
        gaussians=gaussians,
        held_out=held_out,
    )


def with_larger_outputs(network: Network, sources: np.ndarray, targets: np.ndarray) -> Network:
    """Each target's output becomes the larger of its own and its source's. No other changes.

    The added layer passes on the last hidden activation, which is never negative, and has one
    more unit for each pair: relu(source − target).
    """
    *hidden, (weight, bias) = network.layers
    added = Layer(
        np.hstack([np.eye(len(weight)), weight[:, sources] - weight[:, targets]]),
        np.concatenate([np.zeros(len(weight)), bias[sources] - bias[targets]]),
    )
    outputs = Layer(np.vstack([weight, np.eye(len(bias))[targets]]), bias)
    return Network.of([*hidden, added, outputs])


def _carried_fisher(
    fisher: Network, network: Network, sources: np.ndarray, targets: np.ndarray
) -> Network:
    """The information in the layout of `with_larger_outputs`.

    The added weights get an estimate, by the chain rule on the squared gradients of the output
    layer, without their cross terms.
    """
    *hidden, last = fisher.layers
    weight, bias = last.weight.copy(), last.bias.copy()
    weight[:, targets] += weight[:, sources]
    bias[targets] += bias[sources]
    *_, into, out_of = with_larger_outputs(network, sources, targets).layers
    added = Layer(weight @ np.square(out_of.weight).T, bias @ np.square(out_of.weight).T)
    return Network.of([*hidden, added, Layer(np.square(into.weight).T @ weight, bias)])
