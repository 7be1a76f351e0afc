"""What "enough" and the interval may claim. The plants are synthetic."""

import numpy as np

import latejoin
from tests.onboarding.plants import site


def test_one_answer_does_not_vouch_for_a_group_that_is_most_of_the_pool():
    sites = [site(0, dict.fromkeys("abc", 40), seed) for seed in range(3)]
    base = latejoin.federate(sites, engine="inprocess", statistics_only=True)
    pool = site(0, dict.fromkeys("abc", 12) | {"x": 150}, seed=5)
    told = pool.groupby("label").cumcount() < np.where(pool.label == "x", 1, 6)

    def onboarded():
        return latejoin.onboard(base, pool.assign(label=pool.label.where(told, "")), "label")

    result = onboarded()
    assert not result.enough and result.accuracy[0] < 0.6
    assert (pool.label[result.questions[:3]] == "x").all()

    told[result.questions[:5]] = True
    assert onboarded().enough
