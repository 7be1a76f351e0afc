"""Each formula, on synthetic signals whose lines are known."""

import re

import numpy as np
import pytest
from scipy import signal

from latejoin_core.errors import InputError
from latejoin_core.recordings.fault_lines import Analysis
from latejoin_core.recordings.machine import lines_of
from latejoin_core.recordings.order_spectra import OrderSpectra
from latejoin_core.recordings.recipe import line_features
from tests.machines import LINES, OTHER_LINES, vibration

TURNS = np.arange(12_800) / 512
NOISE = np.random.default_rng(1).normal(size=len(TURNS))
OUTER, INNER = "outer line in the envelope", "inner line in the envelope"


def measured(samples, rpm=1500, rate=12_800, lines=LINES):
    channels = np.atleast_2d(samples)[None]
    analysis = Analysis.of(lines_of(lines), channels.shape[-1], rate, rpm)
    (values,) = analysis.measure(lambda span: channels[..., slice(*span)])
    names = line_features(line.name for line in analysis.lines)
    return dict(zip(names, values, strict=False)) | {"rpm": rpm * values[-1]}


def tone(order):
    return np.sin(2 * np.pi * order * TURNS)


def test_a_level_is_the_height_over_the_mean_of_its_surroundings():
    amplitudes = np.ones((1, 1, 1, 1000))
    amplitudes[..., 500] = 402  # so that the mean of the 401 around it is 2
    (levels,) = OrderSpectra(amplitudes, 0.01).levels(np.array([5, 6, 8]))
    assert levels.ravel() == pytest.approx(10 * np.log10((1 + np.array([201, 0.5, 1]) ** 2) / 2))


def test_the_spectrum_is_scipys_and_the_envelope_shows_the_modulation():
    samples = tone(4.2) + NOISE * (1 + 0.8 * tone(7.5))
    spectra = OrderSpectra.of(samples[None, None], 512, 20)
    spectrum, *envelopes = spectra.amplitudes[0, 0]
    taper = signal.windows.tukey(len(samples), 0.3)
    expected = np.abs(np.fft.rfft((samples - samples.mean()) * taper, 4 * 16_384))[: len(spectrum)]
    assert spectrum / spectrum.max() == pytest.approx(expected / expected.max(), abs=0.02)
    assert spectrum.argmax() * spectra.step == pytest.approx(4.2, abs=0.01)
    assert [one.argmax() * spectra.step for one in envelopes] == pytest.approx([7.5] * 5, abs=0.01)


@pytest.mark.parametrize("lines", [LINES, OTHER_LINES])
@pytest.mark.parametrize("fault", ["good", "outer", "inner"])
def test_a_fault_raises_its_own_line_alone(fault, lines):
    found = measured(vibration(fault, lines=lines), lines=lines)
    for name in lines:
        level = found[f"{name} line in the envelope"]
        assert level > 12 if name == fault else level < 3


def test_harmonics_and_sidebands_add_to_a_line_but_sidebands_alone_are_none():
    def level(*orders):
        return measured(NOISE * (1 + 0.2 * sum(map(tone, orders))))[OUTER]

    line = level(3.585)
    assert line > 3
    assert level(3.585, 2 * 3.585) > line + 2
    assert level(3.585, 2.585, 4.585) > line + 1.5
    assert level(2.585, 4.585) < 1


def test_a_tone_counts_if_it_is_deeply_modulated_and_not_for_a_faint_beat():
    def level(depth):
        return measured(0.1 * NOISE + tone(120) * (1 + depth * tone(3.585)))[OUTER]

    assert level(0.8) > 7
    assert level(0.05) < 1


def test_a_gears_hum_and_its_sidebands_show_in_the_spectrum():
    def level(samples):
        return measured(NOISE + samples, lines={"mesh": 23})["mesh line in the spectrum"]

    assert level(0) < 1.5
    assert level(tone(23)) > level(0) + 2
    assert level(tone(23) * (1 + 0.5 * tone(1))) > level(tone(23)) + 2


@pytest.mark.parametrize("error", [-0.06, -0.02, 0.03, 0.06])
@pytest.mark.parametrize("fault", ["good", "outer", "inner"])
def test_the_true_speed_is_found(fault, error):
    samples = vibration(fault)
    assert measured(samples, 1500 * (1 + error)) == pytest.approx(measured(samples), 0.01, 1.5)
    assert measured(samples, 1500 * (1 + error))["rpm"] == pytest.approx(
        1500, rel=0.01 if fault == "good" else 0.003
    )


def test_a_line_that_has_slipped_is_still_found():
    slipped = vibration("outer", lines={"outer": 3.585 * 0.985})
    assert measured(slipped)[OUTER] > measured(vibration("outer"))[OUTER] - 4


def test_neither_gain_nor_offset_nor_rate_nor_speed_enters():
    samples = vibration("inner")
    expected = measured(samples)
    assert measured(1e-6 * samples + 3e-3) == pytest.approx(expected)
    assert measured(samples, 4500, 38_400) == pytest.approx(expected | {"rpm": 3 * expected["rpm"]})
    faster = signal.resample_poly(samples, 15, 4)
    assert measured(faster, rate=48_000) == pytest.approx(expected, rel=0.002, abs=1)


def test_a_long_record_is_the_mean_of_its_pieces():
    samples = vibration("outer", seconds=6)
    pieces = [measured(piece)[OUTER] for piece in samples.reshape(4, -1)]
    assert measured(samples)[OUTER] == pytest.approx(np.mean(pieces))


def test_the_best_channel_counts_and_a_dead_sensor_is_not_healthy():
    dead, faulty = np.full(12_800, 0.1), vibration("inner")
    assert measured([dead, faulty]) == pytest.approx(measured(faulty))
    assert measured([NOISE, faulty])[INNER] == pytest.approx(measured(faulty)[INNER], abs=0.1)
    assert np.isnan(list(measured(dead).values())).all()


@pytest.mark.parametrize(
    ("lines", "parted"),
    [(LINES, "'outer' from its sidebands"), ({"a": 4.9, "b": 5.1}, "'a' from 'b'")],
)
@pytest.mark.parametrize("rpm", [600, 1797])
def test_a_short_window_is_refused_with_a_length_that_does(lines, parted, rpm):
    with pytest.raises(InputError, match=parted) as refusal:
        measured(NOISE[:1024], rpm, lines=lines)
    seconds, samples = re.search(r"--window (\S+)s .* is (\S+) s", str(refusal.value)).groups()
    assert round(float(seconds) * 12_800) == int(samples.replace(",", ""))
    enough = vibration(seconds=float(seconds))
    assert np.isfinite(list(measured(enough, rpm, lines=lines).values())).all()
    with pytest.raises(InputError, match="too short"):
        measured(enough[: int(0.88 * len(enough))], rpm, lines=lines)


def test_a_line_beyond_the_rate_is_refused_but_a_harmonic_is_passed_over():
    with pytest.raises(InputError, match="too low for the line 'mesh', which is at 7,500 Hz"):
        measured(NOISE, lines={"mesh": 300})
    modulated = NOISE + tone(200) * (1 + 0.5 * tone(1))
    assert measured(modulated, lines={"mesh": 200})["mesh line in the spectrum"] > 12
