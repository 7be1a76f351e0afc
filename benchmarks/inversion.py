"""How much of a class mean, a record or a site's offset can be read back from what is released.

python -m benchmarks.inversion DATA_FOLDER [means] [offsets] [cost]
"""

import sys
import warnings
from itertools import product
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import ndtr

import latejoin
from benchmarks.datasets import DATASETS, SEEDS, TRACKS, Split, split
from benchmarks.field import accuracy, conversation
from benchmarks.pages import markdown
from benchmarks.sites import SITED, split_by_site
from latejoin_core.errors import LatejoinWarning
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.experts import Experts
from latejoin_core.models.network import Dense, Network, represent
from latejoin_core.models.site_variation import SiteVariation
from latejoin_core.models.summaries import Prototypes
from latejoin_core.secure.keys import apply_masks
from latejoin_core.session.secure import terms_of, views
from latejoin_core.session.sums import decoded
from strategies import secure

CLASS_SUMS = "moments.sums"
SITE_COUNTS, CLASS_RECORDS = (3, 5, 10), 12
OFFSET = 2.0  # of the one site that is moved: deviations within a class, RMS over the features
STATISTICS: dict[str, Any] = {"engine": "inprocess", "statistics_only": True}
WITHHELD = ("", "variation")
RIDGE, PASSES = 0.01, 4
CLASS_SPREAD, NO_SPREAD = 0.5, 0.001  # guesses, in scaled units, the same for every data set
COLUMNS = (
    "Prototype → class mean",
    "Prototype → its closest record",
    "Class mean → its closest record",
    "Expert alone → class mean",
    "One activation → its record",
    "Control: prototype → another class's mean",
)
SECURE_COLUMNS = (
    "Masked moments → class mean",
    "Pooled prototype → class mean",
    "Pooled mean → class mean",
    "Pooled mean → closest record",
)


def invert(layer: Dense, activation: np.ndarray, spread: float) -> np.ndarray:
    """Least squares for the x whose neighbours have this mean of φ = ReLU(xW + b).

    The neighbours are taken to lie about x with the deviation `spread` in each feature, for which
    the mean of a ReLU has a closed form. One record is the limit of no spread.
    """
    weight = layer.weight.astype(np.float64)
    deviations = spread * np.linalg.norm(weight, axis=0)

    def loss(guess: np.ndarray) -> tuple[float, np.ndarray]:
        margins = (guess @ weight + layer.bias) / deviations
        active = ndtr(margins)
        density = np.exp(-(margins**2) / 2) / np.sqrt(2 * np.pi)
        errors = deviations * (margins * active + density) - activation
        slope = weight @ (errors * active) + RIDGE * guess
        return (errors @ errors + RIDGE * guess @ guess) / 2, slope

    return minimize(loss, np.zeros(len(weight)), jac=True, method="L-BFGS-B").x


def typical_activation(expert: Network) -> np.ndarray:
    """An expert draws any input toward its own class, so repeating it finds a typical member."""
    point = np.zeros((1, expert.widths[0]), dtype=np.float32)
    for _ in range(PASSES):
        point = np.maximum(expert.outputs(point), 0)
    return point[0]


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.corrcoef(first, second)[0, 1])


def records_by_site_and_class(data: Split, bundle: latejoin.Bundle) -> list[np.ndarray]:
    scaler = bundle.model.scaler
    return [
        scaler.transform(site.loc[site.label == name, bundle.features].to_numpy(dtype=float))
        for site in data.sites
        for name in bundle.classes
    ]


def correlations(data: Split, seed: int) -> list[tuple[float, ...]]:
    """One row of COLUMNS for each prototype. The inversion uses only what the bundle holds."""
    with mock.patch("latejoin_core.session.enough_records.CROWD", 0):  # also from a thin class
        bundle = latejoin.federate(data.sites, engine="inprocess", seed=seed, withhold="moments")
    model = bundle.model
    encoder = model.parts[Network].encoder
    groups = records_by_site_and_class(data, bundle)
    from_experts = list(map(typical_activation, model.parts[Experts].autoencoders))
    prototypes = model.parts[Prototypes].means
    rows: list[tuple[float, ...]] = []
    for place, (prototype, records) in enumerate(zip(prototypes, groups, strict=True)):
        guess, mean = invert(encoder.layers[0], prototype, CLASS_SPREAD), records.mean(axis=0)
        stand_in = from_experts[place % len(bundle.classes)]
        from_expert = invert(encoder.layers[0], stand_in, CLASS_SPREAD)
        single = invert(encoder.layers[0], represent(encoder, records[:1])[0], NO_SPREAD)
        rows.append(
            (
                correlation(guess, mean),
                max(correlation(guess, record) for record in records),
                max(correlation(mean, record) for record in records),
                correlation(from_expert, mean),
                correlation(single, records[0]),
                correlation(guess, groups[place - 1].mean(axis=0)),
            )
        )
    return rows


def secure_correlations(data: Split, seed: int) -> list[tuple[float, ...]]:
    """One row of SECURE_COLUMNS for each site and class, from all that the coordinator gets."""
    with mock.patch.object(secure, "_unmasked", wraps=secure._unmasked) as unmasking:
        bundle = latejoin.federate(data.sites, engine="inprocess", seed=seed, secure=True)
    calls = (call.args for call in unmasking.call_args_list)
    layout, replies, _, _, seeds = next(each for each in calls if CLASS_SUMS in each[0])
    received: list[np.ndarray] = []
    for name, reply in replies.items():
        sums = views(terms_of(layout, "moments"), reply.masked["moments"].copy())
        apply_masks(list(sums.values()), [(seeds[name], False)], "moments")  # the site's own mask
        received.extend(decoded(layout, sums)[CLASS_SUMS])
    parts, rows = bundle.model.parts, list[tuple[float, ...]]()
    layer, pooled = parts[Network].encoder.layers[0], parts[Gaussians].spaces[0].moments.means
    guesses = [invert(layer, prototype, CLASS_SPREAD) for prototype in parts[Prototypes].means]
    for place, records in enumerate(records_by_site_and_class(data, bundle)):
        mean, label = records.mean(axis=0), place % len(pooled)
        found = (
            correlation(each, mean) for each in (received[place], guesses[label], pooled[label])
        )
        rows.append((*found, max(correlation(pooled[label], record) for record in records)))
    return rows


def one_moved(table: pd.DataFrame, count: int, seed: int) -> list[pd.DataFrame]:
    """Sites dealt from one table. The first is given a synthetic offset."""
    random = np.random.default_rng(seed)
    dealt = table.sample(frac=1, random_state=seed).groupby("label").head(count * CLASS_RECORDS)
    sites = [dealt.sort_values("label", kind="stable").iloc[turn::count] for turn in range(count)]
    deviations = np.sqrt(dealt.groupby("label").var().mean())
    offset = OFFSET * deviations * random.normal(size=len(deviations))
    return [
        pd.concat([sites[0].drop(columns="label") + offset, sites[0].label], axis=1),
        *sites[1:],
    ]


def real_sites(table: pd.DataFrame, count: int, seed: int) -> list[pd.DataFrame]:
    """So many of the table's own sites, or none if it has fewer."""
    names = np.random.default_rng(seed).permutation(table.site.unique().tolist())
    dealt = table.sample(frac=1, random_state=seed).groupby(["site", "label"]).head(CLASS_RECORDS)
    chosen = names[: count if len(names) >= count else 0]
    return [dealt[dealt.site == name].drop(columns="site") for name in chosen]


def offset_cosine(sites: list[pd.DataFrame], seed: int, withhold: str) -> float:
    """Of the furthest site's offset with the first principal axis of a secure bundle's scatter.

    That is the scatter between sites, or the pooled one if the bundle has no other.
    """
    model = latejoin.federate(sites, seed=seed, secure=True, withhold=withhold, **STATISTICS).model
    pooled, offsets = model.parts[Gaussians].spaces[0].moments, []
    for site in sites:
        known = site[site.label.isin(model.classes)]
        inputs = model.scaler.transform(known[list(model.features)].to_numpy(dtype=float))
        centres = pooled.means[[model.classes.index(name) for name in known.label]]
        offsets.append((inputs - centres).mean(axis=0))
    offset, variation = max(offsets, key=np.linalg.norm), model.parts.get(SiteVariation)
    axis = np.linalg.eigh(variation.between if variation else pooled.scatter)[1][:, -1]
    return float(abs(axis @ offset) / np.linalg.norm(offset))


def offsets(folder: Path) -> None:
    cases = {
        f"{name}, one moved": (one_moved, load(folder).table)
        for name, load in list(DATASETS.items())[:4]
    }
    cases |= {name: (real_sites, SITED[name](folder)) for name in ("gas", "gestures", "activities")}
    rows = []
    for name, (deal, table) in cases.items():
        row = {"Data": name}
        for count in SITE_COUNTS:
            dealt = [(sites, seed) for seed in SEEDS[:3] if (sites := deal(table, count, seed))]
            cosines = [[offset_cosine(*each, kept) for kept in WITHHELD] for each in dealt]
            row[f"{count} sites"] = "{:.2f} / {:.2f}".format(*np.mean(cosines, 0)) if dealt else ""
        rows.append(row)
    print(f"\n{markdown(pd.DataFrame(rows))}", flush=True)


def cost(folder: Path) -> None:
    """Accuracy at a late site that differs, with the variation between sites and without it."""
    rows = []
    for load in SITED.values():
        table = load(folder)
        for seed, withhold in product(SEEDS[:4], WITHHELD):
            case = split_by_site(table, seed)
            base = latejoin.federate(case.sites, seed=seed, withhold=withhold, **STATISTICS)
            alone, _, asked = (each.bundle for each in conversation(base, case.pool, seed, 2))
            figures = accuracy(alone, case) | accuracy(asked, case, "answered")
            rows.append({"Withheld": withhold or "nothing", **figures})
    means = pd.DataFrame(rows).groupby("Withheld").mean()
    print(f"\n{markdown(means.map('{:.3f}'.format).reset_index())}", flush=True)


def means(folder: Path) -> None:
    tables = (COLUMNS, correlations, SEEDS[:3]), (SECURE_COLUMNS, secure_correlations, SEEDS[:1])
    for columns, measure, seeds in tables:
        print(f"\n| Data | Features | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 2)}")
        for name, load in DATASETS.items():
            data = load(folder)
            rows = [
                row for seed in seeds for row in measure(split(data, TRACKS["few"], seed), seed)
            ]
            cells = " | ".join(f"{mean:.2f}".replace("-", "−") for mean in np.mean(rows, axis=0))
            print(f"| {name} | {data.table.shape[1] - 1} | {cells} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", LatejoinWarning)
    for part in (means, offsets, cost):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(Path(sys.argv[1]))
