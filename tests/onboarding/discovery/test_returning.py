import numpy as np
import pandas as pd
import pytest

import latejoin
from onboarding.discovery.outcome import Discovery, Verdict
from onboarding.discovery.returning import held_to_the_site

CENTRES = 9 * np.eye(4)


@pytest.fixture(scope="module")
def model():
    random, labels = np.random.default_rng(0), np.repeat([0, 1, 2], 20)
    sites = [
        pd.DataFrame(CENTRES[labels] + random.normal(size=(60, 4)), columns=list("wxyz"))
        for _ in range(2)
    ]
    sites = [site.assign(label=labels) for site in sites]
    return latejoin.federate(sites, engine="inprocess", statistics_only=True).model


def reviewed(model, verdicts, given=-1):
    """Four synthetic groups, of which the last is a new condition, under these verdicts."""
    groups = np.repeat(np.arange(4), 15)
    inputs = model.inputs(CENTRES[groups] + np.random.default_rng(1).normal(size=(60, 4)))
    matched = tuple(
        Verdict(kind, np.flatnonzero(groups == group), label)
        for group, (kind, label) in enumerate(verdicts)
    )
    labels = np.array([label for _, label in verdicts])[groups]
    unnamed = (None,) * sum(kind == "new" for kind, _ in verdicts)
    found = Discovery(labels, unnamed, unnamed, matched=matched)
    return held_to_the_site(model, inputs, np.append(given, np.full(59, -1)), found)


def test_a_group_that_the_model_knows_is_neither_opened_nor_swapped(model):
    found = reviewed(model, [("known", 1), ("known", 0), ("new", 3), ("new", 4)])
    assert found.labels[::15].tolist() == [each.label for each in found.matched] == [0, 1, 2, 3]
    assert found.names == (None,) and found.shift.seen.all()


def test_a_group_far_from_its_match_is_left_undecided_and_a_label_stands(model):
    found = reviewed(model, [("known", 1), ("known", 1), ("known", 2), ("known", 0)], given=1)
    assert found.labels[::15].tolist() == [1, 1, 2, -1]
    assert found.matched[-1].kind == "undecided" and not found.shift.seen[0]
