"""Several sites' networks as one, in which each site's classes win where they won at that site.

Averaging the weights loses most of what each site learned. So the networks run side by side. With
z̄ the mean of their logits for the federation's classes, site s's own class c gets the logit

    z_s,c − max(z_s over the federation's classes) + max(z̄)
"""

from collections.abc import Sequence

import numpy as np

from latejoin_core.models.network import Dense, Network
from latejoin_core.models.parts import Parts


def side_by_side(networks: Sequence[Network], shared: int) -> Network:
    """Outputs: the first `shared`, which all the networks have, then the others of each in turn."""
    if len(networks) == 1:
        return networks[0]
    *hidden, last = _stacked(networks)
    ends = np.cumsum([network.widths[-1] for network in networks])
    common = np.array(
        [end - own.widths[-1] + np.arange(shared) for end, own in zip(ends, networks, strict=True)]
    )
    mean = Dense(last.weight[:, common].mean(axis=1), last.bias[common].mean(axis=0))
    stacked = Network.of([*hidden, last]).adding_outputs(mean)

    # One copy of the mean logits is kept, and another is reduced to its maximum.
    means = ends[-1] + np.arange(shared)
    others = np.setdiff1d(np.arange(ends[-1]), common)
    members = [*means[:, None], *others[:, None], means + shared, *common]
    maxima = stacked.adding_outputs(mean).regrouped([own.tolist() for own in members], Parts())

    outputs = shared + len(others)
    mixing = np.eye(len(members), outputs)
    mixing[outputs, shared:] = 1
    mixing[
        outputs + 1 + np.searchsorted(ends, others, side="right"), np.arange(shared, outputs)
    ] = -1
    weight, bias = maxima.layers[-1]
    return maxima.with_outputs(weight @ mixing, bias @ mixing)


def _stacked(networks: Sequence[Network]) -> list[Dense]:
    """One network with all their outputs. If they agree on φ, it is computed once and stays φ."""
    from scipy.linalg import block_diag

    depth = max(len(network.layers) for network in networks)
    levels = list(zip(*(_deepened(network, depth) for network in networks), strict=True))
    encoder = networks[0].encoder.parameters
    one_encoder = all(np.array_equal(own.encoder.parameters, encoder) for own in networks)
    layers = [levels.pop(0)[0]] if one_encoder else []
    for index, level in enumerate(levels):
        weights, biases = zip(*level, strict=True)
        weight = block_diag(*weights) if index else np.hstack(weights)
        layers.append(Dense(weight, np.concatenate(biases)))
    return layers


def _deepened(network: Network, depth: int) -> list[Dense]:
    """An activation is never negative, so a further layer can pass it on unchanged."""
    *hidden, last = network.layers
    identity = Dense(np.eye(len(last.weight)), np.zeros(len(last.weight)))
    return [*hidden, *[identity] * (depth - len(network.layers)), last]
