"""What a session costs and says when the sites are many and small. The records are synthetic."""

import json
import weakref

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import latejoin
from latejoin._cli import app
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.moments import class_moments
from latejoin_core.session.abridging import abridged
from server.inprocess import InProcessGrid
from strategies import wire

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")


def rings(seed, each=6):
    random, labels = np.random.default_rng(seed), np.repeat([1, 2, 3], each)
    angles, lengths = random.uniform(0, 2 * np.pi, len(labels)), random.normal(labels, 0.1)
    columns = {"x": lengths * np.cos(angles), "y": lengths * np.sin(angles)}
    return pd.DataFrame(columns).assign(label=labels)


def federate(sites, **settings):
    return latejoin.federate(sites, engine="inprocess", statistics_only=True, **settings)


@pytest.mark.slow
def test_small_sites_have_units_in_a_secure_sum_alone():
    sites = [rings(seed) for seed in range(10)]
    bundle, table = federate(sites, secure=True), pd.concat(sites)
    centres, values = bundle.model.parts[Gaussians], table[["x", "y"]].to_numpy()
    points = centres.points(bundle.model.scaler.transform(values))[-1]
    pooled = class_moments(points, table.label.to_numpy() - 1, 3)
    np.testing.assert_allclose(centres.spaces[-1].moments.scatter, pooled.scatter, 0, 1e-9)
    assert centres.units and federate(sites).model.parts[Gaussians].units is None


def test_no_reply_is_held_while_the_others_come(monkeypatch):
    decoded, most, read = [], [], wire.read

    def watched(kind, message):
        found = read(kind, message)
        if getattr(found, "moments", None):
            decoded.append(weakref.ref(found))
            most.append(sum(each() is not None for each in decoded))
        return found

    pulled, pull = [], InProcessGrid.pull_messages
    monkeypatch.setattr(wire, "read", watched)
    monkeypatch.setattr(
        InProcessGrid, "pull_messages", lambda grid, ids: pulled.append(len(ids)) or pull(grid, ids)
    )
    federate([rings(seed, 3) for seed in range(8)])
    assert (len(most), max(most), max(pulled)) == (8, 2, 1)


@pytest.mark.parametrize(
    ("sites", "secure", "limit"),
    [(1001, False, "1 to 1,000 sites"), (101, True, "up to 100 sites")],
)
def test_the_limit_on_sites_is_named(sites, secure, limit):
    with pytest.raises(latejoin.InputError, match=limit):
        federate([rings(0)] * sites, secure=secure)


@pytest.mark.slow
def test_many_sites_are_summed_up_and_json_has_them_all(tmp_path):
    for seed in range(40):
        rings(seed, 3)[1:].to_csv(tmp_path / f"plant-{seed}.csv", index=False)
    rings(99, 3).to_csv(tmp_path / "whole.csv", index=False)
    flags = "--engine", "inprocess", "--set", "statistics-only=true", "--out", tmp_path / "b.bundle"
    command = [*map(str, ("federate", *tmp_path.glob("*.csv"), *flags))]
    said = CliRunner().invoke(app, [*command, "--report", str(tmp_path / "b.html")])
    assert said.stderr.count("sets them aside") == 4 and "40 such warnings" in said.stderr
    assert said.stdout.count("Of 41 sites") == 2 and len(said.stdout.splitlines()) < 50
    page = (tmp_path / "b.html").read_text("utf-8")
    assert "40 such warnings" in page and page.count("<tr>") < 30
    shown = CliRunner().invoke(app, ["inspect", str(tmp_path / "b.bundle"), "--json"])
    everything = json.loads(shown.stdout)
    assert len(everything["accuracy"]["sites"]) == 41 and len(everything["warnings"]) >= 40


def test_a_rare_warning_is_not_lost_among_frequent_ones():
    away = [
        f"{n} is missing from round {len(n)} of base ({n}). Go on, all of you." for n in "abcde"
    ]
    rare = "The class 'x' is left out of the model: no site that holds it took part in base."
    assert abridged([*away, rare], 20) == [*away, rare]
    summary, kept = abridged([*away, rare], 21)
    assert "5 such warnings" in summary and kept == rare
