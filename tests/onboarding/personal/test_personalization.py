import json

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin import InputError
from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.moments import Moments
from latejoin_core.models.parts import Parts
from latejoin_core.models.personal import unevenness, widening
from latejoin_core.models.scaling import Scaler
from latejoin_core.settings import Settings
from latejoin_core.storage.bundle import Bundle
from strategies.state import SessionState


def means(bundle, space=0):
    return bundle.model.centres.spaces[space].moments.means


@pytest.fixture(scope="module")
def example():
    """One feature, with A at 0 and B at 4."""
    counts = np.array([50, 50])
    space = Gaussian.shrunk(Moments(counts, np.array([[0.0], [4.0]]), np.array([[98.0]]), 98))
    scores = HeldOutScores.of(np.arange(1.0, 5), np.array([0, 0, 1, 1]))
    parts = Parts().adding(Gaussians((space,), None, ()), scores, scores.quantiles(0.95))
    settings, scaler = Settings(statistics_only=True), Scaler(np.zeros(1), np.ones(1))
    return Bundle(SessionState(settings, ("z",), ("A", "B"), counts, scaler, parts).finished())


@pytest.mark.parametrize(
    ("strength", "centre", "expected"),
    [(0, 3, "AA"), (2, 1, "BA"), (4.99, 3 / 5.99, "BA"), (5.01, 3 / 6.01, "BB")],
)
def test_the_worked_example_through_a_bundle(example, decisions, strength, centre, expected):
    site = pd.DataFrame({"z": [3.0], "label": ["A"]})
    bundle = latejoin.personalize(example, site, strength=strength, shared_offset=False).bundle
    assert means(bundle).ravel() == pytest.approx([centre, 4], abs=1e-15)
    assert "".join(decisions(bundle, pd.DataFrame({"z": [3, 2.25]}))) == expected
    around = pd.DataFrame({"z": (centre + 4) / 2 + np.array([-1e-6, 1e-6])})
    assert "".join(decisions(bundle, around)) == "AB"


def test_the_published_rule_in_every_space(base, known):
    bundle = latejoin.personalize(base, known, strength=2, shared_offset=False).bundle
    inputs = base.model.scaler.transform(known[base.features].to_numpy())
    for space, points in enumerate(base.model.parts[Gaussians].points(inputs)):
        expected = means(base, space).copy()
        for place, name in enumerate("abc"):
            own = points[known.label == name].astype(float)
            expected[place] = (own.sum(axis=0) + 2 * expected[place]) / (len(own) + 2)
        np.testing.assert_allclose(means(bundle, space), expected, atol=1e-9)
    for old, new in zip(
        base.model.parts[Gaussians].spaces, bundle.model.parts[Gaussians].spaces, strict=True
    ):
        assert np.array_equal(old.covariance, new.covariance)
        assert np.array_equal(old.predictive_factor, new.predictive_factor)


def test_the_shared_offset_saves_the_absent_class(base, known, unseen, decisions):
    def accuracy(bundle):
        return (decisions(bundle, unseen) == unseen.label).groupby(unseen.label).mean()

    default = accuracy(latejoin.personalize(base, known).bundle)
    plain = accuracy(latejoin.personalize(base, known, strength=2, shared_offset=False).bundle)
    assert default.mean() > accuracy(base).mean() + 0.1
    assert default["d"] > plain["d"] + 0.5


def test_an_unshifted_site_loses_nothing(base, plant, decisions):
    test = plant(3, a=200, b=200, c=200, d=200)
    bundle = latejoin.personalize(base, plant(4, a=10, b=2, c=1)).bundle
    before, after = ((decisions(each, test) == test.label).mean() for each in (base, bundle))
    assert after > before - 0.01


def test_unevenness_is_the_error_of_predicting_a_class_over_the_spread_within_it():
    random, support = np.random.default_rng(0), np.full(200, 4)
    records = 7 + 3 * random.normal(size=(200, 1, 50)) + 2 * random.normal(size=(200, 4, 50))
    found = unevenness(support, records.mean(axis=1), np.square(records).sum())
    assert found == pytest.approx(9 / 4, rel=0.05)


def test_widening_spares_the_best_placed_centre_and_fades_with_strength():
    support = np.array([4, 1, 0])
    assert widening(support, 0, 3) ** 2 == pytest.approx(np.array([1.25, 2, 4]) / 1.25)
    assert widening(support, 1e9, 3) == pytest.approx(1)


def test_cross_validation_agrees_with_leaving_each_record_out(base, plant, decisions):
    site = plant(5, drift=1, a=4, b=3, c=2, d=1)
    was, now = decisions(base, site) == site.label, []
    for row in site.index:
        bundle = latejoin.personalize(base, site.drop(index=row), strength=4).bundle
        now.append(decisions(bundle, site.loc[[row]])[0] == site.label[row])
    now = pd.Series(now)
    result = latejoin.personalize(base, site, strength=4)
    assert result.accuracy_before == pytest.approx(was.groupby(site.label).mean().mean())
    assert result.accuracy_after == pytest.approx(now.groupby(site.label).mean().mean())
    assert [(harm.records, harm.share) for harm in result.harms] == [(10, (was & ~now).mean())]


def test_each_group_names_its_evidence(base, known, unseen):
    def evidence(site=known, **options):
        harms = latejoin.personalize(base, site, **options).harms
        return [(harm.group, harm.evidence, harm.records, harm.bound is None) for harm in harms]

    assert evidence() == [
        ("absent", "estimate", 0, True),
        ("sparse", "cross-validated", 2, False),
        ("well-observed", "cross-validated", 20, False),
    ]
    assert evidence(validate=unseen[unseen.label > "b"]) == [
        ("absent", "held-out", 100, False),
        ("sparse", "held-out", 100, False),
        ("well-observed", "cross-validated", 20, False),
    ]
    assert evidence(pd.concat([known] * 30))[1] == ("well-observed", "cross-validated", 22, False)


def test_the_estimate_sees_what_plain_shrinkage_does_to_an_absent_class(base, known, unseen):
    result = latejoin.personalize(base, known, strength=0, shared_offset=False)
    suffered = latejoin.audit(base, result.bundle, unseen).groups[0].harm
    assert suffered > 0.3
    assert result.harms[0].share > suffered / 2
    assert any("'d' go from correct to incorrect" in warning for warning in result.warnings)


def test_a_few_records_cannot_support_a_tight_bound(base, known):
    result = latejoin.personalize(base, known, max_harm=0.05)
    assert (result.bundle, result.strength) == (base, None)
    assert "Kept the shared model" in result.finding
    assert "59 records" in result.finding


def test_a_limit_on_harm_takes_the_most_helpful_strength_within_it(base, known, unseen):
    options = {"shared_offset": False, "validate": unseen}
    free = latejoin.personalize(base, known, **options)
    limited = latejoin.personalize(base, known, max_harm=0.08, **options)
    sweep = latejoin.audit(base, limited.bundle, unseen).sweep
    within = [one for one in sweep if all(group.harm_bound <= 0.08 for group in one.groups)]
    assert 0 < len(within) < len(sweep)
    assert limited.strength in [one.strength for one in within]
    assert limited.accuracy_after == pytest.approx(max(one.accuracy.balanced for one in within))
    assert free.accuracy_after == pytest.approx(max(one.accuracy.balanced for one in sweep))
    refused = latejoin.personalize(base, known, strength=0, max_harm=0.08, **options)
    assert refused.bundle is base
    assert "harm to absent classes" in refused.finding


def test_fitted_records_are_no_validation(base, known, unseen):
    with pytest.raises(InputError, match="only records that the centres are fitted to"):
        latejoin.personalize(base, known, validate=known)
    result = latejoin.personalize(base, known, validate=pd.concat([known, unseen]))
    assert sum(harm.records for harm in result.harms) == len(unseen)


def test_the_bundle_is_private_repeatable_and_survives_saving(base, known, unseen, tmp_path):
    bundle = latejoin.personalize(base, known).bundle
    bundle.save(tmp_path / "personal.bundle")
    loaded = latejoin.load(tmp_path / "personal.bundle")
    assert loaded.history.site_private and not base.history.site_private
    assert loaded.digest == latejoin.personalize(base, known).bundle.digest
    pd.testing.assert_frame_equal(loaded.predict(unseen), bundle.predict(unseen))


def test_a_bundle_whose_network_decided_says_what_decides_now(paper_base, known, unseen, decisions):
    result = latejoin.personalize(paper_base, known)
    assert any("nearest class centre decides" in warning for warning in result.warnings)
    assert (decisions(result.bundle, unseen) == unseen.label).mean() > 0.9


@pytest.mark.parametrize(
    ("start", "memory"), [("base", None), ("base", "dual"), ("paper_base", None)]
)
def test_an_expanded_bundle(request, start, memory, plant, decisions):
    pool = plant(6, a=6, b=6, c=6, d=6, e=24)
    expanded = latejoin.onboard(request.getfixturevalue(start), pool, "label", memory=memory).bundle
    bundle = latejoin.personalize(expanded, plant(7, drift=1, a=6, b=6, e=6)).bundle
    test = plant(8, drift=1, a=50, b=50, c=50, d=50, e=50)
    assert bundle.classes == list("abcde")
    assert (decisions(bundle, test) == test.label).mean() > 0.85


def test_labels_match_in_any_spelling_and_strangers_are_left_out(base, known, plant):
    mixed = pd.concat([known.assign(label=known.label.str.upper()), plant(9, e=3)])
    result = latejoin.personalize(base, mixed)
    assert result.bundle.digest == latejoin.personalize(base, known).bundle.digest
    assert "left out 3 records of 'e'" in result.warnings[0]
    with pytest.raises(InputError, match="no usable record of a known class"):
        latejoin.personalize(base, plant(9, e=3))


@pytest.mark.parametrize(
    "options",
    [
        *({"strength": bad} for bad in (-1, "much", np.nan, np.inf)),
        {"max_harm": 0},
        {"max_harm": 5},
        {"seed": -1},
    ],
)
def test_bad_options(base, known, options):
    with pytest.raises(InputError):
        latejoin.personalize(base, known, **options)


def test_the_command(cli, base, without_moments, known):
    base.save("base.bundle")
    without_moments.save("bare.bundle")
    known.to_csv("known.csv", index=False)
    done = cli("personalize", "base.bundle", "known.csv")
    assert done.status == 0
    assert "Estimated harm" in done.out and "site-private" in done.out
    assert "site-private" in cli("inspect", "personal.bundle").out.lower()
    options = ("--strength", 2, "--no-shared-offset", "--out", "other.bundle", "--json")
    summary = json.loads(cli("personalize", "base.bundle", "known.csv", *options).out)
    assert summary["strength"] == 2
    assert summary["by_class"]["d"] == {"group": "absent", "support": 0, "displacement": 0}
    refused = cli("personalize", "bare.bundle", "known.csv", "--out", "other.bundle")
    assert refused.status == 2 and "`moments` release" in refused.err
    assert cli("personalize", "base.bundle", "known.csv", "--out", "base.bundle").status == 2
