"""Attempts to get synthetic records back from what leaves a site, or from a bundle.

Each attempt is shown to work with its safeguard switched off. With it on, the attempt does no
better than guessing the class's mean.
"""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm, null_space
from scipy.optimize import least_squares, linear_sum_assignment
from scipy.spatial.distance import cdist

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.network import Network, represent
from latejoin_core.models.summaries import Fisher, Prototypes
from latejoin_core.session.messages import ScalingReply, SummariesReply, TrialsReply, TrialsRequest
from strategies import wire

STATISTICS = {"statistics_only": True}
PLAIN = STATISTICS | {"secure": False}


def table(seed, features, **counts):
    labels = np.repeat(list(counts), list(counts.values()))
    values = np.random.default_rng(seed).normal(size=(len(labels), features))
    values[:, 0] += 3 * np.searchsorted(list("wxyz"), labels)
    return pd.DataFrame(values).add_prefix("f").assign(label=labels)


def deal(watched, features, own, **others):
    """Returns the records of site-a, which has `own` of each class."""
    frames = watched.stage.frames
    frames |= {name: table(seed, features, **others) for seed, name in enumerate(frames)}
    frames["site-a"] = table(9, features, **own)
    return frames["site-a"].drop(columns="label").to_numpy()


def exchanged(watched, step):
    return [e for e in watched.seen if (e.site.name, e.exchange.step) == ("site-a", step)][-1]


def sent(watched, step, kind):
    return wire.read(kind, exchanged(watched, step).reply)


def error(guesses, records):
    """Squared, with the guesses in their best order, over that of guessing the records' mean."""
    distances = cdist(guesses, records, "sqeuclidean")
    return distances[linear_sum_assignment(distances)].sum() / records.var(0).sum() / len(records)


def best_fit(residuals, starts):
    return min((least_squares(residuals, x, max_nfev=40) for x in starts), key=lambda f: f.cost).x


def rotated_to_fit(moments, statistics, scaler):
    """Of all the tables with these moments, the one nearest to these raw means and variances."""
    labels = np.repeat(np.arange(len(moments.counts)), moments.counts)
    contrasts = null_space(np.eye(len(moments.counts))[labels].T)
    rank = contrasts.shape[1]
    sizes, axes = np.linalg.eigh(moments.scatter)
    root = (axes[:, -rank:] * np.sqrt(sizes[-rank:])).T

    def records(numbers):
        angles = numbers[1:].reshape(rank, rank)
        rotation = expm(angles - angles.T)
        rotation[0] *= np.sign(numbers[0])
        return moments.means[labels] + contrasts @ rotation @ root

    def residuals(numbers):
        raw = scaler.restore(records(numbers))
        return np.r_[raw.mean(0) - statistics.means, raw.var(0) - statistics.variances]

    return records(best_fit(residuals, np.random.default_rng(0).normal(size=(12, 1 + rank**2))))


@pytest.mark.slow
def test_a_small_sites_scaling_does_not_single_out_the_table_behind_its_moments(
    watched, monkeypatch
):
    records = deal(watched, 60, {"x": 3, "y": 3, "z": 3}, x=12, y=12, z=12)

    def attempt():
        scaler = watched.run(**PLAIN).model.scaler
        moments = sent(watched, "summaries", SummariesReply).moments
        guesses = rotated_to_fit(moments, sent(watched, "scaling", ScalingReply).statistics, scaler)
        pairs = zip(np.split(guesses, 3), np.split(scaler.transform(records), 3), strict=True)
        return np.mean([error(*pair) for pair in pairs])

    assert attempt() > 1
    monkeypatch.setattr("client.site.blurred", lambda values: values)
    assert attempt() < 1e-6


def solved_from_mean(mean, encode, shape):
    """Records whose mean in a nonlinear space is this one."""
    starts = np.random.default_rng(0).normal(size=(300 // np.prod(shape), np.prod(shape)))
    return best_fit(lambda x: encode(x.reshape(shape)).mean(0) - mean, starts).reshape(shape)


@pytest.mark.slow
def test_a_rare_class_is_not_solved_from_its_mean_in_the_units(watched, monkeypatch):
    records = deal(watched, 4, {"w": 3, "x": 300}, x=300)[:3]

    def attempt():
        scaler = watched.run(**PLAIN).model.scaler
        units = wire.read(TrialsRequest, exchanged(watched, "trials").request).units
        mean = sent(watched, "trials", TrialsReply).moments.means[0]
        return error(solved_from_mean(mean, units.encode, (3, 4)), scaler.transform(records))

    assert attempt() > 1
    monkeypatch.setattr("latejoin_core.session.enough_records.CROWD", 0)
    assert attempt() < 1e-6


@pytest.mark.slow
def test_a_rare_class_is_not_solved_from_a_bundles_prototype(watched):
    records = deal(watched, 16, {"w": 3, "x": 12}, x=12)[:3]

    def attempt(**session):
        model = watched.run(widths=(150, 5), **session).model
        encoder, mean = model.parts[Network].encoder, model.parts[Prototypes].means[0]
        weight, bias = encoder.layers[0]
        guesses = solved_from_mean(mean, lambda x: np.maximum(x @ weight + bias, 0), (3, 16))
        return error(guesses, model.scaler.transform(records))

    assert attempt() > 1
    assert attempt(method="paper") < 1e-6  # the published recipe has no safeguard


def test_prototypes_from_the_moments_are_close_to_those_of_the_records(watched):
    model = watched.run(secure=False, widths=(40, 5)).model
    records = pd.concat(watched.stage.frames.values())
    inputs = model.scaler.transform(records.drop(columns="label").to_numpy())
    true = pd.DataFrame(represent(model.parts[Network].encoder, inputs)).groupby(
        records.label.to_numpy()
    )
    assert sent(watched, "summaries", SummariesReply).prototypes is None
    np.testing.assert_allclose(model.parts[Prototypes].means, true.mean(), atol=0.03)


def test_without_moments_a_thin_class_keeps_the_sites_prototypes_at_home(watched):
    deal(watched, 8, {"x": 3, "y": 30}, x=30, y=30)
    bundle = watched.run(secure=False, widths=(150, 5), withhold="moments")
    assert sent(watched, "summaries", SummariesReply).prototypes is None
    assert bundle.model.parts[Prototypes].counts.tolist() == [30] * 6
    assert any("'prototypes' stays at 'site-a'" in warning for warning in bundle.warnings)


def test_a_site_with_fewer_records_than_units_sends_nothing_in_them(watched):
    deal(watched, 8, {"x": 20, "y": 20}, x=70, y=70)
    watched.run(**PLAIN)
    assert wire.read(TrialsRequest, exchanged(watched, "trials").request).units.width == 128
    assert sent(watched, "trials", TrialsReply).moments is None
    assert sent(watched, "summaries", SummariesReply).histograms is None


def test_the_moments_of_three_records_leave_only_in_a_secure_sum(watched):
    deal(watched, 8, {"x": 3}, x=12, y=12)
    bundle = watched.run(**PLAIN)
    assert sent(watched, "summaries", SummariesReply).moments is None
    assert any("'moments' stays at 'site-a'" in warning for warning in bundle.warnings)
    assert "site-a" in watched.run(**STATISTICS).model.parts[Gaussians].sites


@pytest.mark.parametrize("filled", [1, 2])
def test_nothing_that_leaves_depends_on_a_cell_that_is_alone_in_its_class(watched, filled):
    frame = watched.stage.frames["site-a"]
    frame.loc[filled:11, "f0"] = np.nan

    def arrays():
        watched.seen.clear()
        watched.run(secure=False)
        return [list(each.reply.content[wire.ARRAYS].values()) for each in watched.seen]

    before = arrays()
    assert sent(watched, "summaries", SummariesReply).site.gaps == {"x": ("f0",)}
    frame.loc[0, "f0"] += 1
    assert arrays() == before


@pytest.mark.slow
def test_fisher_and_with_it_a_mislabelled_record_leave_only_on_request(watched):
    for frame in watched.stage.frames.values():
        frame[["f3", "f4", "f5"]] += 8 * np.repeat(np.eye(3), 12, axis=0)  # easy to tell apart
    frame = watched.stage.frames["site-a"]
    frame.loc[0, "label"] = "y"
    assert Fisher not in watched.run(secure=False).model.parts
    assert sent(watched, "summaries", SummariesReply).fisher is None
    model = watched.run(widths=(150, 40), base_rounds=5, release="fisher").model
    weight, bias = model.parts[Fisher].diagonal.layers[0]
    guesses = np.sqrt(weight[:, bias > 0] / bias[bias > 0]).T
    record = model.scaler.transform(frame.iloc[:1, :6].to_numpy())
    assert np.abs(guesses - np.abs(record)).max(axis=1).min() < 0.05
    assert "record" in model.disclosure()["fisher"]


def test_a_bad_cell_leaves_no_trace_of_its_site_in_the_secure_sums(watched):
    frames = watched.stage.frames
    for frame in frames.values():
        frame["f0"] = np.rint(100 + 5 * frame.f0)
    spoiled = frames["site-a"].iloc[:1].assign(f0=-9999.0)
    models = []
    for holder in ("site-a", "site-b"):
        watched.stage.frames = frames | {holder: pd.concat([frames[holder], spoiled])}
        models.append(watched.run(method="paper").model)
    first, second = (model.scaler for model in models)
    assert np.array_equal([first.means, first.scales], [second.means, second.scales])
    for model in models:  # a class's mean would be the only fraction in its sum
        total = 49 * model.scaler.restore(model.parts[Gaussians].spaces[0].moments.means)[0, 0]
        assert total == pytest.approx(round(total), abs=1e-6)


@pytest.mark.parametrize(
    ("own", "is_sent"),
    [
        ({"x": 6, "y": 6}, True),
        ({"x": 5, "y": 30}, False),
        ({"x": 12, "y": 3}, False),
        ({"x": 25, "y": 3}, True),
    ],
)
def test_the_healthy_variances_are_coarse_and_set_no_few_records_apart(watched, own, is_sent):
    records = deal(watched, 40, own, x=12, y=12)
    scaler = watched.run(healthy="x", **PLAIN).model.scaler
    variances = sent(watched, "summaries", SummariesReply).healthy_variances
    assert (variances is not None) == is_sent
    if is_sent:
        exact = scaler.transform(records[: own["x"]]).var(axis=0, ddof=1)
        assert np.array_equal(np.log2(variances), np.log2(exact).round())


def test_the_healthy_variances_are_part_of_the_moments(watched, assert_same):
    assert_same(watched.run(healthy="x", **STATISTICS), watched.run(healthy="x", **PLAIN))
    watched.policies["site-a"] = {"releases": ()}
    watched.run(healthy="x", **PLAIN)
    assert sent(watched, "summaries", SummariesReply).healthy_variances is None
