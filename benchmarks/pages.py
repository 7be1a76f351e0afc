"""Writing measured tables into the docs, between `<!-- NAME -->` and `<!-- /NAME -->`."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from latejoin_core.files import replacing

DOCS = Path(__file__).parents[1] / "docs"


def markdown(cells: pd.DataFrame, words: int = 1) -> str:
    """The first `words` columns stand to the left, and the figures after them to the right."""
    rules = ["---" if place < words else "--:" for place in range(cells.shape[1])]
    rows = [cells.columns, rules, *cells.to_numpy()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def fill(page: Path, regions: Mapping[str, str]) -> None:
    text = page.read_text(encoding="utf-8")
    for name, content in regions.items():
        before, opening, rest = text.partition(f"<!-- {name} -->")
        _, closing, after = rest.partition(f"<!-- /{name} -->")
        if not closing:
            raise SystemExit(f"{page} has no region named {name}.")
        text = f"{before}{opening}\n{content}\n{closing}{after}"
    with replacing(page) as draft:
        draft.write_text(text, encoding="utf-8")
