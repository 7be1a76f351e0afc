"""The trend page: each machine's state now, and its alarms, severity and sensors along time."""

from functools import partial

from latejoin._monitoring.monitoring import Monitoring
from latejoin._monitoring.overview import NO_ALARM, moment
from latejoin._reports.page import write_page
from latejoin._reports.trend_figures import machine_pictures
from latejoin._reports.trend_tables import how_bad, latest, machine_rows, unfamiliar_persists
from latejoin_core.files import PathLike

MACHINES_DRAWN, ALARMS_LISTED = 12, 40


def write_trend(result: Monitoring, path: PathLike, command: str) -> None:
    criteria, machines = result.basis.criteria, result.machines
    drawn = machines.head(MACHINES_DRAWN)
    pictures = machine_pictures(result, drawn.machine.tolist())
    write_page(
        path,
        "trend.html",
        result=result,
        rule=result.basis.rule,
        healthy=[criteria.model.classes[place] for place in criteria.healthy],
        has_history=bool(criteria.machines),
        warnings=result.warnings,
        machines=machine_rows(result),
        unjudged=int((machines.since.isna() & (machines.state != NO_ALARM)).sum()),
        alarms=list(latest(result, ALARMS_LISTED).itertuples()),
        when=partial(moment, times=result.verdicts.time),
        how_bad=how_bad,
        pictures=list(zip(drawn.itertuples(), pictures, strict=True)),
        command=command if unfamiliar_persists(result) else "",
    )
