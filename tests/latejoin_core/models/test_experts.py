"""The blended novelty that `adaptive` takes from its experts."""

from dataclasses import replace

import numpy as np
import pytest

from latejoin_core.models.experts import Experts
from latejoin_core.models.network import Dense, Network
from latejoin_core.models.parts import Parts


def constant(value):
    return Network.of([Dense(np.zeros((1, 1)), np.array([value]))])


IDENTITY = Network.of([Dense(np.eye(1), np.zeros(1))])
# A tight class at 1, and a loose one at 10.
BLENDED = Experts(IDENTITY, (constant(1), constant(10)), np.array([0.01, 100]), blended=True)


def test_a_loose_class_does_not_pass_a_record_that_belongs_beside_a_tight_one():
    record = np.array([[2.0]])
    assert replace(BLENDED, blended=False).novelty(record) == pytest.approx([0.64])
    weight = 1 / 64**2
    assert BLENDED.novelty(record) == pytest.approx([(100 * 0.64**weight) ** (1 / (1 + weight))])


def test_the_best_class_scores_the_novelty_even_at_an_exact_fit():
    records = np.array([[1.0], [2.0], [9.0]])
    scores = BLENDED.class_scores(records)
    assert scores.argmin(axis=1).tolist() == [0, 0, 1]
    np.testing.assert_allclose(scores.min(axis=1), BLENDED.novelty(records), equal_nan=False)


def test_adding_and_joining_classes_keep_the_blend():
    grown = BLENDED.adding([constant(5)], [1.0])
    records = np.linspace(0, 12, 9)[:, None]
    joined = grown.regrouped([[0, 2], [1]], Parts())
    assert grown.blended
    np.testing.assert_allclose(joined.novelty(records), grown.novelty(records))
