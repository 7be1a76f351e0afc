import numpy as np
import pytest

import latejoin
from latejoin._plant.plant import Plant
from tests.pumps import SENSORS, federation, log, pump, readings


@pytest.fixture
def taught(plant):
    plant.label(log(("P3", "clogged", 360, 389)))
    return plant


def share_of(plant, name="share"):
    plant.share(path := plant.folder / f"{name}.bundle")
    return latejoin.load(path)


def model_of(plant):
    plant.bundle(plant.folder / "site.bundle")
    return latejoin.load(plant.folder / "site.bundle")


def counts(bundle):
    return dict(zip(bundle.classes, bundle.model.counts.tolist(), strict=True))


def leak_from_elsewhere(start):
    labels = ["good"] * 30 + ["leak"] * 30
    return latejoin.onboard(start, readings(labels, 5).assign(label=labels), label="label").shared


def test_a_later_share_replaces_an_earlier_one_in_any_order(taught):
    first = share_of(taught)
    taught.label(log(("P3", "clogged", 360, 399)))
    second = share_of(taught)
    for bundles in ([first, second], [second, first], [first, model_of(taught)]):
        assert counts(latejoin.merge(bundles).bundle)["clogged"] == 40


def test_a_share_withdraws_what_was_undone(taught, fleet):
    merged = latejoin.merge([share_of(taught), leak_from_elsewhere(fleet)]).bundle
    taught.undo()
    taught.undo()
    assert latejoin.merge([merged, share_of(taught)]).bundle.classes == ["good", "worn", "leak"]


def test_an_update_keeps_the_answers_and_counts_the_plants_own_share_once(taught, fleet):
    merged = latejoin.merge([share_of(taught), leak_from_elsewhere(fleet)]).bundle
    assert "The model gained 'leak'." in taught.update(merged).summary
    assert taught.status().confirmed == ["good", "clogged"]
    assert counts(model_of(taught)) == counts(merged)
    assert counts(latejoin.merge([merged, share_of(taught)]).bundle) == counts(merged)

    taught.correct(taught.answers("P3")[0].id, "")
    assert taught.status().classes == ["good", "worn", "leak"]


def test_a_confirmed_class_keeps_its_name_whatever_the_fleet_calls_it(plant, fleet):
    plant.label(log(("P2", "worn", 370, 399)))
    step = plant.update(latejoin.rename(fleet, {"worn": "bearing"}))
    assert plant.status().classes == ["good", "worn"]
    assert "another plant now calls it 'bearing'" in " ".join(step.warnings)


def test_a_new_session_with_other_classes_and_sensors_is_taken_and_undone(taught):
    before = taught.status()
    taught.update(federation(("good", "leak"), SENSORS[:4], seed=1))
    after = taught.status()
    assert (after.classes, after.sensors) == (["good", "leak", "clogged"], SENSORS[:4])
    assert {each.name: each.state for each in after.machines}["P3"] == "clogged"
    taught.undo()
    assert (taught.status().classes, taught.status().alarms) == (before.classes, before.alarms)


def test_a_sensor_that_only_a_later_session_uses_was_kept(tmp_path, fleet, month):
    narrow = federation(sensors=SENSORS[:4], seed=1)
    plants = {"has": month, "lacks": month.drop(columns="current")}
    for name, table in plants.items():
        plant = Plant.create(tmp_path / name, narrow, by="pump")
        plant.add([table])
        warnings = " ".join(plant.update(fleet).warnings)
        assert ("current" in plant.status().sensors) == (name == "has")
        assert ("no readings of 'current'" in warnings) == (name == "lacks")


def test_a_plant_that_began_with_a_sites_bundle_keeps_its_classes(tmp_path, fleet, month):
    labels = ["good"] * 30 + ["clogged"] * 3
    site = latejoin.onboard(fleet, readings(labels, 7).assign(label=labels), label="label").bundle
    plant = Plant.create(tmp_path, site, by="pump")
    plant.add([month])
    plant.update(leak_from_elsewhere(fleet))
    assert plant.status().confirmed == ["good", "clogged"]
    assert "leak" in plant.status().classes
    assert "label it again" in " ".join(plant.update(federation(seed=1)).warnings)


def test_a_share_holds_no_machine_history_or_small_class(plant):
    plant.label(log(("P3", "clogged", 360, 361)))
    assert "too few distinct ones" in " ".join(plant.share(plant.folder / "share.bundle"))
    shared = latejoin.load(plant.folder / "share.bundle")
    assert not shared.model.site and not shared.history.site_private
    assert not any(word in shared.to_bytes() for word in (b"clogged", b"P3", b"pump"))


def test_successive_shares_give_no_record_back(plant):
    """The record that a share gained is estimated from the two means and their counts."""
    errors = []
    for last in range(370, 380):
        plant.label(log(("P3", "clogged", 360, last)))
        shared = share_of(plant)
        (summary,) = (one for pool in shared.sources.pools for one in pool.classes)
        errors.append(summary.count * shared.model.scaler.restore(summary.means[0]))
    records = pump("P3", ("good", 360), ("clogged", 40))[SENSORS].to_numpy()[371:380]
    estimates = np.diff(errors, axis=0)
    assert np.abs(estimates - records).mean() > np.abs(records.mean(axis=0) - records).mean()
