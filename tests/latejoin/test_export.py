"""onnxruntime against `predict`."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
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
        for column in ("prediction", "unfamiliar", "filled", "confirmed"):
            assert found[column].tolist() == expected[column].tolist()
        confidence = found["probabilities"][np.arange(len(table)), found["class_index"]]
        np.testing.assert_allclose(confidence[usable], expected.confidence[usable], atol=tolerance)
        np.testing.assert_allclose(found["novelty"][usable], expected.novelty[usable], tolerance)
    assert json.loads(metadata["classes"]) == bundle.classes
    assert json.loads(metadata["features"]) == bundle.features


def pumps(seed, classes, offset):
    """Synthetic. Each class has a displacement of its own at each site."""
    random, labels = np.random.default_rng(seed), np.repeat(classes, 40)
    values = 9.0 * (labels[:, None] == np.array(["good", "worn", "loose", "crack", "", ""]))
    values += offset + np.repeat(random.normal(0, 0.5, (len(classes), 6)), 40, axis=0)
    values += random.normal(size=values.shape)
    return pd.DataFrame(values, columns=list("abcdef")).assign(label=labels)


@pytest.mark.parametrize("healthy", [None, "good"])
@pytest.mark.parametrize("labelled", [[], ["good", "crack"]], ids=["guessed", "confirmed"])
def test_onnxruntime_matches_predict_at_a_site_that_differs(tmp_path, healthy, labelled):
    known = ["good", "worn", "loose"]
    sites = [pumps(seed, known, seed - 1) for seed in range(3)]
    base = latejoin.federate(sites, engine="inprocess", statistics_only=True, healthy=healthy)
    here = pumps(7, [*known, "crack"], 2)
    first, later = here[::2], here[1::2]
    if labelled:
        bundle = latejoin.onboard(base, first[first.label.isin(labelled)], "label").bundle
    else:
        bundle = latejoin.onboard(base, first.drop(columns="label")).bundle
    assert bool(bundle.model.site_centres) == bool(labelled)

    values = pd.concat([later, sites[0], pumps(8, known, -9)])[bundle.features].to_numpy(copy=True)
    values[::3, 0], values[::5, 4], values[1, :4] = np.nan, np.nan, np.nan
    expected = bundle.predict(values)
    assert set(expected.prediction[expected.confirmed]) == set(labelled)
    assert expected.unfamiliar.any() and not (expected.unfamiliar & expected.confirmed).any()
    latejoin.export(bundle, tmp_path / "model.onnx", double=True)
    found, _ = run(tmp_path / "model.onnx", values)
    assert list(found)[-1] == expected.columns[-2] == "confirmed"
    for column in ("prediction", "unfamiliar", "filled", "confirmed"):
        assert found[column].tolist() == expected[column].tolist()
    usable = (expected.prediction != "").to_numpy()
    np.testing.assert_allclose(found["novelty"][usable], expected.novelty[usable], 1e-4)
    confidence = found["probabilities"].max(axis=1)
    np.testing.assert_allclose(confidence[usable], expected.confidence[usable], atol=1e-4)


def test_the_command_warns_where_float32_would_blur_a_feature(cli, split, quick):
    sites = [site.assign(force_01=site.force_01 + 1e9) for site in split.sites.values()]
    latejoin.federate(sites, engine="inprocess", **quick).save("base.bundle")
    assert "'force_01'. Use --double" in cli("export", "base.bundle").err
    assert cli("export", "base.bundle", "--double", "--out", "double.onnx").err == ""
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
