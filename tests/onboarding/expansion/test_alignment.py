import numpy as np
import pandas as pd
import pytest

import latejoin

WIDTH = 120


def records(random, centres, each):
    labels = np.repeat(np.arange(len(centres)), each)
    values = centres[labels] + random.normal(size=(len(labels), WIDTH))
    return pd.DataFrame(values).add_prefix("x").assign(label=[f"c{n}" for n in labels])


@pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")
def test_a_screen_aligned_on_fewer_records_than_features_still_flags():
    random = np.random.default_rng(0)
    centres = 2 * random.normal(size=(4, WIDTH))
    sites = [records(random, centres[:3], 6) for _ in range(3)]
    base = latejoin.federate(sites, engine="inprocess", statistics_only=True)
    there = centres + 1.5 * random.normal(size=WIDTH)
    result = latejoin.onboard(base, records(random, there[:3], 5), label="label")
    assert result.finding.startswith("Aligned")
    test = records(random, there, 50)
    flagged = result.bundle.predict(test).unfamiliar.groupby(test.label == "c3").mean()
    assert flagged[True] > 0.9 and flagged[False] < 0.2
