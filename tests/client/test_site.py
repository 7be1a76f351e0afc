from dataclasses import replace

import numpy as np
import pandas as pd

from client.site import EstablishedSite, Policy
from latejoin_core.models.scaling import Scaler
from latejoin_core.schema import Schema
from latejoin_core.settings import Settings
from latejoin_core.tables import read_table


def test_records_are_scaled_once_and_again_when_the_request_changes():
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5, 7.5, 8.5, 9.5], "label": list("aaabbb")})
    site = EstablishedSite("north", read_table(frame, label="label"), Policy())

    def schema(mean):
        scaler = Scaler(np.array([mean]), np.ones(1))
        return Schema(Settings(), ("x",), ("a", "b"), np.array([3, 3]), scaler)

    assert site.records(schema(0.0)) is site.records(schema(0.0))
    np.testing.assert_array_equal(site.records(schema(1.0)).inputs()[:, 0], frame.x - 1)
    swapped = replace(schema(1.0), classes=("b", "a"))
    assert site.records(swapped).labels.tolist() == [1, 1, 1, 0, 0, 0]
