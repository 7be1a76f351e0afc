from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from latejoin_core.recordings.formulas import BAND_EDGES, ENVELOPE_EDGES, extract, feature_names
from latejoin_core.recordings.recipe import Extraction

TIME = np.arange(6400) / 6400


def described(**channels):
    recipe = Extraction(tuple(channels), None, 6400)
    (values,) = extract(np.array([list(channels.values())]), recipe)
    return dict(zip(feature_names(recipe), values, strict=True))


def test_a_sine_has_its_textbook_values():
    wave = np.sin(2 * np.pi * 1000 * TIME)
    found = described(a=3 + 2 * wave, b=-wave)
    expected = {
        "a rms of the recording at 6400 Hz": 11**0.5,
        "a mean": 3,
        "a standard deviation": 2**0.5,
        "a peak to peak": 4,
        "a kurtosis": 1.5,
        "a crest factor": 2**0.5,
        "a Welch mean frequency Hz": 1000,
        "a Welch dB at 800-1200 Hz": 10 * np.log10(2),
        "a envelope variation": 0,
        "a correlation with b": -1,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert found["a Welch dB at 400-600 Hz"] < -90


def test_modulation_shows_in_the_envelope_and_a_step_in_the_profile():
    carried = (1 + 0.5 * np.sin(2 * np.pi * 30 * TIME)) * np.sin(2 * np.pi * 1000 * TIME)
    found = described(a=carried, b=1.0 * (TIME >= 0.75))
    assert found["a envelope variation"] == pytest.approx(0.5 / 2**0.5)
    assert (
        found["a envelope Welch dB at 12.5-50 Hz"] > found["a envelope Welch dB at 200-800 Hz"] + 50
    )
    assert [found[f"b mean in part {part} of 4"] for part in (1, 2, 3, 4)] == [0, 0, 0, 1]


def test_noise_agrees_with_scipy_and_its_bands_add_up():
    noise = np.random.default_rng(0).exponential(size=6400)
    found = described(a=noise)
    assert found["a skewness"] == pytest.approx(stats.skew(noise))
    assert found["a kurtosis"] == pytest.approx(stats.kurtosis(noise, fisher=False))
    power = sum(
        10 ** (level / 10) for name, level in found.items() if name.startswith("a Welch dB")
    )
    assert power == pytest.approx(noise.var())


@pytest.mark.parametrize("samples", [8, 9, 100])
def test_dead_and_short_channels_give_finite_numbers(samples):
    windows = np.array([[np.full(samples, 0.1), np.arange(samples)]])
    with np.errstate(all="raise"):
        assert np.isfinite(extract(windows, Extraction(("a", "b")))).all()


@pytest.mark.parametrize("window", [None, 64])
@pytest.mark.parametrize("rate", [None, 0.5, 51200.0, 2.5e9])
@pytest.mark.parametrize(("time", "welch"), [(None, False), (None, True), ("column 2", True)])
def test_the_names_spell_out_the_recipe(window, rate, time, welch):
    recipe = Extraction(("x", "motor rms", "z"), window, rate, time, welch, not welch)
    names = feature_names(recipe)
    assert (Extraction.of(names), len(set(names))) == (recipe, 111)


def burst(start, length=6400, background=0.01):
    at = np.arange(length)
    is_on = (start * length <= at) & (at < (start + 0.05) * length)
    noise = np.random.default_rng(0).normal(size=length)
    return np.sin(2 * np.pi * 1000 / 6400 * at) * is_on + background * noise


def scipys_bands(samples, edges):
    frequencies, density = signal.welch(samples - samples.mean(), 6400, detrend=False)
    below = np.interp(
        edges * 3200, np.r_[0, frequencies[:-1] + 12.5, 3200], np.r_[0, density.cumsum()]
    )
    return 10 * np.log10(25 * np.diff(below))


@pytest.mark.parametrize(
    "samples",
    [burst(1, background=1), burst(0.5), burst(1) + np.sin(2 * np.pi * 637 * TIME)],
    ids=["noise", "burst", "tone"],
)
def test_each_formula_against_scipy(samples):
    found = pd.Series(described(a=samples))
    frequencies, density = signal.welch(samples - samples.mean(), 6400, detrend=False)
    centroid = np.average(frequencies, weights=density)
    envelope = np.abs(signal.hilbert(stats.zscore(samples)))
    exact = {
        "a standard deviation": samples.std(),
        "a skewness": stats.skew(samples),
        "a kurtosis": stats.kurtosis(samples, fisher=False),
        "a crest factor": np.abs(stats.zscore(samples)).max(),
        "a envelope variation": stats.variation(envelope),
        "a envelope skewness": stats.skew(envelope),
        "a deviation in part 3 of 4": samples[3200:4800].std(),
    }
    near = {
        "a Welch mean frequency Hz": centroid,
        "a Welch spectral entropy": stats.entropy(density) / np.log(129),
        "a Welch frequency spread Hz": np.average((frequencies - centroid) ** 2, weights=density)
        ** 0.5,
    }
    assert found[list(exact)].to_dict() == pytest.approx(exact)
    assert found[list(near)].to_dict() == pytest.approx(near, rel=0.2)
    for kind, bands in (
        ("a", scipys_bands(samples, BAND_EDGES)),
        ("envelope", scipys_bands(envelope, ENVELOPE_EDGES)),
    ):
        ours = found.filter(like=f"{kind} Welch dB").to_numpy()
        assert ours[bands.argmax()] == pytest.approx(bands.max(), abs=0.5)
        np.testing.assert_allclose(ours, bands, atol=3)


@pytest.mark.parametrize("length", [1000, 6400, 50_000])
def test_a_burst_counts_alike_wherever_it_falls(length):
    levels = [described(a=burst(at, length))["a Welch dB at 800-1200 Hz"] for at in (0, 0.5, 0.95)]
    assert levels == pytest.approx([10 * np.log10(0.5 * 0.05)] * 3, abs=1)


def test_a_released_bundle_gets_the_features_that_it_was_trained_on():
    """The table is what release 0.2.0 gave for these samples."""
    released = pd.read_csv(Path(__file__).parents[2] / "compatibility" / "features-0.2.0.csv")
    recipe, at = Extraction.of(released.columns), np.arange(602)
    samples = np.array([np.sin(at**1.5), 3 + np.cos(at) * at / 100, 0 * at])
    assert feature_names(recipe) == tuple(released)
    values = extract(samples.reshape(3, 2, 301).swapaxes(0, 1), recipe)
    np.testing.assert_allclose(values, released, rtol=1e-7, atol=1e-9)
