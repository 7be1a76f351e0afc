"""The one reader and writer of tables: a source gives a `Sheet`, whose columns then get roles."""

from latejoin_core.tables.choices import table_options
from latejoin_core.tables.headers import MissingColumns
from latejoin_core.tables.reading import TableSource, read_table, table_stem
from latejoin_core.tables.table import Table
from latejoin_core.tables.timeline import Timeline
from latejoin_core.tables.writing import write_csv

__all__ = [
    "MissingColumns",
    "Table",
    "TableSource",
    "Timeline",
    "read_table",
    "table_options",
    "table_stem",
    "write_csv",
]
