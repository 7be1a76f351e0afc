"""A bundle opens whole, or is refused with a clear message."""

import hashlib
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import latejoin
from latejoin import BundleError
from latejoin_core.packing import Array
from latejoin_core.storage.archive import read_archive, write_archive


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], 8)
    values = random.normal(size=(24, 3)) + 4 * np.eye(3)[labels]
    return pd.DataFrame(values, columns=list("xyz")).assign(label=labels)


@pytest.fixture(scope="module")
def saved(table, quick, tmp_path_factory):
    tiny = {"widths": (4, 3), "expert_hidden": 3, "expert_latent": 2}
    bundle = latejoin.federate([table[::2], table[1::2]], engine="inprocess", **quick, **tiny)
    path = tmp_path_factory.mktemp("archive") / "tiny.bundle"
    bundle.save(path)
    return bundle, path


def rewritten(path, change, signed=False):
    """A copy that `change` has edited; `signed` renews the checksums."""
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        arrays = safetensors.numpy.load(archive.read("arrays.safetensors"))
    change(manifest, arrays)
    if signed:
        manifest["arrays"] = {
            name: {
                "shape": list(array.shape),
                "type": array.dtype.name,
                "sha256": hashlib.sha256(array.tobytes()).hexdigest(),
            }
            for name, array in arrays.items()
        }
        described = json.dumps({k: manifest[k] for k in ("contents", "arrays")}, sort_keys=True)
        manifest["digest"] = hashlib.sha256(described.encode()).hexdigest()
    copy = path.with_name("rewritten.bundle")
    with zipfile.ZipFile(copy, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        archive.writestr("arrays.safetensors", safetensors.numpy.save(arrays))
    return copy


def test_a_saved_bundle_predicts_the_same_and_saves_to_the_same_bytes(saved, table, tmp_path):
    bundle, path = saved
    loaded = latejoin.load(path)
    pd.testing.assert_frame_equal(loaded.predict(table), bundle.predict(table))
    loaded.save(tmp_path / "again.bundle")
    assert (tmp_path / "again.bundle").read_bytes() == path.read_bytes()
    assert latejoin.load(rewritten(path, lambda *_: None, signed=True)).digest == bundle.digest


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, a: m.update(version=99), "has format 99.*Upgrade latejoin"),
        (lambda m, a: m.update(format="latejoin-checkpoint"), "names another format"),
        (lambda m, a: m["contents"]["model"]["classes"].reverse(), "manifest was altered"),
        (lambda m, a: a["model.scaler.means"].fill(1), "array was altered"),
        (lambda m, a: a.pop("model.counts"), "array was altered"),
    ],
)
def test_an_altered_or_newer_bundle_is_refused(saved, change, message):
    with pytest.raises(BundleError, match=message):
        latejoin.load(rewritten(saved[1], change))


def test_foreign_and_missing_files_are_refused(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    np.savez(tmp_path / "arrays.npz", a=np.zeros(3))
    for name in ("table.csv", "arrays.npz"):
        with pytest.raises(BundleError, match="is not a latejoin bundle"):
            latejoin.load(tmp_path / name)
    with pytest.raises(BundleError, match="No such file"):
        latejoin.load(tmp_path / "absent.bundle")


def test_an_oversized_bundle_is_refused_from_its_directory_alone(saved, tmp_path):
    data = bytearray(saved[1].read_bytes())
    entry = data.rindex(b"PK\x01\x02")
    data[entry + 24 : entry + 28] = (2**30 + 1).to_bytes(4, "little")  # the unpacked size
    (tmp_path / "big.bundle").write_bytes(data)
    with pytest.raises(BundleError, match="more than 1 GiB"):
        latejoin.load(tmp_path / "big.bundle")


@given(st.data())
@settings(max_examples=200)
def test_cut_or_flipped_bytes_are_refused_or_change_nothing(saved, data):
    bundle, path = saved
    damaged = bytearray(path.read_bytes())
    anywhere, directory = st.integers(0, len(damaged) - 1), st.integers(-160, -1)
    place = data.draw(anywhere | directory)
    if data.draw(st.booleans()):
        del damaged[place:]
    else:
        damaged[place] ^= data.draw(st.integers(1, 255))
    path.with_name("damaged.bundle").write_bytes(damaged)
    try:
        assert latejoin.load(path.with_name("damaged.bundle")).digest == bundle.digest
    except BundleError as error:
        assert "damaged.bundle" in str(error)


def places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


@given(st.data())
@settings(max_examples=300)
@pytest.mark.slow
def test_nonsense_under_valid_checksums_is_refused_or_still_predicts(saved, table, data):
    def change(manifest, arrays):
        if data.draw(st.booleans()):
            name = data.draw(st.sampled_from(sorted(arrays)))
            array = arrays[name]
            spoiled = [array[:-1], array[None], array * 0, -array, array * np.nan, array + 0.5]
            arrays[name] = np.ascontiguousarray(data.draw(st.sampled_from(spoiled)))
        else:
            tree, key = data.draw(st.sampled_from(list(places(manifest["contents"]))))
            tree[key] = data.draw(st.sampled_from([None, -1, 0, 2.5, "model.counts", [], {}, [0]]))

    try:
        loaded = latejoin.load(rewritten(saved[1], change, signed=True))
    except BundleError:
        return
    predicted = loaded.predict(table.iloc[:, :3].set_axis(loaded.features, axis=1))
    assert set(predicted.prediction) <= set(loaded.classes)
    assert np.isfinite(predicted[["confidence", "novelty"]]).all(axis=None)


def test_the_library_reads_every_type_and_layout_as_it_was_written(tmp_path):
    grid = np.arange(15).reshape(3, 5)
    arrays = {kind: grid.astype(kind) for kind in ("u1", "i2", "i4", "f4", "i8", "u8", "f8")}
    arrays |= {"transposed": grid.T, "strided": grid[:, ::2], "empty": np.zeros((3, 0))}
    write_archive(tmp_path / "arrays", "test", arrays)
    found = read_archive(tmp_path / "arrays", "test", dict[str, Array]).contents
    for name, array in arrays.items():
        np.testing.assert_array_equal(found[name], array, strict=True)
