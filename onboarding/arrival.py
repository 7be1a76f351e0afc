"""Reading a late site's tables, and fitting the bundle to the sensors that they have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.names import (
    command_line,
    counted,
    feature_key,
    healthy_class,
    listing,
    printable,
    quoted,
)
from latejoin_core.storage.bundle import Bundle
from latejoin_core.tables import MissingColumns, Table, TableSource
from latejoin_core.tables.cleaning import cleaned
from latejoin_core.tables.machines import is_running, read_series
from onboarding.joining import onboard_table
from onboarding.result import Onboarding
from onboarding.review.answers import Answers, vetted, vetted_labels
from onboarding.review.questions import read_answers
from onboarding.review.sheet import own_columns
from onboarding.sensors import without_sensors


@dataclass(frozen=True)
class Arrival:
    base: Bundle  # without the sensors that the site lacks
    pool: Table  # with the answers among its labels, and those that were insisted on in `insisted`
    reference: Table | None
    as_read: Table  # the pool, as question sheets refer to it
    answers: Answers

    def onboard(self, settings: Mapping[str, object]) -> Onboarding:
        if (named := settings.get("healthy")) not in (None, ""):
            brought = [] if self.pool.labels is None else filter(None, self.pool.labels)
            healthy = healthy_class(str(named), [*brought, *self.base.classes])
            settings = {**settings, "healthy": healthy}
        return onboard_table(self.base, self.pool, self.reference, settings, self.answers.guesses)


def read_site(
    base: Bundle,
    pool: TableSource,
    label: str | None = None,
    reference: TableSource | None = None,
    without: Sequence[str] = (),
    sheets: Sequence[Path] = (),
    by: str | None = None,
    running: str | None = None,
) -> Arrival:
    """If there are reference records, either they or the pool must have the column `label`."""
    base = without_sensors(base, without)
    preparation = base.model.preparation.running_when(running)
    read = partial(read_series, features=base.features, preparation=preparation)
    try:
        as_read = read(
            pool, by, label=label, blank_labels=True, optional_label=reference is not None
        )
    except MissingColumns as error:
        raise _with_offer(error, base) from None
    typed, guesses, warnings = read_answers(as_read, sheets)
    table, known = cleaned(_while_running(as_read), base.model), None
    table = vetted_labels(base.model, table)
    answers = vetted(base.model, table, typed, guesses)
    table = answers.given_to(table)
    if reference is not None:
        name = "the reference" if isinstance(reference, pd.DataFrame) else None
        optional = as_read.labels is not None
        known = read(reference, None, name=name, label=label or "label", optional_label=optional)
        known = cleaned(
            read(reference, None, name=name, label="label") if known.labels is None else known,
            base.model,
        )
    warnings += answers.warnings + _unused_warning(base, table)
    if blank := np.array(table.features)[np.isnan(table.values).all(axis=0)].tolist():
        flags = command_line(word for name in blank[:8] for word in ("--without", name))
        warnings.append(
            f"{printable(table.name)} has no readings under {listing(blank)}, so its records were "
            f"judged by their other cells. If this site has no such sensor, add {printable(flags)}"
        )
    table = replace(table, warnings=(*table.warnings, *warnings))
    return Arrival(base, table, known, as_read, answers)


def _while_running(pool: Table) -> Table:
    """The other records are emptied, so that they keep their rows and nothing learns from them."""
    if (runs := is_running(pool)).all():
        return pool
    rule = quoted(str(pool.preparation.running))
    if not runs.any():
        raise InputError(f"No record of {printable(pool.name)} has {rule}. Check --running.")
    stopped = counted(int(np.sum(~runs)), "record")
    note = f"{printable(pool.name)}: set aside {stopped} of a stopped machine, for lack of {rule}."
    values = np.where(runs[:, None], pool.values, np.nan)
    return replace(pool, values=values, warnings=(*pool.warnings, note))


def _with_offer(error: MissingColumns, base: Bundle) -> InputError:
    if len(error.missing) >= len(base.features):
        return error
    shown = command_line(word for name in error.missing[:8] for word in ("--without", name))
    more = " …" * (len(error.missing) > 8)
    return InputError(f"{error} If this site has no such sensor, add {printable(shown)}{more}")


def _unused_warning(base: Bundle, pool: Table) -> list[str]:
    naming = pool.naming_column()
    expected = [
        *base.history.without,
        *own_columns(pool),
        *pool.series.columns,
        *filter(None, [pool.preparation.by, pool.preparation.running_column]),
        "" if naming is None else str(naming.name),
    ]
    keys = set(map(feature_key, expected))
    if not (unused := [name for name in pool.unused if feature_key(name) not in keys]):
        return []
    return [
        f"{printable(pool.name)} has numbers under {listing(unused)}, which the bundle does not "
        "use. A condition that shows only there will not be found."
    ]
