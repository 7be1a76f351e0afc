"""The manual's examples run as written, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latejoin

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.slow
def test_the_python_examples_run_and_agree(cli, split):
    known = split.pool[~split.pool.label.str.startswith("damaged")]
    tables = dict(zip("abc", split.sites.values(), strict=True))
    for name, table in (
        tables | {"pool": split.pool, "known": known, "records": split.test}
    ).items():
        table.to_csv(f"{name}.csv", index=False)
    names = {"table": split.test}
    for page in ("api.md", "export.md"):
        for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S):
            exec(example, names)
            names["site"].save("site.bundle")
    assert "cracked" in set(names["prediction"])
    assert names["prediction"].tolist() == names["predictions"].prediction.tolist()


def readings(seed, offset=0.0, **counts):
    """Synthetic, from a site whose sensors read `offset` too high."""
    labels = np.repeat(list(counts), list(counts.values()))
    values = np.random.default_rng(seed).normal(offset, size=(len(labels), 5))
    values += 12 * (labels[:, None] == np.array(["good", "worn", "crack", "leak", "rub"]))
    times = pd.date_range("2025-03-01", periods=len(labels), freq="h")
    table = pd.DataFrame(values.round(3), columns=[*"abcd", "flow"])
    return table.assign(time=times, pump="P1", condition=labels)


def answer(path, truth):
    """Five questions, or all of them if the records are known to be healthy."""
    sheet = pd.read_excel(path, dtype=str, engine="openpyxl")
    rows = sheet.index[: 5 if truth.nunique() > 1 else None]
    sheet.loc[rows, "answer"] = truth[sheet.row[rows].astype(int) - 2].to_numpy()
    sheet.to_excel(path, index=False)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["review", "merging", "personalization"])
def test_a_late_sites_commands_run_as_written(cli, page):
    sites = [readings(seed, good=30, worn=30) for seed in range(3)]
    base = latejoin.federate(sites, "condition", engine="inprocess", statistics_only=True)
    base.save("base.bundle")
    theirs = latejoin.onboard(base, readings(3, good=30, rub=12), "condition").shared
    for name in ("theirs", "fleet"):
        theirs.save(f"{name}.bundle")
    unlabelled = {
        "start.csv": readings(4, 2, good=40),
        "recent.csv": readings(5, 2, good=30, worn=6),
        "march.csv": readings(6, 2, good=60, worn=4, crack=8),
        "alarm.csv": readings(7, 2, good=20, leak=6),
        "pool.csv": readings(8, good=60, worn=4, crack=10),
    }
    for name, table in unlabelled.items():
        table.drop(columns="condition").to_csv(name, index=False)
    for seed, name in enumerate(("known.csv", "test.csv"), 9):
        readings(seed, good=12, worn=12).to_csv(name, index=False)

    commands = re.findall(r"(?m)^latejoin (.*)", (ROOT / "docs" / f"{page}.md").read_text("utf-8"))
    assert commands
    for words in (shlex.split(command, comments=True) for command in commands):
        if "--answers" in words:
            answer(words[words.index("--answers") + 1], unlabelled[words[2]].condition)
        done = cli(*words)
        assert done.status == (words[0] == "monitor"), (words, done.err)


def test_every_public_name_is_documented():
    page = (ROOT / "docs" / "api.md").read_text()
    assert [
        name for name in latejoin.__all__ if not re.search(rf"(latejoin\.|`){name}\b", page)
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
