import numpy as np
import pytest
from scipy import stats

from latejoin_core.recordings.formulas import extract, feature_names
from latejoin_core.recordings.recipe import Extraction

TIME = np.arange(6400) / 6400


def described(**channels):
    recipe = Extraction(tuple(channels), None, 6400)
    (values,) = extract(np.array([list(channels.values())]), recipe.rate)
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
        "a mean frequency Hz": 1000,
        "a dB at 800-1200 Hz": 10 * np.log10(2),
        "a envelope variation": 0,
        "a correlation with b": -1,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert found["a dB at 400-600 Hz"] < -100


def test_modulation_shows_in_the_envelope_and_a_step_in_the_profile():
    carried = (1 + 0.5 * np.sin(2 * np.pi * 30 * TIME)) * np.sin(2 * np.pi * 1000 * TIME)
    found = described(a=carried, b=1.0 * (TIME >= 0.75))
    assert found["a envelope variation"] == pytest.approx(0.5 / 2**0.5)
    assert found["a envelope dB at 12.5-50 Hz"] > found["a envelope dB at 50-200 Hz"] + 60
    assert [found[f"b mean in part {part} of 4"] for part in (1, 2, 3, 4)] == [0, 0, 0, 1]


def test_noise_agrees_with_scipy_and_its_bands_add_up():
    noise = np.random.default_rng(0).exponential(size=6400)
    found = described(a=noise)
    assert found["a skewness"] == pytest.approx(stats.skew(noise))
    assert found["a kurtosis"] == pytest.approx(stats.kurtosis(noise, fisher=False))
    power = sum(10 ** (level / 10) for name, level in found.items() if name.startswith("a dB"))
    assert power == pytest.approx(noise.var(), rel=0.05)


@pytest.mark.parametrize("samples", [8, 9, 100])
def test_dead_and_short_channels_give_finite_numbers(samples):
    windows = np.array([[np.full(samples, 0.1), np.arange(samples)]])
    with np.errstate(all="raise"):
        assert np.isfinite(extract(windows, None)).all()


@pytest.mark.parametrize("window", [None, 64])
@pytest.mark.parametrize("rate", [None, 0.5, 51200.0, 2.5e9])
def test_the_names_spell_out_the_recipe(window, rate):
    recipe = Extraction(("x", "motor rms", "z"), window, rate)
    names = feature_names(recipe)
    assert (Extraction.of(names), len(set(names))) == (recipe, 111)
