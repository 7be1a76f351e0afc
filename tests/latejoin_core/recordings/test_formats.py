"""Universal files, and the corners of HDF5 and MATLAB. The samples are synthetic."""

import shutil

import h5py
import numpy as np
import pytest
from scipy.io import savemat

import latejoin

FIRST, SECOND = np.random.default_rng(0).normal(size=(2, 64)).round(3) * [[1], [5]]


def means(path):
    table = latejoin.features(path)
    return {name.split(" mean")[0]: table[name][0] for name in table.filter(regex=" mean$")}


def data_set(samples, place="DE", kind=1, axis=17, binary=False):
    body = samples.astype("<f4").tobytes()
    opening = (
        f"    58b{1:6}{2:6}{11:12}{len(body):12}{0:6}{0:6}{0:12}{0:12}" if binary else "    58"
    )
    if not binary:
        filled = np.append(samples, [0, 0]).reshape(-1, 6)
        body = "".join("".join(f"{one:13.5E}" for one in row) + "\n" for row in filled).encode()
    lines = [
        *("    -1", opening, *["NONE"] * 5),
        f"{kind:5}{0:10}{0:5}{0:10} {place:10}{1:10}{3:4} {'NONE':10}{0:10}{0:4}",
        f"{2:10}{len(samples):10}{1:10}{0:13.5E}{1 / 2560:13.5E}{0:13.5E}",
        *(f"{one:10}{0:5}{0:5}{0:5} {'NONE':20} {'NONE':20}" for one in (axis, 12, 0, 0)),
    ]
    return "".join(f"{line}\n" for line in lines).encode() + body + b"    -1\n"


@pytest.mark.parametrize(("name", "binary"), [("a.uff", False), ("a.UNV", True), ("a.txt", False)])
def test_a_universal_file_gives_its_waveforms(tmp_path, name, binary):
    spectrum = data_set(abs(FIRST), kind=2, axis=18)
    sets = data_set(FIRST, binary=binary) + data_set(SECOND, "NDE", binary=binary) + spectrum
    (tmp_path / name).write_bytes(sets)
    with pytest.warns(latejoin.LatejoinWarning, match="no waveform"):
        assert "DE 1 z rms of the recording at 2560 Hz" in latejoin.features(tmp_path / name)
        found = means(tmp_path / name)
    assert found == pytest.approx({"DE 1 z": FIRST.mean(), "NDE 1 z": SECOND.mean()})


def test_a_universal_file_that_is_cut_off_is_refused(tmp_path):
    (tmp_path / "a.uff").write_bytes(data_set(FIRST)[:-200])
    with pytest.raises(latejoin.InputError, match="no whole data set"):
        latejoin.features(tmp_path / "a.uff")


@pytest.mark.parametrize("is_virtual", [False, True])
def test_samples_in_another_hdf5_file_are_read_from_it_or_refused(tmp_path, is_virtual):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["x"] = SECOND
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = FIRST
        if is_virtual:
            layout = h5py.VirtualLayout((64,), float)
            layout[:] = h5py.VirtualSource("other.h5", "x", (64,))
            file.create_virtual_dataset("y", layout)
        else:
            file["y"] = h5py.ExternalLink("other.h5", "/x")
    assert means(tmp_path / "a.h5") == pytest.approx({"x": FIRST.mean(), "y": SECOND.mean()})
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "a.h5")
    (tmp_path / "other.h5").unlink()
    for path in (packed, tmp_path / "a.h5"):
        with pytest.raises(latejoin.InputError, match=r"in another file, 'other\.h5'"):
            latejoin.features(path)


def test_empty_data_sets_and_arrays_of_structs_are_no_damage(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["empty"] = file.attrs["rate"] = h5py.Empty(float)
        file["none"] = np.zeros((0, 3))
        file["up"] = h5py.SoftLink("/")
        file["runs"] = np.array([(FIRST,), (SECOND,)], [("x", float, 64)])
    structs = np.array([[(FIRST,), (SECOND,)]] * 2, [("x", object)])
    savemat(tmp_path / "a.mat", {"runs": structs, "empty": np.zeros((0, 0))})
    expected = [FIRST.mean(), SECOND.mean()]
    assert list(means(tmp_path / "a.h5").values()) == pytest.approx(expected)
    assert list(means(tmp_path / "a.mat").values()) == pytest.approx(expected * 2)
