"""Run `latejoin reproduce` on two real data sets, and rewrite docs/reproduction.md from its files.

python -m benchmarks.reproduction DATA_FOLDER [--out build/reproduction]
"""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from benchmarks import published
from benchmarks.datasets import DATASETS
from benchmarks.pages import DOCS, fill, markdown
from latejoin._study.tables import SCALINGS, shown

STUDIED = {"Hydraulic": "hydraulic-cooler", "Drive": "drive"}
IN_THE_MANUAL = ("table-2a", "table-2b", "table-a1", "stage-chains")
BRIEFLY = {
    "Old, established sites": "old",
    "Old, joining site": "old, joining",
    "New": "new",
    "Adjusted Rand index": "ARI",
    "Records grouped rightly": "grouped rightly",
    "Groups": "groups",
    "Unassigned": "unassigned",
    "Seeds matched one to one": "one to one",
}
OLD, _, NEW = published.ACCURACIES

Sources = dict[str, pd.DataFrame]  # text cells by data set, indexed by what each row measures


def reproduce(name: str, data_folder: Path, out: Path, workers: int | None) -> Path:
    data, table = DATASETS[name](data_folder), out / f"{name}.csv"
    out.mkdir(parents=True, exist_ok=True)
    data.table.to_csv(table, index=False)
    arguments = ["--data", table, "--late", ",".join(data.late), "--out", out / name]
    arguments += ["--workers", workers] if workers else []
    command = [sys.executable, "-m", "latejoin", "reproduce", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return out / name


def ours(studies: Mapping[str, Path], table: str, keys: int = 1) -> Sources:
    frames = {name: shown(pd.read_csv(folder / f"{table}.csv")) for name, folder in studies.items()}
    return {name: frame.set_index(list(frame)[:keys]) for name, frame in frames.items()}


def theirs(table: Mapping[str, Sequence[tuple[float, float]]], columns: Sequence[str]) -> Sources:
    rows = {
        name: {at: f"{mean:.3f} ± {sd:.3f}" for at, (mean, sd) in zip(columns, row, strict=False)}
        for name, row in table.items()
    }
    return {"Paper": pd.DataFrame.from_dict(rows, orient="index")}


def side_by_side(sources: Sources, columns: Sequence[str]) -> str:
    rows = list(sources.values())[-1].index
    cells = {
        f"{name}: {BRIEFLY.get(column, column)}": frame[column].reindex(rows)
        for name, frame in sources.items()
        for column in columns
        if column in frame
    }
    return markdown(pd.DataFrame(cells).fillna("–").reset_index(), words=rows.nlevels)


def stacked(sources: Sources, columns: Sequence[str] | None = None) -> str:
    frame = pd.concat(sources, names=["Data", list(sources.values())[-1].index.name])
    return markdown(frame[list(columns or frame)].fillna("–").reset_index(), words=2)


def claims(studies: Mapping[str, Path]) -> dict[str, str]:
    found = pd.concat(
        {name: pd.read_csv(folder / "claims.csv") for name, folder in studies.items()}
    )
    found["on"] = found.index.get_level_values(0) + ", " + found.scaling.map(SCALINGS)
    verdicts = found.pivot_table("verdict", "claim", "on", aggfunc="first", sort=False)
    overview = verdicts.replace("holds", "**holds**").rename_axis("Claim").reset_index()
    paragraphs = [
        f"**{claim}.** {own.rule.iloc[0]}\n\n"
        + "\n".join(f"- {row.on}: {row.verdict}. {row.evidence}" for row in own.itertuples())
        for claim, own in found.groupby("claim", sort=False)
    ]
    return {"verdicts": markdown(overview, words=5), "claims": "\n\n".join(paragraphs)}


def tables(studies: Mapping[str, Path]) -> dict[str, str]:
    accuracies, screening, grouping = published.ACCURACIES, published.SCREENING, published.GROUPING
    groups = {
        ("paper", str(seed)): (str(count), f"{index:.3f}", str(unassigned))
        for seed, (count, index, unassigned) in published.TABLE_A2.items()
    }
    paper = {
        "table-2a": theirs(published.TABLE_2A, accuracies),
        "table-2b": theirs(published.TABLE_2B, accuracies),
        "table-a1": theirs(published.TABLE_A1, screening),
        "table-a2": {"Paper": pd.DataFrame(list(groups.values()), pd.Index(groups), grouping)},
    }

    def read(table: str, keys: int = 1) -> Sources:
        return paper.get(table, {}) | ours(studies, table, keys)

    matched = "Seeds matched one to one"
    return {
        "table-2a": side_by_side(read("table-2a"), accuracies),
        "table-2b": side_by_side(read("table-2b"), (*accuracies, matched)),
        "table-a1": stacked(read("table-a1"), screening),
        "table-a2": side_by_side(read("table-a2", keys=2), grouping),
        "table-2b-pooled": side_by_side(read("table-2b-pooled"), (OLD, NEW, matched)),
        "scaling": stacked(read("scaling")),
        "stage-screening": side_by_side(read("stage-screening"), ("ROC-AUC",)),
        "stage-grouping": side_by_side(
            read("stage-grouping"), ("Records grouped rightly", "Groups")
        ),
        "stage-expansion": side_by_side(read("stage-expansion"), (OLD, NEW)),
        "stage-chains": stacked(read("stage-chains"), (OLD, "New, named one to one", matched)),
    }


def peaks(studies: Mapping[str, Path]) -> dict[str, str]:
    rows = []
    for name, folder in studies.items():
        for scaling, stem in zip(SCALINGS.values(), ("figure-a1", "figure-a1-pooled"), strict=True):
            points = pd.read_csv(folder / f"{stem}.csv").dropna(subset="weight")
            row = {"Data": f"{name}, {scaling}"}
            for method, sweep in points.groupby("configuration", sort=False):
                best, last = sweep.weight[sweep.balance.idxmax()], sweep.weight.max()
                row[f"Best `{method}-weight`"] = f"{best:.0e}" + ", the last tried" * int(
                    best == last
                )
            rows.append(row)
    return {"peaks": markdown(pd.DataFrame(rows))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, default=Path("build/reproduction"))
    parser.add_argument("--workers", type=int)
    asked = parser.parse_args()
    studies = {
        title: reproduce(name, asked.folder, asked.out, asked.workers)
        for title, name in STUDIED.items()
    }
    every = tables(studies) | peaks(studies)
    fill(DOCS / "reproduction.md", claims(studies) | {name: every[name] for name in IN_THE_MANUAL})
    page = "\n".join(f"## {name}\n\n{table}\n" for name, table in every.items())
    (asked.out / "tables.md").write_text(page, encoding="utf-8")
    (DOCS / "images").mkdir(exist_ok=True)
    for title, folder in studies.items():
        for figure in folder.glob("figure-*.svg"):
            shutil.copyfile(figure, DOCS / "images" / f"{title.lower()}-{figure.name}")


if __name__ == "__main__":
    main()
