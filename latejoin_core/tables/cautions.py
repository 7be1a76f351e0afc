"""Warnings about a table that can be used, but may not mean what its owner thinks."""

from collections.abc import Iterator

import numpy as np

from latejoin_core.names import counted, listing, row_listing
from latejoin_core.tables.table import Table


def gap_warnings(table: Table) -> Iterator[str]:
    """Empty cells, mostly empty records, and blank rows."""
    empty = np.isnan(table.values)
    if empty.any():
        usable = table.usable
        empty[~usable] = False
        counts, rows = empty.sum(axis=0), table.rows[~usable]
        worst = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        if len(worst):
            yield (
                f"{counted(int(counts.sum()), 'empty cell')} will be filled with an estimate, "
                f"in {listing(table.features[at] for at in worst)} "
                f"({row_listing(table.rows[empty.any(axis=1)])}). "
                "A dead sensor can then look familiar."
            )
        if len(rows):
            yield f"set aside {counted(len(rows), 'mostly empty record')} ({row_listing(rows)})."
    # With nothing to name them by, results are matched to records by position alone.
    skipped = table.rows[:-1][np.diff(table.rows) > 1] + 1
    if (
        len(skipped)
        and table.labels is None
        and table.identifiers.columns.empty
        and not table.series.time
    ):
        yield (
            f"blank rows are skipped, from row {skipped[0]} on, so results do not line up with "
            "the file row by row."
        )
