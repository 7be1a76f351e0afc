"""Waveforms and spectra in the onboarding report. The recordings are synthetic."""

import shutil

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import latejoin
from latejoin._reports import signal_figures
from latejoin_core.recordings.excerpts import Excerpt
from latejoin_core.recordings.recipe import Extraction
from latejoin_core.tables import read_table

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")]

TONES = {"good": 0, "loose": 100, "cracked": 300}
WINDOW = 256


def record(folder, seed, conditions):
    """A fault hums in `y` alone. The columns stand in another order than the bundle's."""
    random, time = np.random.default_rng(seed), np.arange(4 * WINDOW) / 1000
    for name in conditions:
        (folder / name).mkdir(parents=True)
        for number in range(6):
            y, x = random.normal(size=(2, len(time)))
            y += 8 * np.sin(2 * np.pi * TONES[name] * time)
            pd.DataFrame({"y": y, "x": x}).to_csv(folder / name / f"{number}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    site = record(tmp_path_factory.mktemp("site"), 0, ["good", "loose"])
    table = latejoin.features(site, window=WINDOW, rate=1000)
    return latejoin.federate([table], healthy="good", engine="inprocess", statistics_only=True)


@pytest.fixture
def pool(tmp_path, monkeypatch):
    monkeypatch.setattr(signal_figures, "MOST_QUESTIONS", 2)
    return record(tmp_path / "pool", 1, TONES)


def page_of(result, folder):
    latejoin.report(result, folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def test_a_row_leads_back_to_its_own_samples(base, pool):
    table = read_table(pool, features=base.features).take(np.array([6]))
    assert table.identifiers.window.tolist() == ["cracked/1.csv [512:768]"]
    (excerpt,) = table.excerpts.read(table.rows)
    np.testing.assert_allclose(
        excerpt.samples.T, pd.read_csv(pool / "cracked/1.csv")[["x", "y"]][512:768].values
    )


def test_groups_and_questions_stand_beside_a_healthy_record(base, pool, tmp_path, monkeypatch):
    figures, draw = [], signal_figures._draw
    monkeypatch.setattr(
        signal_figures,
        "_draw",
        lambda figure, **given: figures.append(figure) or draw(figure, **given),
    )
    result = latejoin.onboard(base, pool)
    page = page_of(result, tmp_path)
    assert f"Typical of {result.groups[0].name}" in page and "Question 2" in page
    assert "stands beside good/" in page
    own, healthy, spectrum = figures[0].axes
    assert own.get_ylabel() == "y" and own.get_ylim() == healthy.get_ylim()
    lines, levels = spectrum.lines[0].get_data()
    assert lines[levels.argmax()] == pytest.approx(TONES["cracked"], abs=8)


@pytest.mark.parametrize(("gain", "offset"), [(0.01, 0), (100, 0), (1, 1000)])
def test_no_waveform_is_drawn_as_a_flat_line(base, gain, offset):
    samples, figure = np.random.default_rng(0).normal(size=(2, WINDOW)), Figure()
    records = {"This record": gain * samples + offset, "Taken for good": samples}
    with matplotlib.rc_context({"axes.titlelocation": "left"}):
        recipe = Extraction.of(base.features)
        signal_figures._draw(
            figure, {title: Excerpt(own, recipe) for title, own in records.items()}
        )
    for axes, drawn in zip(figure.axes, records.values(), strict=False):
        assert np.ptp(axes.lines[0].get_ydata()) > 0.8 * np.ptp(axes.get_ylim())
        small = np.ptp(drawn) < 0.1 * np.ptp([*records.values()])
        assert axes.get_title("left").endswith(", magnified") == small


def test_recordings_that_have_gone_cost_only_their_pictures(base, pool, tmp_path):
    result = latejoin.onboard(base, pool)
    shutil.rmtree(pool / "cracked")
    assert "has changed or gone since it was read" in page_of(result, tmp_path)


def test_a_table_of_features_has_no_signals(base, pool, tmp_path):
    table = latejoin.features(pool, window=WINDOW, rate=1000).drop(columns="label")
    assert "The signals" not in page_of(latejoin.onboard(base, table), tmp_path)
