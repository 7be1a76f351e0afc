"""`latejoin predict` as a whole process, and `Bundle.predict` and ONNX within one."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from threadpoolctl import threadpool_limits

import latejoin
from benchmarks.speed import measuring
from benchmarks.speed.measuring import Row, processor_seconds, side_by_side
from benchmarks.speed.synthetic import plant, saved
from latejoin_core.models.centres import Gaussians
from latejoin_core.storage.bundle import Bundle

PANDAS_ALONE = """
import numpy as np, pandas as pd
count, random = len(pd.read_csv("records.csv")), np.random.default_rng(0)
scores = {"confidence": random.random(count), "novelty": random.random(count)}
result = pd.DataFrame({"prediction": "known-0", **scores, "unfamiliar": False, "filled": 0})
result.to_csv("baseline.csv", index=False)
"""
BATCH = 1000
PREDICT = ("predict", "base.bundle", "records.csv", "--out", "predictions.csv")


def _prepare(folder: Path, records: int) -> None:
    sites = [plant(300, 50, seed) for seed in range(3)]
    latejoin.federate(sites, engine="inprocess").save(folder / "base.bundle")
    saved(plant(records, 50, seed=9).drop(columns="label"), folder / "records.csv")


def small_prediction(folder: Path) -> Iterator[Row]:
    _prepare(folder, 1000)
    ours, pandas = side_by_side(
        11,
        lambda: measuring.latejoin(folder, *PREDICT).seconds,
        lambda: measuring.python(folder, "-c", "import pandas").seconds,
    )
    yield Row(
        "`predict`, 1,000 × 50",
        f"{ours:.2f} s",
        f"`import pandas`, {pandas:.2f} s",
        f"{ours / pandas:.2f} times",
    )


def large_prediction(folder: Path) -> Iterator[Row]:
    _prepare(folder, 1_000_000)
    yield measuring.compared(
        3,
        "`predict`, 1,000,000 × 50",
        partial(measuring.latejoin, folder, *PREDICT),
        "pandas reading and writing",
        partial(measuring.python, folder, "-c", PANDAS_ALONE),
    )


def _bundles(features: int) -> dict[str, tuple[Bundle, pd.DataFrame]]:
    """Each with the records that it learned from. Curved borders call for random units."""
    few = plant(270, features, seed=0)  # too few for random units
    base = _federated(few)
    pool = plant(600, features, seed=7, novel=(0.15,))
    pool[base.features] += 3
    site = latejoin.onboard(base, pool, label="label").bundle
    many = plant(6000, features, seed=1)
    radii = np.hypot(many[base.features[::2]].to_numpy(), many[base.features[1::2]].to_numpy())
    many["label"] = np.char.add("known-", pd.qcut(radii.sum(axis=1), 6, labels=False).astype(str))
    curved = _federated(many)
    units = curved.model.parts[Gaussians].units
    if not (site.model.site_centres and units):
        raise SystemExit("The tables gave no site centres or no random units to time.")
    return {
        "base bundle": (base, few),
        "at a site that differs": (site, few),
        f"with {units.width:,} random units": (curved, many),
    }


def _federated(table: pd.DataFrame) -> Bundle:
    sites = [table[site::3] for site in range(3)]
    return latejoin.federate(sites, healthy="known-0", engine="inprocess", statistics_only=True)


def _onnx(bundle: Bundle, records: np.ndarray, folder: Path) -> Callable[[], object]:
    """It takes BATCH records at a time, as a caller with a long table would."""
    latejoin.export(bundle, folder / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    runtime = onnxruntime.InferenceSession(folder / "model.onnx", options)
    batches = np.split(records.astype(np.float32, order="C"), range(BATCH, len(records), BATCH))
    return lambda: [runtime.run(None, {"features": batch}) for batch in batches]


def _beside(
    work: str, rival: str, calls: dict[str, Callable[[], object]], repeats: int, number: int
) -> Iterator[Row]:
    """`calls` holds the rival's too."""
    with threadpool_limits(1):
        timings = (partial(processor_seconds, call, number) for call in calls.values())
        seconds = dict(zip(calls, side_by_side(repeats, *timings), strict=True))
    theirs = seconds.pop(rival)
    for interface, ours in seconds.items():
        yield Row(
            f"{interface}, {work}",
            f"{1000 * ours:,.2f} ms of processor time",
            f"{rival}, {1000 * theirs:,.2f} ms",
            f"{ours / theirs:.2f} times",
        )


def many_records(folder: Path) -> Iterator[Row]:
    records = plant(100_000, 52, seed=9).drop(columns="label")
    for name, (bundle, table) in _bundles(52).items():
        trees = ExtraTreesClassifier(random_state=0).fit(table[bundle.features], table.label)
        calls: dict[str, Callable[[], object]] = {
            "`Bundle.predict`": partial(bundle.predict, records),
            "ONNX": _onnx(bundle, records.to_numpy(), folder),
            "extra trees": partial(trees.predict, records),
        }
        yield from _beside(f"100,000 × 52, {name}", "extra trees", calls, 3, 1)


def one_record(folder: Path) -> Iterator[Row]:
    frame = plant(1, 52, seed=9).drop(columns="label")
    for name, (bundle, table) in _bundles(52).items():
        for kind, given in {"an array": np.asarray, "a DataFrame": pd.DataFrame}.items():
            lda = LinearDiscriminantAnalysis().fit(given(table[bundle.features]), table.label)
            calls: dict[str, Callable[[], object]] = {
                "`Bundle.predict`": partial(bundle.predict, given(frame)),
                "LDA into a DataFrame": partial(_framed, lda, given(frame)),
            }
            if given is np.asarray:
                calls["ONNX"] = _onnx(bundle, frame.to_numpy(), folder)
            yield from _beside(
                f"one record as {kind}, {name}", "LDA into a DataFrame", calls, 21, 50
            )


def _framed(lda: LinearDiscriminantAnalysis, records: object) -> pd.DataFrame:
    return pd.DataFrame({"prediction": lda.predict(records)})
