"""The exported model's inputs, outputs and metadata."""

import json
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from latejoin_core import __version__
from latejoin_core.models.graph import Graph, LoopBody, Operation, Value, look_up
from latejoin_core.predictor import Predictor
from latejoin_core.storage.bundle import Bundle

OPSET, IR_VERSION = 17, 8  # from 2022, so that older runtimes on the line can load it


def onnx_model(bundle: Bundle, precision: type, numbers_only: bool) -> ModelProto:
    model, graph = bundle.model, Graph()
    outputs = []
    results = _results(model, Value(graph, "features"), precision, numbers_only)
    for name, (value, dtype) in results.items():
        value.named(name)
        outputs.append(_declared(name, dtype, *[len(model.classes)] * (name == "probabilities")))
    inputs = [_declared("features", precision, len(model.features))]
    constants = [numpy_helper.from_array(array, name) for name, array in graph.constants.items()]
    exported = helper.make_model(
        helper.make_graph(
            list(map(onnx_node, graph.nodes)), "latejoin", inputs, outputs, constants
        ),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="latejoin",
        producer_version=__version__,
    )
    metadata = {
        "classes": json.dumps(model.classes),
        "features": json.dumps(model.features),
        "threshold": repr(model.threshold),
        "method": bundle.method,
        "bundle": bundle.digest,
    }
    helper.set_model_props(exported, metadata)
    return exported


def _results(
    model: Predictor, features: Value, precision: type, numbers_only: bool
) -> dict[str, tuple[Value, type]]:
    """The columns of `predict`, with every class's probability in place of `confidence`."""
    values = features.astype(np.float64)
    inputs, logits, novelty = model.traced(values, completing=not numbers_only)
    # OpenCV has Softmax in single precision only.
    probabilities = (logits.astype(np.float32) if numbers_only else logits).then("Softmax", axis=1)
    filled = values.then("IsNaN").astype(np.int64).then("ReduceSum", [1], keepdims=0)
    # Completing a record takes a loop, which small runtimes lack. Without it, no class is given.
    unusable = filled > (0 if numbers_only else len(model.features) // 2)
    best = probabilities.astype(np.float32).then("ArgMax", axis=1, keepdims=0)
    index = unusable.then("Where", -1, best)
    novelty, confirmed = model.screened(inputs, novelty, best)
    unfamiliar = (novelty > model.threshold).then("Or", unusable)
    names = np.array([*model.classes, ""], dtype=object)
    return {
        **({} if numbers_only else {"prediction": (look_up(names, index), object)}),
        "probabilities": (probabilities.astype(precision), precision),
        "novelty": (novelty.astype(precision), precision),
        "unfamiliar": (unfamiliar, np.bool_),
        "class_index": (index, np.int64),
        "filled": (filled, np.int64),
        "confirmed": (confirmed.then("And", unfamiliar.then("Not")), np.bool_),
    }


def onnx_node(node: Operation) -> NodeProto:
    attributes = {name: _attribute(value) for name, value in node.attributes.items()}
    return helper.make_node(node.operator, node.inputs, node.outputs, **attributes)


def _attribute(value: object) -> Any:
    if isinstance(value, np.dtype):
        return helper.np_dtype_to_tensor_dtype(value)
    if not isinstance(value, LoopBody):
        return value

    def typed(names: list[str], *scalars: int) -> list[ValueInfoProto]:
        first = zip(names, scalars, strict=False)
        return [helper.make_tensor_value_info(name, kind, []) for name, kind in first] + [
            helper.make_tensor_value_info(name, TensorProto.DOUBLE, None)
            for name in names[len(scalars) :]
        ]

    inputs = typed(value.inputs, TensorProto.INT64, TensorProto.BOOL)
    outputs = typed(value.outputs, TensorProto.BOOL)
    return helper.make_graph(list(map(onnx_node, value.nodes)), "step", inputs, outputs)


def _declared(name: str, dtype: type, *columns: int) -> ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, ["records", *columns])
