"""What a site's own model promises: it adds what the site has shown, and takes nothing away."""

import zipfile

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import latejoin
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.site import Site

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

KNOWN = dict.fromkeys("abcdef", 12)


def centres(model):
    return model.parts[Gaussians].spaces[0].moments.means


@pytest.fixture(scope="module")
def ours(base, plant):
    """Plant 9 has labelled a, b and the new x."""
    pool = plant(9, a=40, b=20, x=20).assign(date=pd.date_range("2031-03-01", periods=80))
    return latejoin.onboard(base, pool, "label")


@pytest.fixture(scope="module")
def theirs(base, plant):
    return latejoin.onboard(base, plant(8, **KNOWN, y=20), "label")


@pytest.fixture(scope="module")
def later(plant):
    return plant(9, 99, **dict.fromkeys("abcdefx", 50))


def test_the_fleet_stays_as_it_was_beneath_a_site(base, ours, plant, later):
    assert ours.bundle.model.site_centres and not ours.bundle.model.fleet.site_centres
    assert np.array_equal(centres(ours.bundle.model.fleet)[:6], centres(base.model))

    fitted = latejoin.onboard(base, plant(9, **KNOWN), "label", retain=0).bundle
    beneath = latejoin.Bundle(fitted.model.fleet).predict(later)
    pd.testing.assert_frame_equal(beneath, base.predict(later))


@pytest.mark.parametrize("start", ["base", "alike"])
def test_absent_faults_survive_a_healthy_start_and_a_month(request, start, plant, answered):
    def trusted(bundle):
        test = plant(9, 99, **dict.fromkeys("cdef", 50))
        found = bundle.predict(test)
        return ((found.prediction == test.label) & ~found.unfamiliar).mean()

    base = request.getfixturevalue(start)
    started = latejoin.onboard(base, plant(9, a=100), "label", healthy="a").bundle
    month = plant(9, 1, a=100, b=6)
    after = answered(started, month, answered(started, month).questions[:5]).bundle
    assert after.classes == base.classes
    assert min(trusted(started), trusted(after)) > 0.9


def test_only_what_a_label_verified_here_is_confirmed(base, ours, plant, later, answered):
    found = ours.bundle.predict(later)
    shares = found.confirmed.groupby(later.label).mean()
    assert shares[list("abx")].min() > 0.9 and shares[list("cdef")].max() == 0
    assert not (found.confirmed & found.unfamiliar).any()
    guessed = answered(base, plant(9, **KNOWN, x=24)).bundle
    for unverified in (base, guessed, ours.shared):
        assert not unverified.predict(later).confirmed.any()
    assert ours.bundle.predict(plant(8, a=50, b=50)).confirmed.mean() < 0.2


def test_a_site_survives_saving_and_export(ours, later, tmp_path):
    ours.bundle.save(tmp_path / "site.bundle")
    found = latejoin.load(tmp_path / "site.bundle").predict(later)
    pd.testing.assert_frame_equal(found, ours.bundle.predict(later))
    latejoin.export(tmp_path / "site.bundle", tmp_path / "site.onnx", double=True)
    served = onnxruntime.InferenceSession(tmp_path / "site.onnx")
    given = {"features": later[ours.bundle.features].to_numpy()}
    prediction, confirmed, novelty = served.run(["prediction", "confirmed", "novelty"], given)
    assert (list(prediction), list(confirmed)) == (list(found.prediction), list(found.confirmed))
    np.testing.assert_allclose(novelty, found.novelty, rtol=1e-6)


def faster(table):
    """The same conditions at another speed."""
    return table.assign(**{f"f{n}": table[f"f{n}"] + 30 for n in range(8, 16)})


def test_one_mean_serves_a_class_at_two_far_speeds(base, plant):
    pool = pd.concat([plant(9, a=30, b=30), faster(plant(9, 1, a=30))])
    bundle = latejoin.onboard(base, pool, "label").bundle
    slow = plant(9, 99, a=50)
    for records in (slow, faster(slow)):
        found = bundle.predict(records)
        assert (found.confirmed & (found.prediction == "a")).mean() > 0.9
    fault = plant(9, 99, b=50)
    for records in (fault, faster(fault)):
        assert (bundle.predict(records).prediction == "b").mean() > 0.9


def test_one_answer_teaches_a_second_speed(ours, plant, answered):
    month = pd.concat([faster(plant(9, 1, a=30)), plant(9, 2, a=30, b=10)], ignore_index=True)
    test = faster(plant(9, 99, a=50))
    assert ours.bundle.predict(test).unfamiliar.mean() > 0.9
    bundle = answered(ours.bundle, month, [0]).bundle
    assert bundle.classes == ours.bundle.classes
    for look in (test, plant(9, 99, a=50)):
        found = bundle.predict(look)
        assert (found.confirmed & (found.prediction == "a")).mean() > 0.9


def test_a_merge_under_a_site_keeps_its_fit_and_gains_the_others_fault(ours, theirs, later, plant):
    merged = latejoin.merge([theirs.shared], site=ours.bundle).bundle
    before, after = (each.predict(later) for each in (ours.bundle, merged))
    assert list(after.prediction) == list(before.prediction)
    assert (after.confirmed == before.confirmed).mean() > 0.99
    assert merged.history.site_private and merged.history.pools == ours.bundle.history.pools
    gained = merged.predict(plant(9, 99, y=50))
    assert (gained.prediction == "y").mean() > 0.9 and not gained.confirmed.any()


def test_a_merge_under_no_site_is_fitted_to_none(ours, theirs, later):
    merged = latejoin.merge([ours.bundle, theirs.bundle]).bundle
    assert Site not in merged.model.parts and not merged.history.site_private
    from_shares = latejoin.merge([ours.shared, theirs.shared]).bundle
    pd.testing.assert_frame_equal(merged.predict(later), from_shares.predict(later))


def test_what_is_shared_says_nothing_of_the_site(base, plant, tmp_path):
    pool = plant(9, a=40, b=20, x=20).assign(date=pd.date_range("2031-03-01", periods=80))
    pool.to_csv(tmp_path / "north-works.csv", index=False)
    result = latejoin.onboard(base, tmp_path / "north-works.csv", "label")

    def holds(bundle):
        bundle.save(tmp_path / "some.bundle")
        with zipfile.ZipFile(tmp_path / "some.bundle") as archive:
            text = archive.read("manifest.json").decode()
        return [word in text for word in ("north-works", "2031-03", "sightings")]

    assert all(holds(result.bundle)) and not any(holds(result.shared))
    assert Site not in result.shared.model.parts and not result.shared.history.site_private


def test_a_site_that_loses_a_sensor_keeps_its_fit_and_can_still_share(ours, plant, accuracy):
    def narrowed(bundle):
        return latejoin.onboard(bundle, plant(9, 1, a=20, y=20), "label", without=["f15"])

    result = narrowed(ours.bundle)
    assert result.bundle.history.site_private and accuracy(result.bundle, "abcdefxy") > 0.97
    assert result.shared.classes[6:] == ["x", "y"] and Site not in result.shared.model.parts
    expected = centres(ours.shared.model)[:, :15]
    np.testing.assert_allclose(centres(result.shared.model)[:7], expected)
    personal = latejoin.personalize(ours.bundle, plant(9, 2, a=9, b=9)).bundle
    assert narrowed(personal).shared.classes[6:] == ["x", "y"]


@pytest.mark.parametrize("start", ["base", "alike"])
def test_a_new_fault_is_not_taken_for_an_absent_confirmed_one(request, start, plant, answered):
    first = latejoin.onboard(request.getfixturevalue(start), plant(9, **KNOWN, x=24), "label")
    result = answered(first.bundle, plant(9, 2, **KNOWN, y=24))
    assert [group.size for group in (*result.groups, *result.undecided)] == [24]
    assert result.bundle.model.counts[6] == 24
    assert result.bundle.predict(plant(9, 99, y=50)).confirmed.mean() < 0.2


@pytest.mark.parametrize("number", [10, 11, 12])
def test_another_sites_private_bundle_still_opens_a_clear_condition(ours, plant, answered, number):
    result = answered(ours.bundle, plant(number, **KNOWN, x=12, y=24))
    assert [group.size for group in result.groups] == [24]
    assert any("another site's" in warning for warning in result.warnings)


@pytest.mark.slow
@pytest.mark.parametrize(("start", "distance"), [("alike", 0.0), ("base", 1.0)])
def test_thirty_unlabelled_pools_do_no_harm(request, start, distance, plant, answered, accuracy):
    first = bundle = request.getfixturevalue(start)
    for month in range(30):
        bundle = answered(bundle, plant(9, month, distance, **KNOWN)).bundle
    assert len(bundle.classes) <= 7
    before, after = (accuracy(each, KNOWN, distance=distance) for each in (first, bundle))
    assert after > before - 0.01


def test_a_class_that_no_later_pool_shows_is_offered_for_dropping(alike, plant, answered):
    def offered(bundle, **more):
        warnings = answered(bundle, plant(9, 1, 0, **KNOWN, **more)).warnings
        return any("--drop new-1" in warning for warning in warnings)

    opened = answered(alike, plant(9, 0, 0, **KNOWN, x=20)).bundle
    assert offered(opened) and not offered(opened, x=20)
    assert not offered(latejoin.rename(opened, {"new-1": "x"}))


def test_five_records_move_a_personalized_class_by_their_true_share(alike, plant):
    grown = latejoin.onboard(alike, plant(9, 0, 0, x=5), "label").bundle
    personal = latejoin.personalize(grown, plant(9, 1, a=20, b=20, c=1), strength=1).bundle
    before, folded = centres(personal.model), latejoin.rename(personal, {"x": "d"})
    expected = before[3] + 5 / (60 + 5) * (before[6] - before[3])
    np.testing.assert_allclose(centres(folded.model)[3], expected, atol=1e-9)


@pytest.mark.parametrize("every", [1, 4])
def test_a_personalized_site_shares_a_new_class_without_its_offset(alike, plant, answered, every):
    pool = plant(9, 1, **KNOWN, x=40)
    personal = latejoin.personalize(alike, plant(9, **KNOWN)).bundle
    direct, after = (answered(each, pool, pool.index[::every]) for each in (alike, personal))
    expected, found, unmoved = (
        centres(direct.shared.model)[6],
        centres(after.shared.model)[6],
        alike.model.inputs(pool[alike.features][-40:].to_numpy()).mean(axis=0),
    )
    assert np.linalg.norm(found - expected) < np.linalg.norm(unmoved - expected) / 4


def test_rare_faults_are_among_the_first_questions(base, plant, answered):
    started = latejoin.onboard(base, plant(9, a=100), "label", healthy="a").bundle
    month = plant(9, 1, a=200, c=3, e=3, x=3)
    result = answered(started, month)
    assert set(month.label[result.questions[:5]]) >= set("cex")
    assert result.finding.split(":")[0].endswith("of 209 records do not look healthy")


@pytest.mark.parametrize("number", range(4, 12))
def test_an_unlabelled_healthy_pool_at_a_far_site_costs_no_fault(base, plant, answered, number):
    """Its one look holds the site's offset, and so lies nearer to every fault than a centre."""
    test = plant(number, 99, 2.5, **dict.fromkeys("abcdef", 50))
    after = answered(base, plant(number, 0, 2.5, a=150)).bundle
    was, now = ((each.predict(test).prediction == test.label).mean() for each in (base, after))
    assert after.classes == base.classes and now >= was - 0.03


def test_heavy_tails_do_not_make_a_like_site_differ():
    def records(random, count):
        labels = np.repeat(np.arange(4), count)
        scales = np.exp(2 * random.normal(size=(len(labels), 1)))
        values = 3 * np.eye(4)[labels] + 0.1 * scales * random.normal(size=(len(labels), 4))
        return pd.DataFrame(values).add_prefix("f").assign(label=labels.astype(str))

    for random in map(np.random.default_rng, range(3)):
        base = latejoin.federate([records(random, 45)], engine="inprocess", statistics_only=True)
        assert not latejoin.onboard(base, records(random, 20), "label").bundle.model.site_centres


def test_personalizing_a_site_keeps_its_model(ours, plant, later):
    personal = latejoin.personalize(ours.bundle, plant(9, 2, a=9, b=9, x=9)).bundle
    seen = later[later.label.isin(list("abx"))]
    before, after = (each.predict(seen) for each in (ours.bundle, personal))
    assert personal.model.site_centres and (after.prediction == seen.label).all()
    assert after.unfamiliar.mean() < before.unfamiliar.mean() + 0.03


@pytest.mark.parametrize("start", ["base", "alike"])
def test_an_unlabelled_pool_moves_no_known_class(request, start, plant, answered, later):
    for bundle in (
        request.getfixturevalue(start),
        latejoin.onboard(request.getfixturevalue(start), plant(9, a=40), "label").bundle,
    ):
        after = answered(bundle, plant(9, 1, **KNOWN)).bundle
        pd.testing.assert_frame_equal(
            *(each.predict(later).drop(columns="group") for each in (bundle, after))
        )


def test_a_sensor_that_was_dead_for_a_pool_counts_again_when_it_returns(ours, plant, later):
    dead = plant(9, 1, a=1500, b=1500).assign(f15=np.nan)
    bundle = latejoin.onboard(ours.bundle, dead, "label").bundle
    seen = later[later.label.isin(list("ab"))]
    assert bundle.features == ours.bundle.features
    assert bundle.predict(seen).unfamiliar.mean() < 0.05
    assert bundle.predict(seen.assign(f15=seen.f15 + 40)).unfamiliar.mean() > 0.9
