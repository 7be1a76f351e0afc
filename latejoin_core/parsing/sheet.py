"""What every source hands over: named columns, before any has been given a role."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.names import printable, quoted
from latejoin_core.parsing.cells import cell_text


@dataclass(eq=False)
class Sheet:
    """Columns are known by their position in `headers`.

    numbers: (records, len(numeric)) float64, the possible features that came as plain numbers.
    numeric: the position of each column of `numbers`.
    columns: every other column, as it came.
    marks: the decimal marks that the numbers were seen to be written with.
    usual_mark: the decimal mark that goes with the source's separator.
    """

    name: str
    headers: list[str]
    rows: np.ndarray
    numbers: np.ndarray
    numeric: list[int]
    columns: dict[int, pd.Series]
    warnings: list[str] = field(default_factory=list)
    index: pd.Index | None = None
    marks: frozenset[str] = frozenset()
    usual_mark: str = "."

    def column(self, at: int) -> pd.Series:
        """Any column, under its name."""
        if at in self.columns:
            return self.columns[at].rename(self.headers[at])
        return pd.Series(self.numbers[:, self.numeric.index(at)], name=self.headers[at], copy=False)

    def keep(self, records: np.ndarray | slice) -> None:
        self.rows, self.numbers = self.rows[records], self.numbers[records]
        self.columns = {at: column.iloc[records] for at, column in self.columns.items()}
        self.index = None if self.index is None else self.index[records]

    def error(self, record: int, at: int, problem: str) -> InputError:
        """An error that names the file, the row and the column. `{}` stands for the cell."""
        if at in self.columns:
            problem = problem.replace("{}", quoted(cell_text(self.columns[at].iloc[record])))
        place = f"row {self.rows[record]}, column {quoted(self.headers[at])}"
        return InputError(f"{printable(self.name)}, {place}: {problem}")
