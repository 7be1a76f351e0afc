"""The features' formulas as ONNX operators, in front of a model that takes features."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from onnx import ModelProto, helper, numpy_helper

from latejoin._export import transforms  # noqa: F401 (it registers them)
from latejoin._export.model import onnx_node
from latejoin._export.traced import Traced
from latejoin_core.errors import InputError
from latejoin_core.models.graph import Graph, Value
from latejoin_core.names import feature_key, listing, quoted
from latejoin_core.recordings.fault_lines import Analysis
from latejoin_core.recordings.formulas import extract, feature_names
from latejoin_core.recordings.machine import Machine, samples_in
from latejoin_core.recordings.recipe import Extraction, line_features, line_names


@dataclass(frozen=True)
class SignalInput:
    recipe: Extraction
    features: tuple[str, ...]
    extract: Callable[[Any], Any]  # from (records, channels, samples) to those, in that order
    facts: dict[str, object]  # for the metadata, beside the recipe

    @classmethod
    def of(cls, features: Sequence[str], machine: Machine) -> "SignalInput":
        """For a model that has these features."""
        lines = line_names(features)
        recipe = Extraction.of(features)
        if lines:
            signal = _of_lines(lines, machine)
        elif recipe:
            signal = _of_channels(recipe)
        else:
            raise _not_extracted(features)
        if others := [name for name in features if name not in signal.features]:
            raise _not_extracted(others)
        return signal


def _not_extracted(features: Sequence[str]) -> InputError:
    return InputError(
        f"The bundle's {listing(features, 3)} did not come from `latejoin features`, so a signal "
        "cannot give them. Export it without --raw."
    )


def _of_channels(recipe: Extraction) -> SignalInput:
    if recipe.window is None:
        raise InputError(
            "The bundle takes whole recordings of any length, and a raw model takes one length. "
            "Federate again with --window, or export it without --raw."
        )
    return SignalInput(recipe, feature_names(recipe), partial(extract, recipe=recipe), {})


def _of_lines(names: Sequence[str], machine: Machine) -> SignalInput:
    if lack := machine.lack(names):
        raise InputError(f"A raw model {lack}")
    speed = machine.speed
    if not isinstance(speed, float):
        raise InputError(
            f"A raw model is for one speed, and cannot read it from {quoted(str(speed))}. Give "
            "--speed the shaft's turns a minute."
        )
    if not (machine.window and machine.rate):
        raise InputError("A raw model takes one length at one rate. Give --window and --rate.")
    try:
        window = samples_in(machine.window, machine.rate) or 0
        analysis = Analysis.of(machine.lines, window, machine.rate, speed)
    except InputError as error:
        raise InputError(f"The raw model {error}") from None

    def measure(samples: Any) -> Any:
        return analysis.measure(lambda span: samples[..., slice(*span)])

    spellings = {feature_key(name): name for name in names}
    features = line_features(
        spellings.get(feature_key(one.name), one.name) for one in machine.lines
    )
    channels = machine.channels or tuple(f"channel {at + 1}" for at in range(machine.channel_count))
    facts = {"speed": speed, "lines": {line.name: line.order for line in machine.lines}}
    return SignalInput(Extraction(channels, window, machine.rate), features, measure, facts)


def with_signal_input(model: ModelProto, signal: SignalInput, features: Sequence[str]) -> None:
    """Replace the input `features` with `signal`: records × samples × channels."""
    graph = Graph(numbers=count(10**9))  # so that no name comes twice
    declared = model.graph.input.pop()
    kind = declared.type.tensor_type.elem_type
    recipe = signal.recipe
    shape = (recipe.window or 0, len(recipe.channels))
    samples: Any = Traced(Value(graph, "signal").astype(np.float64), (1, *shape))
    places = {name: at for at, name in enumerate(signal.features)}
    values = signal.extract(np.transpose(samples, (0, 2, 1)))
    wanted: Any = np.take(values, [places[name] for name in features], axis=1)
    wanted.value.astype(helper.tensor_dtype_to_np_dtype(kind)).named(declared.name)

    nodes = [*map(onnx_node, graph.nodes), *model.graph.node]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    present = {constant.name for constant in model.graph.initializer}
    for name in sorted(graph.constants.keys() - present):
        model.graph.initializer.append(numpy_helper.from_array(graph.constants[name], name))
    model.graph.input.append(helper.make_tensor_value_info("signal", kind, ["records", *shape]))
    metadata = {"channels": recipe.channels, "window": recipe.window, "rate": recipe.rate}
    for key, value in (metadata | signal.facts).items():
        model.metadata_props.add(key=key, value=json.dumps(value))
