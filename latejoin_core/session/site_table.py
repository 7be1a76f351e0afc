"""A site's table as a session uses it: in the federation's words, and without its bad cells."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.models.disclosure import has_distinct
from latejoin_core.names import healthy_class, label_key, listing, printable, quoted, tidy_label
from latejoin_core.settings import Settings
from latejoin_core.tables import Table
from latejoin_core.tables.cleaning import class_numbers, cleaned

Relabelling = Sequence[str] | Mapping[str, Mapping[str, str]]


def rules_by_site(rules: Relabelling, sites: Collection[str]) -> dict[str, list[str]]:
    """Each site's OLD=NEW rules, from SITE:OLD=NEW or from a mapping of mappings."""
    if isinstance(rules, Mapping):
        if not all(isinstance(own, Mapping) for own in rules.values()):
            raise InputError('`relabel` maps each site to its own map, as {"b": {"OK": "good"}}.')
        rules = [f"{site}:{old}={new}" for site, own in rules.items() for old, new in own.items()]
    found: dict[str, list[str]] = {site: [] for site in sites}
    for rule in [rules] if isinstance(rules, str) else rules:
        site, _, rest = rule.partition(":")
        if site not in found:
            raise InputError(
                f"Cannot relabel {quoted(rule)}: write SITE:OLD=NEW, where the sites are "
                f"{listing(sites)}."
            )
        found[site].append(rest)
    return found


def relabelled(table: Table, rules: Sequence[str]) -> Table:
    """The OLD=NEW rules apply all at once, so two of them can exchange two labels."""
    if not rules or table.labels is None:
        return table
    codes, names = pd.factorize(table.labels)
    held = {label_key(name): name for name in names}
    renamed: dict[str, str] = {}
    for rule in rules:
        # A label may itself hold "=", as "load=2" does.
        cuts = [(rule[:at], rule[at + 1 :]) for at, sign in enumerate(rule) if sign == "="]
        known = [(label_key(old), tidy_label(new)) for old, new in cuts if label_key(old) in held]
        if not known or not known[-1][1]:
            raise InputError(
                f"Cannot relabel {quoted(rule)} in {printable(table.name)}: write OLD=NEW, where "
                f"OLD is one of {listing(sorted(names), most=20)}."
            )
        old, new = known[-1]
        if renamed.setdefault(old, new) != new:
            raise InputError(f"Cannot relabel {quoted(held[old])} twice.")
    spellings: dict[str, str] = {}
    wanted = (renamed.get(key, name) for key, name in held.items())
    labels = [spellings.setdefault(label_key(name), name) for name in wanted]
    return replace(table, labels=np.array(labels, dtype=object)[codes])


def with_healthy_relabelled(
    settings: Settings, rules: Relabelling, tables: Mapping[str, Table]
) -> Settings:
    """The healthy class may be named by a word that the rules have since replaced everywhere."""
    if settings.healthy is None:
        return settings
    held = [name for table in tables.values() for name in pd.Series(table.labels).unique()]
    cuts = (rule.rpartition("=") for own in rules_by_site(rules, tables).values() for rule in own)
    now = {label_key(old): new for old, _, new in cuts} | {label_key(name): name for name in held}
    name = now.get(label_key(settings.healthy), settings.healthy)
    return settings.updated({"healthy": healthy_class(name, filter(None, held))})


@dataclass(frozen=True, eq=False)
class MendedTable(Table):
    """Each bad cell holds its class's mean. That enters the table's hash, but no sum."""

    bad_cells: np.ndarray = field(kw_only=True)  # (records, features) True at each


def mended(table: Table, min_class_records: int) -> Table:
    """Scarce classes are not looked at, since nothing that leaves a site may depend on them."""
    classes, judged = class_numbers(table), table.usable
    for rows in (np.flatnonzero(judged & (classes == each)) for each in np.unique(classes)):
        judged[rows] = has_distinct(table.values, rows, min_class_records)
    before = table.take(judged)
    if (after := cleaned(before)) is before:
        return table
    holes = np.isnan(after.values) & ~np.isnan(before.values) & after.usable[:, None]
    columns = np.flatnonzero(holes.any(axis=0))
    means = pd.DataFrame(after.values[:, columns]).groupby(classes[judged]).transform("mean")
    after.values[:, columns] = np.where(holes[:, columns], means, after.values[:, columns])
    values = table.values.copy()
    values[judged] = after.values
    bad_cells = np.zeros(values.shape, dtype=bool)
    bad_cells[judged] = holes
    filled = replace(table, values=values, warnings=after.warnings)
    return MendedTable(**vars(filled), bad_cells=bad_cells)
