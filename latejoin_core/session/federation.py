"""A federation whose tables all come from one user: what each engine is asked to run."""

import copy
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.evaluation.datasets import site_names
from latejoin_core.limits import check_sites
from latejoin_core.names import feature_key, listing, quoted
from latejoin_core.recordings.mismatch import mismatch
from latejoin_core.recordings.recipe import with_common_spectra
from latejoin_core.session.attendance import check_quorum, slow_sites
from latejoin_core.session.progress import Listener, ignore
from latejoin_core.session.schedule import outages
from latejoin_core.session.site_table import Relabelling, mended, relabelled, rules_by_site
from latejoin_core.session.terms import check_terms, simulated_terms
from latejoin_core.settings import Settings
from latejoin_core.tables import Table, TableSource, read_table, table_stem
from latejoin_core.tables.convertible import Convertible
from latejoin_core.tables.table import with_agreed_sensors

Sites = Sequence[TableSource] | Mapping[str, TableSource]
SITE_NAME = r"\w[\w .-]{0,99}"


@dataclass(frozen=True)
class Federation:
    tables: dict[str, Table]  # by site name
    settings: Settings
    checkpoint: Path | None = None
    resume: bool = False
    ledgers: Path | None = None  # a folder, with one ledger for each site
    listener: Listener = ignore
    strategy: Any = None  # the user's own Flower Strategy
    mods: Sequence[Any] = ()  # Flower's client mods, for every site

    def check(self) -> None:
        """Refuse before any engine starts what would only fail later."""
        check_sites(len(self.tables), self.settings.secure)
        _check_same_features(list(self.tables.values()))
        outages(self.settings, self.tables)
        slow_sites(self.settings, self.tables)
        check_terms(self.settings, self.tables)
        if self.settings.secure and len(self.tables) < self.settings.min_sites:
            raise InputError(
                f"A secure sum takes {self.settings.min_sites} sites, as min-sites asks, and there "
                f"are {len(self.tables)}. In a sum of two, each can work out the other's part."
            )
        if self.settings.min_class_sites > 1 and not self.settings.secure:
            raise InputError("min-class-sites holds classes back from secure sums. Add --secure.")
        check_quorum(self.settings, len(self.tables))

    @cached_property
    def mended_tables(self) -> dict[str, Table]:
        """Each table as its site will use it."""
        return {
            name: mended(table, simulated_terms(self.settings, name).min_class_records)
            for name, table in self.tables.items()
        }

    @property
    def warnings(self) -> list[str]:
        """What each site will find in its table. The one user who supplies them all is told."""
        return [warning for table in self.mended_tables.values() for warning in table.warnings]

    def changed(self, **fields: object) -> "Federation":
        """With the same tables and terms. `replace` would have the tables mended again."""
        twin = copy.copy(self)
        vars(twin).update(fields)
        return twin

    def write_tables(self, folder: Path) -> tuple[dict[str, Path], str]:
        """Each site's features and labels as a file, and the name of the label column."""
        taken = {feature_key(name) for table in self.tables.values() for name in table.features}
        label = "label"
        while label in taken:
            label += "_"
        folder.mkdir(mode=0o700, exist_ok=True)
        paths = {name: folder / f"{name}.parquet" for name in self.tables}
        for name, table in self.tables.items():
            frame = pd.DataFrame(table.values, columns=table.features, copy=False)
            labels = pd.Series(table.labels, name=label)
            # The other identifiers stay behind. This one says which windows share a recording.
            files = table.identifiers.filter(["file"]).astype(str).reset_index(drop=True)
            files = "recording " + files
            pd.concat([files, frame, labels], axis=1).to_parquet(paths[name], index=False)
        return paths, label


def name_sites(sources: Sites) -> dict[str, TableSource]:
    """Unless a mapping names them, a file's site is named by its stem, and another by its place."""
    if isinstance(sources, str | os.PathLike | pd.DataFrame | Convertible):
        raise InputError("`sites` is a list of tables, one for each site, but a single table came.")
    if isinstance(sources, Mapping):
        names = [_checked_name(str(name)) for name in sources]
        tables = list(sources.values())
    else:
        tables = list(sources)
        names = [
            table_stem(table).strip() if isinstance(table, str | os.PathLike) else by_place
            for table, by_place in zip(tables, site_names(len(tables)), strict=True)
        ]
    check_sites(len(tables))
    taken = Counter(name.casefold() for name in names)
    if twice := [name for name in names if taken[name.casefold()] > 1]:
        source = "" if isinstance(sources, Mapping) else ", after their files"
        raise InputError(f"Two sites would be named {twice[-1]!r}{source}. Rename one of them.")
    return dict(zip(names, tables, strict=True))


def _checked_name(name: str) -> str:
    """It will be part of a file's name, and of flags such as SITE:PHASE:ROUND."""
    if not re.fullmatch(SITE_NAME, name) or name != name.strip():
        raise InputError(
            f"{quoted(name)} cannot name a site. Use letters, digits, dots and dashes."
        )
    return name


def read_sites(
    sources: Sites,
    label: str,
    ignored: Sequence[str] = (),
    relabel: Relabelling = (),
) -> dict[str, Table]:
    named, tables = name_sites(sources), {}
    for name, rules in rules_by_site(relabel, named).items():
        shown = None if isinstance(named[name], str | os.PathLike) else name
        table = read_table(named[name], label=label, ignore=ignored, name=shown)
        tables[name] = relabelled(table, rules)
    return dict(zip(tables, with_agreed_sensors(list(tables.values())), strict=True))


def _check_same_features(tables: Sequence[Table]) -> None:
    offers = [*zip(tables, with_common_spectra([one.features for one in tables]), strict=True)]
    everywhere = {feature_key(name): (name, table) for table, offer in offers for name in offer}
    for table, offer in offers:
        own = set(map(feature_key, offer))
        if missing := [found for key, found in everywhere.items() if key not in own]:
            other = missing[0][1]
            if cause := mismatch(offer, dict(offers)[other], other.name, file=table.name):
                raise InputError(f"{table.name} {cause}")
            raise InputError(
                f"{table.name} has no numeric column {listing(name for name, _ in missing)}, "
                f"which {other.name} has. Add it, or leave it out with --ignore."
            )
