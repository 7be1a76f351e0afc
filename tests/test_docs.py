"""The manual's Python examples run as written, and its links lead somewhere."""

import re
from pathlib import Path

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
