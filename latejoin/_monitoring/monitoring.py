"""`latejoin.monitor`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from latejoin._monitoring.alarms import Raised, alarms_in, as_table, silences
from latejoin._monitoring.episodes import Rule
from latejoin._monitoring.judging import Judged, judged
from latejoin._monitoring.overview import cautions, dead_sensors, finding, machine_table
from latejoin._monitoring.states import Criteria
from latejoin_core.files import PathLike
from latejoin_core.storage.bundle import Bundle, as_bundle
from latejoin_core.tables import TableSource
from latejoin_core.tables.choices import choosing
from latejoin_core.tables.machines import machine_timeline, read_series


@dataclass(frozen=True, eq=False)
class Basis:
    """What a result rests on, for its page."""

    criteria: Criteria
    rule: Rule
    judged: Judged
    alarms: list[Raised]


@dataclass(frozen=True, eq=False)
class Monitoring:
    """What `monitor` found. docs/monitoring.md describes the columns."""

    alarms: pd.DataFrame = field(repr=False)
    machines: pd.DataFrame = field(repr=False)
    verdicts: pd.DataFrame = field(repr=False)
    finding: str
    warnings: list[str]
    basis: Basis = field(repr=False)


def monitor(
    bundle: Bundle | PathLike,
    table: TableSource,
    time: str | None = None,
    by: str | None = None,
    alarm: tuple[int, int] | str = (3, 5),
    *,
    healthy: str | Sequence[str] | None = None,
    dates: str | None = None,
    quantile: float | None = None,
    running: str | None = None,
) -> Monitoring:
    """Follow machines over time, and raise an alarm when one leaves its healthy state.

    Args:
        bundle: A bundle or its path.
        table: Records, or a folder of recordings, of which each gets one verdict.
        time: The column of times. By default it is found by its content. `row` means none.
            For recordings: `file` if their names hold the time, or their own column of times.
        by: The column that names each record's machine. By default, one that plainly does.
        alarm: (k, n): an alarm is raised when k of the last n records are not healthy.
        healthy: The class or classes that raise no alarm. By default the bundle's.
        dates: `dmy`, `mdy` or `ymd`, for dates such as 01/03/25.
        quantile: The share of familiar records meant to pass the screen.
        running: When a machine runs, such as "speed > 100". Its other records are not judged.
            By default, what the bundle was onboarded with.
    """
    rule, opened = Rule.of(alarm), as_bundle(bundle)
    criteria = Criteria.of(opened.model.with_settings(quantile=quantile), healthy)
    model = criteria.model
    preparation = model.preparation.running_when(running)
    given = {"time": time, "dates": dates}
    with choosing(**{option: choice for option, choice in given.items() if choice}):
        records = read_series(table, by, features=model.features, preparation=preparation)

    found = judged(criteria, records, machine_timeline(records, model.classes)[0])
    line = found.line
    raised = alarms_in(
        criteria, found.verdicts, line.machines, line.names, found.values.__getitem__, rule
    )
    raised += silences(line)
    alarms = as_table(raised, line)
    machines = machine_table(found, alarms, rule)
    dead = list(dead_sensors(found, model.features, rule))
    warnings = [*opened.doubts, *records.warnings, *criteria.notes]
    warnings += [*cautions(criteria, alarms, machines, dead, rule), *line.warnings]
    return Monitoring(
        alarms,
        machines,
        _verdict_table(criteria, found),
        finding(alarms, machines, line.times, dead),
        warnings,
        Basis(criteria, rule, found, raised),
    )


def _verdict_table(criteria: Criteria, found: Judged) -> pd.DataFrame:
    line, verdicts = found.line, found.verdicts
    return pd.DataFrame(
        {
            "machine": pd.Categorical.from_codes(line.machines, line.names),
            "time": line.times,
            "condition": criteria.words(verdicts.state.to_numpy(), verdicts.condition.to_numpy()),
            "confirmed": verdicts.confirmed,
            "novelty": verdicts.novelty,
            "severity": verdicts.severity,
        }
    )
