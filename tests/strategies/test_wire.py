import numpy as np
import pytest
from flwr.app import Array

from latejoin_core.models.scaling import Scaler
from strategies import wire

SCALER = Scaler(np.arange(6.0)[::2], np.ones(3, dtype=np.float32))


def test_arrays_are_flowers_own_in_both_directions():
    record = wire.pack(SCALER)
    assert record["means"].numpy().tolist() == [0, 2, 4]
    record["means"] = Array(np.array([7.0, 8.0, 9.0]))
    assert wire.unpack(Scaler, record).means.tolist() == [7, 8, 9]


@pytest.mark.parametrize(
    "array",
    [
        Array(np.array([1.0, np.inf, 3.0])),
        Array(np.zeros(4)),
        Array(np.array(["a", "b", "c"])),
        Array("float64", (10**12,), "numpy.ndarray", Array(np.zeros(3)).data),
        Array("float64", (3,), "numpy.ndarray", Array(np.zeros(3)).data[:-8]),
        Array("no type", (3,), "numpy.ndarray", b""),
    ],
)
def test_a_bad_array_is_a_value_error(array):
    record = wire.pack(SCALER)
    record["means"] = array
    with pytest.raises(ValueError):
        wire.unpack(Scaler, record)
