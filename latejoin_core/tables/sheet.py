"""What every source hands over: named columns, before any has been given a role."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.names import printable, quoted


@dataclass(frozen=True, eq=False)
class Sheet:
    """Columns are known by their position in `headers`.

    numbers: (records, len(numeric)) float64, the possible features that came as plain numbers.
    numeric: the position of each column of `numbers`.
    columns: every other column, as it came.
    decimal_marks: the marks that `numbers` was seen to be written with.
    usual_mark: the decimal mark that goes with the source's separator.
    """

    name: str
    headers: list[str]
    numbers: np.ndarray
    numeric: list[int]
    columns: dict[int, pd.Series]
    rows: np.ndarray
    index: pd.Index | None = None
    decimal_marks: frozenset[str] = frozenset()
    usual_mark: str = "."
    warnings: tuple[str, ...] = ()

    def keeping(self, mask: np.ndarray) -> Sheet:
        """The records where `mask` holds. Dropping only the last ones copies nothing."""
        if mask.all():
            return self
        count = int(mask.sum())
        kept = slice(count) if mask[:count].all() else mask
        return replace(
            self,
            numbers=self.numbers[kept],
            columns={at: column.iloc[kept] for at, column in self.columns.items()},
            rows=self.rows[kept],
            index=None if self.index is None else self.index[kept],
        )

    def warning(self, message: str) -> Sheet:
        return replace(self, warnings=(*self.warnings, f"{printable(self.name)}: {message}"))

    def error(self, record: int, column: int, problem: str) -> InputError:
        """An error that names the file, the row and the column."""
        header = quoted(self.headers[column]) if self.headers[column] else column + 1
        place = f"{printable(self.name)}, row {self.rows[record]}, column {header}"
        return InputError(f"{place}: {problem}")
