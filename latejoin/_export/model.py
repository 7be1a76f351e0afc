"""The exported model's inputs, outputs and metadata."""

import json

import numpy as np
from onnx import ModelProto, ValueInfoProto, helper

from latejoin._export import formulas
from latejoin._export.graph import Graph, Value
from latejoin_core import __version__
from latejoin_core.models.model import Model
from latejoin_core.storage.bundle import Bundle

OPSET, IR_VERSION = 17, 8  # from 2022, so that older runtimes on the line can load it


def onnx_model(bundle: Bundle, precision: type) -> ModelProto:
    model, graph = bundle.model, Graph()
    outputs = []
    for name, (value, dtype) in _results(model, Value(graph, "features"), precision).items():
        value.named(name)
        outputs.append(_declared(name, dtype, *[len(model.classes)] * (name == "probabilities")))
    inputs = [_declared("features", precision, len(model.features))]
    exported = helper.make_model(
        helper.make_graph(graph.nodes, "latejoin", inputs, outputs, graph.constants),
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


def _results(model: Model, features: Value, precision: type) -> dict[str, tuple[Value, type]]:
    """The columns of `predict`, with every class's probability in place of `confidence`."""
    values = features.cast(np.float64)
    inputs = formulas.transform(model.scaler, values)
    probabilities = formulas.logits(model.classifier, inputs).then("Softmax", axis=1)
    novelty = formulas.novelty(model.screen, inputs).then("Squeeze", [1])
    filled = values.then("IsNaN").cast(np.int64).row_sums().then("Squeeze", [1])
    unusable = filled.then("Greater", len(model.features) // 2)
    best = probabilities.cast(np.float32).then("ArgMax", axis=1, keepdims=0)
    index = unusable.where(-1, best)
    return {
        "prediction": (index.indexing(np.array([*model.classes, ""], dtype=object)), object),
        "probabilities": (probabilities.cast(precision), precision),
        "novelty": (novelty.cast(precision), precision),
        "unfamiliar": (novelty.then("Greater", model.threshold).then("Or", unusable), np.bool_),
        "class_index": (index, np.int64),
        "filled": (filled, np.int64),
    }


def _declared(name: str, dtype: type, *columns: int) -> ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, ["records", *columns])
