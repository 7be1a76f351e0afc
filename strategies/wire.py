"""Requests and replies as Flower's records.

Each array is one of Flower's, named by its dotted path. The rest is JSON in a `ConfigRecord`.
"""

import io
import json
from collections.abc import Collection
from functools import lru_cache
from typing import Any, TypeVar, cast

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict

from latejoin_core.packing import check, put_together, take_apart
from latejoin_core.session.messages import Reply, Request, Update
from latejoin_core.session.schedule import Exchange
from latejoin_core.session.secure import Cohort, KeysRequest, Stage

T = TypeVar("T")

ARRAYS, METRICS, EXAMPLES = "arrays", "metrics", "num-examples"  # as Flower's strategies expect
CONFIG = "config"
TRAIN, QUERY = "train", "query"  # the types of message: weights to train in the clear, and the rest
CONTEXT, FACTS, SECURE, ABSENT = "context", "facts", "secure", "absent"


def request_content(
    request: Request | KeysRequest, configured: RecordDict | None = None
) -> RecordDict:
    """`configured` holds the weights and options that a training strategy chose to send."""
    facts, arrays = take_apart(request)
    records = dict(configured or {})
    context = {
        name: _encoded(arrays[name]) for name in arrays if name not in records.get(ARRAYS, ())
    }
    return RecordDict(records | {CONTEXT: ArrayRecord(context), FACTS: _facts(facts)})


def secure_content(stage: Stage, request: KeysRequest) -> RecordDict:
    return RecordDict(dict(request_content(request)) | {SECURE: ConfigRecord({"stage": stage})})


def with_cohort(content: RecordDict, cohort: Cohort) -> RecordDict:
    """A step's request, to be answered under masks."""
    record = ConfigRecord({"stage": "mask", "json": json.dumps(take_apart(cohort)[0])})
    return RecordDict(dict(content) | {SECURE: record})


def with_absent(content: RecordDict, sites: Collection[str]) -> RecordDict:
    """For simulated sites that are to miss this request, and whose nodes are not yet known."""
    return RecordDict(dict(content) | {ABSENT: ConfigRecord({"sites": sorted(sites)})})


def reply_content(reply: Reply) -> RecordDict:
    facts, arrays = take_apart(reply)
    record = ArrayRecord({name: _encoded(array) for name, array in arrays.items()})
    content = RecordDict({ARRAYS: record, FACTS: _facts(facts)})
    if isinstance(reply, Update):
        content[METRICS] = MetricRecord({EXAMPLES: reply.examples})
    return content


def read(kind: type[T], message: Message) -> T:
    """Raises ValueError unless the message holds a well-formed `kind` with finite numbers."""
    records = message.content.array_records.values()
    try:
        arrays = {name: _decoded(array) for record in records for name, array in record.items()}
        return put_together(kind, _read_facts(message), arrays)
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"it cannot be decoded ({error!r})") from None


class Reader:
    """Decodes a request once for all the sites that one process simulates."""

    def __init__(self) -> None:
        self._bytes: object = None
        self._request: Any = None

    def read(self, kind: type[T], message: Message) -> T:
        records = message.content.array_records.values()
        arrays = [(name, each.data) for record in records for name, each in record.items()]
        if (sent := (dict(message.content.config_records[FACTS]), arrays)) != self._bytes:
            self._bytes = self._request = None  # it may be large
            self._bytes, self._request = sent, read(kind, message)
        return cast(T, self._request)


def read_exchange(request: Message) -> Exchange:
    """Which round a request belongs to, and so which type it has."""
    return put_together(Exchange, _read_facts(request)["exchange"], {})


def read_stage(request: Message) -> str:
    """Of secure aggregation; empty for a request that is to be answered in the clear."""
    return str(request.content[SECURE]["stage"]) if SECURE in request.content else ""


def read_absent(request: Message) -> list[str]:
    return cast(list[str], request.content[ABSENT]["sites"]) if ABSENT in request.content else []


def read_cohort(request: Message) -> Cohort:
    return put_together(Cohort, json.loads(str(request.content[SECURE]["json"])), {})


def size(message: Message) -> int:
    """The bytes of a message's arrays, which are all but a kilobyte or two of it."""
    records = message.content.array_records.values() if message.has_content() else ()
    return sum(len(array.data) for record in records for array in record.values())


def _read_facts(message: Message) -> Any:
    return json.loads(str(message.content.config_records[FACTS]["json"]))


def _facts(facts: object) -> ConfigRecord:
    return ConfigRecord({"json": json.dumps(facts)})


@lru_cache(maxsize=256)
def _header(dtype: str, shape: tuple[int, ...]) -> bytes:
    """Of NumPy's format. Writing or parsing one takes longer than copying a small network."""
    header, facts = io.BytesIO(), {"descr": np.dtype(dtype).str, "fortran_order": False}
    np.lib.format.write_array_header_1_0(header, facts | {"shape": shape})
    return header.getvalue()


def _encoded(values: np.ndarray) -> Array:
    dtype, shape = values.dtype.name, values.shape
    data = _header(dtype, shape) + np.ascontiguousarray(values).data
    return Array(dtype, shape, "numpy.ndarray", data)


def _decoded(array: Array) -> np.ndarray:
    header = _header(array.dtype, tuple(array.shape))
    check(array.data.startswith(header), "an array is not what it says it is")
    values = np.frombuffer(array.data, array.dtype, offset=len(header)).reshape(array.shape)
    return values if array.dtype == "uint64" else values.copy()  # masked sums are never written to
