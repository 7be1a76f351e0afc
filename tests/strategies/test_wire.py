import time

import numpy as np
import pytest
from flwr.app import Array, Message, Metadata

from latejoin_core.session.messages import Introduction, MediansReply
from strategies import wire


@pytest.fixture
def message():
    reply = MediansReply(Introduction("a", "", {"x": 3}, (), ()), np.arange(6.0)[::2])
    metadata = Metadata(1, "1", 100, 1, "", "", time.time(), 60, "train")
    return Message(wire.reply_content(reply), metadata=metadata)


def test_arrays_are_flowers_own_in_both_directions(message):
    record = message.content[wire.ARRAYS]
    assert record["medians"].numpy().tolist() == [0, 2, 4]
    record["medians"] = Array(np.array([7.0, 8.0, 9.0]))
    assert wire.read(MediansReply, message).medians.tolist() == [7, 8, 9]


ZEROS = Array(np.zeros(3)).data


@pytest.mark.parametrize(
    "array",
    [
        Array(np.array([1.0, np.inf, 3.0])),
        Array(np.array(["a", "b", "c"])),
        Array("float64", (10**12,), "numpy.ndarray", ZEROS),
        Array(
            "float64",
            (3,),
            "numpy.ndarray",
            ZEROS.replace(b"(3,), }" + b" " * 12, b"(3000000000000,), }"),
        ),
        Array("float64", (3,), "numpy.ndarray", ZEROS.replace(b"(3,), }", b"(3,(, }")),
        Array("float64", (3,), "numpy.ndarray", ZEROS[:-8]),
        Array("float64", (3,), "numpy.ndarray", b"PK\x03\x04 not a zip"),
        Array("no type", (3,), "numpy.ndarray", b""),
    ],
)
def test_a_bad_array_is_a_value_error(message, array):
    message.content[wire.ARRAYS]["medians"] = array
    with pytest.raises(ValueError):
        wire.read(MediansReply, message)
