"""The model's formulas as ONNX nodes. Each mirrors its namesake in `latejoin_core`."""

from functools import reduce

import numpy as np

from latejoin._export.graph import Value
from latejoin_core.models.experts import Experts
from latejoin_core.models.gaussian import RELATIVITY, SOFTENING, Gaussian, Gaussians
from latejoin_core.models.network import Network
from latejoin_core.models.scaling import LARGEST_INPUT, Scaler


def transform(scaler: Scaler, values: Value) -> Value:
    inputs = values.then("IsNaN").where(0.0, (values - scaler.means) / scaler.scales)
    inputs = inputs.then("Max", -LARGEST_INPUT).then("Min", LARGEST_INPUT)
    if not scaler.squash:
        return inputs
    # Runtimes have Asinh in single precision only.
    squashed = (inputs.then("Abs") + (inputs * inputs + 1.0).then("Sqrt")).then("Log")
    return squashed * inputs.then("Sign")


def logits(classifier: Network | Gaussians, inputs: Value) -> Value:
    """(records, classes), in double precision."""
    if isinstance(classifier, Network):
        return _outputs(classifier, inputs.cast(np.float32)).cast(np.float64)
    points = [inputs]
    if classifier.encoder:
        points.append(_represent(classifier.encoder, inputs).cast(np.float64))
    remoteness = [
        (_distances(space, own @ space.whitening, space.centres) + SOFTENING).then("Log")
        for space, own in zip(classifier.spaces, points, strict=True)
    ]
    return reduce(Value.__add__, remoteness) * (-classifier.sharpness / len(remoteness))


def novelty(screen: Experts | Gaussians, inputs: Value) -> Value:
    """(records, 1), in double precision."""
    if isinstance(screen, Experts):
        return _expert_novelty(screen, inputs)
    return _gaussian_novelty(screen.spaces[0], inputs)


def _outputs(network: Network, values: Value) -> Value:
    for depth, (weight, bias) in enumerate(network.layers):
        values = (values.then("Relu") if depth else values) @ weight + bias
    return values


def _represent(encoder: Network, inputs: Value) -> Value:
    return _outputs(encoder, inputs.cast(np.float32)).then("Relu")


def _expert_novelty(experts: Experts, inputs: Value) -> Value:
    representations = _represent(experts.encoder, inputs)
    residuals = [_outputs(own, representations) - representations for own in experts.autoencoders]
    first, *others = [
        (residual * residual).row_sums().cast(np.float64) / float(scale)
        for residual, scale in zip(residuals, experts.scales, strict=True)
    ]
    return first.then("Min", *others)


def _distances(space: Gaussian, points: Value, centres: np.ndarray) -> Value:
    squares = points @ (-2 * centres.T) + (points * points).row_sums() + (centres**2).sum(axis=1)
    return squares.then("Max", 0.0) * space.certainty


def _gaussian_novelty(space: Gaussian, points: Value) -> Value:
    whitened = points @ space.whitening
    distances = _distances(space, whitened, space.centres)
    closest, places = points.graph.apply("TopK", (distances, [2]), 2, axis=1, largest=0)
    remoteness = closest.then("Gather", [0], axis=1) + SOFTENING
    nearest = places.then("Gather", [0], axis=1)
    if space.span.size:
        within = _distances(space, whitened @ space.span, space.centres @ space.span)
        remoteness += within.then("GatherElements", nearest, axis=1) * space.emphasis
    if space.factors.size:
        hotelling = _distances(space, points @ space.factors, space.moments.means @ space.factors)
        remoteness += hotelling.then("GatherElements", nearest, axis=1)
    return remoteness / (closest.then("Gather", [1], axis=1) + SOFTENING).then("Pow", RELATIVITY)
