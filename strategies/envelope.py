"""A small message's content as one record, for the way between machines.

Flower moves each record, each array and each array's data in an HTTP request of its own, over
three hops. For a small network those requests cost far more than training it.
"""

from flwr.app import ConfigRecord, RecordDict
from flwr.common.serde import recorddict_from_proto, recorddict_to_proto
from flwr.proto.recorddict_pb2 import RecordDict as ProtoRecordDict
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

ENVELOPE = "envelope"
MOST_BYTES = 5 * 2**20  # Flower's own chunk. Larger contents travel as they are, in such chunks


def enclosed(content: RecordDict) -> RecordDict:
    if sum(record.count_bytes() for record in content.array_records.values()) > MOST_BYTES:
        return content
    encoded = recorddict_to_proto(content).SerializeToString()
    return RecordDict({ENVELOPE: ConfigRecord({ENVELOPE: encoded})})


def opened(content: RecordDict) -> RecordDict:
    """Raises ValueError if the envelope is damaged."""
    if ENVELOPE not in content:
        return content
    try:
        return recorddict_from_proto(ProtoRecordDict.FromString(content[ENVELOPE][ENVELOPE]))
    except (DecodeError, KeyError, TypeError) as error:
        raise ValueError(f"it cannot be decoded ({error!r})") from None
