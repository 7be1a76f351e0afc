import numpy as np
import pytest
from flwr.app import Array, ArrayRecord, ConfigRecord, MetricRecord, RecordDict

from strategies.envelope import ENVELOPE, MOST_BYTES, enclosed, opened


def content(size):
    arrays = ArrayRecord({name: Array(np.arange(size, dtype=np.uint64)) for name in "ba"})
    others = {"facts": ConfigRecord({"json": "{}"}), "metrics": MetricRecord({"num-examples": 3})}
    return RecordDict({"arrays": arrays, **others})


def test_a_small_content_travels_as_one_record_and_arrives_whole():
    envelope = enclosed(content(10))
    assert len(envelope) == 1 and not envelope.array_records
    assert opened(envelope) == content(10) and list(opened(envelope)["arrays"]) == ["b", "a"]


def test_a_large_one_keeps_flowers_chunks():
    large = content(MOST_BYTES // 16 + 1)
    assert enclosed(large) is large and opened(large) is large


@pytest.mark.parametrize("damaged", [{ENVELOPE: b"\xff\xff"}, {ENVELOPE: "text"}, {}])
def test_a_damaged_envelope_is_named(damaged):
    with pytest.raises(ValueError, match="cannot be decoded"):
        opened(RecordDict({ENVELOPE: ConfigRecord(damaged)}))
