"""The noise that `adaptive` trains its network with, and the steps of its rounds."""

import numpy as np
import pytest

from latejoin_core.methods import method_of
from latejoin_core.models.moments import class_moments
from latejoin_core.models.network import Network
from latejoin_core.settings import Settings
from latejoin_core.training.augmentation import augmented


def recipe(**settings):
    chosen = Settings(**settings)
    return method_of(chosen).recipe(chosen)


@pytest.mark.parametrize(("records", "share"), [(4, 1), (6, 1), (60, 0.1)])
def test_the_noise_has_the_shape_of_the_classes_and_fades_as_they_fill(records, share):
    random, labels = np.random.default_rng(0), np.repeat([0, 2, 3], records)
    inputs = random.normal(size=(len(labels), 2)) @ [[1, 2], [0, 1]] + 50 * labels[:, None]
    steps = [random.integers(len(labels), size=size) for size in (40_000, 3)]
    copies, copied_labels, (first, second) = augmented(inputs, labels, steps, random)
    np.testing.assert_array_equal(copied_labels[second], labels[steps[1]])
    noise, moments = copies[first] - inputs[steps[0]], class_moments(inputs, labels, 4)
    within = moments.scatter / moments.degrees_of_freedom
    np.testing.assert_allclose(noise.T @ noise / len(noise), share * within, rtol=0.05)


def test_classes_of_one_record_get_no_noise():
    inputs = np.eye(3)
    copies, *_ = augmented(inputs, np.arange(3), [np.arange(3)], np.random.default_rng(0))
    np.testing.assert_array_equal(copies, inputs)


@pytest.mark.parametrize(
    ("settings", "records", "steps", "size"),
    [
        ({}, 36, 8, 32),
        ({"withhold": "moments"}, 36, 32, 32),
        ({}, 100_000, 64, 128),
        ({"batch_size": 3}, 36, 12, 3),
        ({"method": "paper"}, 36, 9, 4),
    ],
)
def test_a_round_of_the_network_has_a_floor_and_a_ceiling(settings, records, steps, size):
    rows = 5 + np.arange(records)
    batches = recipe(**settings).base_batches(rows, np.random.default_rng(0))
    assert [len(batch) for batch in batches] == [size] * steps
    assert len(np.intersect1d(np.concatenate(batches), rows)) == min(records, steps * size)


def test_the_paper_starts_from_glorots_weights():
    start = recipe(method="paper").untrained_network((5, 4, 3), np.random.default_rng(0))
    glorot = Network.glorot((5, 4, 3), np.random.default_rng(0))
    np.testing.assert_array_equal(start.parameters, glorot.parameters)
