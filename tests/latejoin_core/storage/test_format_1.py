"""Nothing that a format-1 bundle holds is lost on the way to today's form."""

import json
import zipfile
from pathlib import Path

import pytest

import latejoin
from latejoin_core.packing import take_apart
from latejoin_core.storage.archive import array_hash

STORED = sorted((Path(__file__).parents[2] / "compatibility" / "format-1").glob("*.bundle"))


def contains(whole, part):
    if isinstance(part, dict):
        return all(name in whole and contains(whole[name], item) for name, item in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_every_array_setting_and_event_survives(path, tmp_path):
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("manifest.json"))
    bundle, stored = latejoin.load(path), manifest["contents"]
    facts, arrays = take_apart(bundle)
    assert set(map(array_hash, arrays.values())) >= {
        array["sha256"] for array in manifest["arrays"].values()
    }
    assert contains(facts["history"], stored["history"])
    assert contains(facts["model"]["settings"], stored["model"]["settings"])
    bundle.save(tmp_path / "again.bundle")
    assert latejoin.load(tmp_path / "again.bundle").digest == bundle.digest == manifest["digest"]
