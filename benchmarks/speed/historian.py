"""Reading and pivoting a historian's long export, beside pandas doing the same."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.speed.measuring import Cost, Row, python

ROWS = 10_000_000
TAGS = 20
TURNS = 3
# Each prints its processor time, imports aside, and the shape of its result.
_TIMED = """
import sys, time
{}
start = time.process_time()
shape = {}.shape
print(time.process_time() - start, *shape)
"""
OURS = _TIMED.format(
    "from latejoin_core.tables import read_table", "read_table(sys.argv[1]).values"
)
PANDAS = _TIMED.format(
    "import pandas as pd",
    "pd.read_csv(sys.argv[1]).pivot(index='time', columns='tag', values='value')",
)
# pandas needs to be told the clock, since a plain pivot would give a row for each stamp.
PANDAS_STAGGERED = _TIMED.format(
    "import pandas as pd",
    "pd.read_csv(sys.argv[1], parse_dates=['time'])"
    ".assign(time=lambda rows: rows.time.dt.floor('min'))"
    ".pivot(index='time', columns='tag', values='value')",
)


def _export(rows: int, delay: int = 0) -> pd.DataFrame:
    """Time after time. Each tag is stamped `delay` seconds after the one before."""
    minutes, tags = np.divmod(np.arange(rows), TAGS)
    return pd.DataFrame(
        {
            "time": np.datetime64("2025-01-01T00:00:00") + 60 * minutes + delay * tags,
            "tag": pd.Categorical.from_codes(tags, [f"sensor {at}" for at in range(TAGS)]),
            "value": np.random.default_rng(0).normal(50, 5, rows).round(4),
        }
    )


def _exports() -> Iterator[tuple[str, pd.DataFrame, str]]:
    yield "time after time", _export(ROWS // 10), PANDAS
    export = _export(ROWS)
    yield "time after time", export, PANDAS
    yield "tag after tag", export.sort_values("tag", kind="stable"), PANDAS
    yield "shuffled", export.sample(frac=1, random_state=0), PANDAS
    yield "staggered", _export(ROWS, delay=1), PANDAS_STAGGERED


def _processor_seconds(cost: Cost, rows: int) -> float:
    seconds, records, tags = cost.output.split()
    if (int(records), int(tags)) != (rows // TAGS, TAGS):
        raise SystemExit(f"{rows:,} rows gave {records} records of {tags} tags.")
    return float(seconds)


def long_export(folder: Path) -> Iterator[Row]:
    path = folder / "export.csv"
    plain = pyarrow.csv.WriteOptions(quoting_style="none")
    for order, export, baseline in _exports():
        pyarrow.csv.write_csv(pa.Table.from_pandas(export, preserve_index=False), path, plain)
        turns = [
            [python(folder, "-c", one, path) for one in (OURS, baseline)] for _ in range(TURNS)
        ]
        our_time, their_time = (
            median(_processor_seconds(cost, len(export)) for cost in costs)
            for costs in zip(*turns, strict=True)
        )
        ours, theirs = turns[0]
        yield Row(
            f"Pivoting {len(export):,} rows, {order} ({path.stat().st_size / 1e9:.2f} GB)",
            f"{our_time:.1f} s of processor time, {ours.gigabytes:.2f} GB",
            f"pandas, {their_time:.1f} s, {theirs.gigabytes:.2f} GB",
            f"{our_time / their_time:.2f} times",
        )
