"""What the terminal and the trend page both show."""

from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from latejoin._monitoring.monitoring import Monitoring
from latejoin._monitoring.states import UNFAMILIAR
from latejoin._reports.commands import first_sheet
from latejoin_core.names import command_line
from latejoin_core.parsing.times import when


def asking_about(bundle: Path, table: Path, options: tuple[str, ...] = ()) -> str:
    """The command that groups a table's unfamiliar records and asks about them."""
    outputs = ["--questions", first_sheet(table), "--out", f"{bundle.stem}-new.bundle"]
    return command_line(["latejoin", "onboard", bundle, table, *options, *outputs])


def machine_rows(result: Monitoring) -> tuple[list[str], list[tuple[object, ...]]]:
    header = ["Machine", "State now", "Since", "Last record", "Severity", "Records", "Alarms"]
    rows = [
        (
            one.machine,
            one.state,
            when(one.since),
            when(one.last),
            None if pd.isna(one.severity) else Decimal(f"{one.severity:.1f}"),
            one.records,
            one.alarms,
        )
        for one in result.machines.astype(object).itertuples()
    ]
    first = 0 if rows[0][0] else 1  # a lone machine has no name
    return header[first:], [row[first:] for row in rows]


def how_bad(alarm: Any) -> str:
    """Of a row of the alarms, to follow its other facts."""
    if pd.isna(alarm.severity):
        return ""
    return f", severity {alarm.severity:,.1f}" + (" and rising" if alarm.rising else "")


def unfamiliar_persists(result: Monitoring) -> bool:
    """The sparser such records are, the longer they must last."""
    unfamiliar = result.alarms[result.alarms.condition == UNFAMILIAR]
    return bool((unfamiliar.records * unfamiliar.share**2 >= result.basis.rule.memory).any())


def latest(result: Monitoring, most: int) -> pd.DataFrame:
    """The open alarms first."""
    return result.alarms[::-1].sort_values(["open", "end"], ascending=False).head(most)
