"""What the terminal and the trend page both show."""

from pathlib import Path

import pandas as pd

from latejoin._monitoring.monitoring import Monitoring
from latejoin._reports.commands import first_sheet
from latejoin_core.names import command_line
from latejoin_core.parsing.times import when


def asking_about(bundle: Path, table: Path, options: tuple[str, ...] = ()) -> str:
    """The command that groups a table's unfamiliar records and asks about them."""
    outputs = ["--questions", first_sheet(table), "--out", f"{bundle.stem}-new.bundle"]
    return command_line(["latejoin", "onboard", bundle, table, *options, *outputs])


def machine_rows(result: Monitoring) -> tuple[list[str], list[tuple[object, ...]]]:
    header = ["Machine", "State now", "Since", "Last record", "Records", "Alarms"]
    shown = result.machines.astype(object)
    shown = shown.assign(since=shown.since.map(when), last=shown["last"].map(when))
    first = 0 if shown.machine.iloc[0] else 1  # a lone machine has no name
    return header[first:], [row[first:] for row in shown.itertuples(index=False)]


def latest(result: Monitoring, most: int) -> pd.DataFrame:
    """The open alarms first."""
    return result.alarms[::-1].sort_values(["open", "end"], ascending=False).head(most)
