"""The one reader and writer of tables, for every command.

A source (`delimited`, `workbook`, `frames`) turns its input into a `Sheet` of named columns.
`reading` then picks the features, the label and the identifiers, and checks them.
"""

from latejoin_core.tables.reading import TableSource, read_table, table_stem
from latejoin_core.tables.table import Table
from latejoin_core.tables.writing import write_csv

__all__ = ["Table", "TableSource", "read_table", "table_stem", "write_csv"]
