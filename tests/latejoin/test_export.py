"""onnxruntime against `predict`."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

import latejoin

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")


@pytest.fixture(scope="module")
def bundles(paper_bundle, default_bundle, split, quick):
    def federated(**settings):
        return latejoin.federate(
            list(split.sites.values()), engine="inprocess", **quick, **settings
        )

    def expanded(base, **options):
        return latejoin.onboard(base, split.pool, "label", **options).bundle

    known = split.pool[split.pool.label.isin(default_bundle.classes)]
    return {
        "paper": lambda: expanded(paper_bundle),
        "moved φ": lambda: expanded(paper_bundle, memory="finetune"),
        "adaptive": lambda: expanded(default_bundle),
        "adaptive, network decides": lambda: expanded(default_bundle, memory="dual"),
        "no moments": lambda: expanded(federated(withhold="moments")),
        "statistics only": lambda: federated(statistics_only=True),
        "personalized": lambda: latejoin.personalize(default_bundle, known, strength=1).bundle,
    }


def run(path, values):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    results = dict(zip(names, session.run(None, {"features": values}), strict=True))
    return results, session.get_modelmeta().custom_metadata_map


@pytest.mark.parametrize(
    "kind",
    [
        "paper",
        "moved φ",
        "adaptive",
        "adaptive, network decides",
        "no moments",
        "statistics only",
        "personalized",
    ],
)
@pytest.mark.slow
def test_onnxruntime_matches_predict(bundles, split, tmp_path, kind):
    bundle = bundles[kind]()
    table = split.test[bundle.features].copy()
    table.iloc[0, :3], table.iloc[1, :200], table.iloc[2, 7] = np.nan, np.nan, -1e15
    expected, usable = bundle.predict(table), np.arange(len(table)) != 1
    for double, tolerance in ((True, 1e-4), (False, 2e-3)):
        latejoin.export(bundle, tmp_path / "model.onnx", double=double)
        onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
        found, metadata = run(tmp_path / "model.onnx", table.to_numpy("f8" if double else "f4"))
        for column in ("prediction", "unfamiliar", "filled"):
            assert found[column].tolist() == expected[column].tolist()
        confidence = found["probabilities"][np.arange(len(table)), found["class_index"]]
        np.testing.assert_allclose(confidence[usable], expected.confidence[usable], atol=tolerance)
        np.testing.assert_allclose(found["novelty"][usable], expected.novelty[usable], tolerance)
    assert json.loads(metadata["classes"]) == bundle.classes
    assert json.loads(metadata["features"]) == bundle.features


def test_the_command_warns_where_float32_would_blur_a_feature(cli, split, quick):
    sites = [site.assign(force_01=site.force_01 + 1e9) for site in split.sites.values()]
    latejoin.federate(sites, engine="inprocess", **quick).save("base.bundle")
    assert "'force_01'. Use --double" in cli("export", "base.bundle").err
    assert cli("export", "base.bundle", "--double").err == ""
    assert cli("export", "base.bundle", "--out", "base.bundle").status == 2


def test_a_model_of_numbers_only_gives_no_class_to_an_incomplete_record(
    default_bundle, split, tmp_path
):
    table = split.test[default_bundle.features].copy()
    table.iloc[0, 0] = np.nan
    latejoin.export(default_bundle, tmp_path / "model.onnx", numbers_only=True)
    graph = onnx.load(tmp_path / "model.onnx").graph
    assert not {"Loop", "TopK"} & {node.op_type for node in graph.node}
    assert onnx.TensorProto.STRING not in {constant.data_type for constant in graph.initializer}
    found, _ = run(tmp_path / "model.onnx", table.to_numpy("f4"))
    assert (found["class_index"][0], found["unfamiliar"][0]) == (-1, True)
    named = np.array(default_bundle.classes)[found["class_index"][1:]]
    assert named.tolist() == default_bundle.predict(table).prediction[1:].tolist()
    assert run(tmp_path / "model.onnx", table.to_numpy("f4")[:0])[0]["novelty"].shape == (0,)
