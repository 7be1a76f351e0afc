"""Which site a node is: its operator's own, or one of a simulation's."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from logging import WARNING
from pathlib import Path

from flwr.app import Context
from flwr.clientapp.typing import Mod
from flwr.common import log

from client.mods import CarriedMods
from client.site import EstablishedSite, Policy
from client.vault import Vault
from latejoin_core.errors import InputError
from latejoin_core.evaluation.datasets import (
    BUILT_IN,
    deal,
    open_dataset,
    roomy_shares,
    whole_dataset,
)
from latejoin_core.evaluation.partitions import partition, repartitioned
from latejoin_core.limits import MAX_SITES
from latejoin_core.session.federation import name_sites
from latejoin_core.session.run_config import Run, read_run_config
from latejoin_core.session.schedule import outages
from latejoin_core.session.site_table import mended, relabelled, rules_by_site
from latejoin_core.session.terms import Terms, check_terms, simulated_terms
from latejoin_core.settings import Settings, Words
from latejoin_core.tables import Table, read_table, table_options, table_stem
from latejoin_core.tables.choices import CHOICES
from strategies.handover import taken_over


class NodeConfig(Terms):
    """What a deployed site's operator decides. The run config has no say in any of it."""

    data: str
    name: str = ""  # unset: the file's stem
    label: str = "label"
    ignore: Words = ()
    encoding: str = ""
    sheet: str = ""
    window: str = ""  # this and the next seven say how to read recordings
    rate: str = ""
    resample: str = ""
    speed: str = ""
    lines: str = ""
    label_from: str = ""
    channels: str = ""
    time: str = ""
    dates: str = ""
    every: str = ""
    use: str = ""
    relabel: Words = ()  # OLD=NEW
    ledger: str = ""
    closed: str = ""
    mods_file: str = ""  # where an engine has left the user's mods
    secrets: str = ""  # the two files of its vault; unset: in the user's cache folder
    sums: str = ""


def is_deployed(context: Context) -> bool:
    return "data" in context.node_config


def open_site(context: Context) -> EstablishedSite:
    if is_deployed(context):
        site = deployed_site(NodeConfig.parse(context.node_config))
    elif "num-partitions" in context.node_config:
        place, count = (int(context.node_config[key]) for key in ("partition-id", "num-partitions"))
        site = _partition(*read_run_config(context.run_config), place, count, context.run_id)
    else:
        raise InputError("This node has no table. Set `data` in its node config.")
    _log_once(site.table.warnings)
    return site


@lru_cache(maxsize=MAX_SITES)
def _log_once(warnings: tuple[str, ...]) -> None:
    """They may quote a cell, so they go to the site's own log and into no reply."""
    for warning in warnings:
        log(WARNING, "%s", warning)


def simulated_site(
    name: str, table: Table, settings: Settings, ledgers: Path | None
) -> EstablishedSite:
    """Of a mended table."""
    policy = Policy.of(simulated_terms(settings, name))
    ledger = ledgers / f"{name}.ledger.jsonl" if ledgers else None
    return EstablishedSite(name, table, policy, ledger)


def simulated_sites(
    tables: dict[str, Table], settings: Settings, ledgers: Path | None, mods: Sequence[Mod] = ()
) -> list[EstablishedSite]:
    sites = (simulated_site(name, own, settings, ledgers) for name, own in tables.items())
    return [replace(site, mods=mods) for site in sites]


def deployed_site(node: NodeConfig) -> EstablishedSite:
    try:
        file = Path(node.data).stat()
    except OSError as error:
        raise InputError(f"Cannot read {node.data}: {error.strerror}.") from None
    return _read_site(node, (file.st_mtime_ns, file.st_size))


@lru_cache(maxsize=1)  # a site's worker outlives a message; `version` notices a changed file
def _read_site(node: NodeConfig, version: tuple[int, int]) -> EstablishedSite:
    with table_options(**{name: getattr(node, name) or None for name in CHOICES}):
        table = read_table(node.data, label=node.label, ignore=node.ignore)
    return EstablishedSite(
        node.name or table_stem(node.data),
        mended(relabelled(table, node.relabel), node.min_class_records),
        Policy.of(node),
        ledger=Path(node.ledger) if node.ledger else None,
        closed=Path(node.closed) if node.closed else None,
        vault=_vault(f"{node.name} {node.data}", node.secrets, node.sums),
        mods=[CarriedMods(taken_over(Path(node.mods_file)))] if node.mods_file else (),
        attended=True,
    )


@lru_cache(maxsize=MAX_SITES)  # Ray's workers outlive a message; `run_id` keeps runs apart
def _partition(
    run: Run, settings: Settings, place: int, count: int, run_id: int
) -> EstablishedSite:
    if len(run.data) == 1 and run.data[0] in BUILT_IN:
        data = open_dataset(run.data[0])
        dealt = deal(data, roomy_shares(data, count), settings.seed, count)
        sources = repartitioned(dealt, data.label, run.by, settings.seed, count).sites
    elif len(run.data) == 1 and run.by:
        whole = whole_dataset(run.data[0], run.label, run.ignore).table
        sources = partition(whole, run.label, run.by, count, settings.seed)
    elif run.by:
        raise InputError(f"`by` shares one table, but `data` names {len(run.data)}.")
    elif len(run.data) == count:
        sources = name_sites(run.data)
    else:
        raise InputError(
            f"`data` names {len(run.data)} files for {count} nodes. "
            f"Add --federation-config 'num-supernodes={len(run.data)}', or share one with `by`."
        )
    name = list(sources)[place]
    table = read_table(sources[name], label=run.label, ignore=run.ignore)
    table = relabelled(table, rules_by_site(run.relabel, sources)[name])
    check_terms(settings, sources)
    outages(settings, sources)
    table = mended(table, simulated_terms(settings, name).min_class_records)
    site = simulated_site(name, table, settings, Path(run.ledgers) if run.ledgers else None)
    return replace(site, vault=_vault(f"{run_id} {place}"))  # any of Ray's workers may be next


def _vault(owner: str, secrets: str = "", sums: str = "") -> Vault:
    name = hashlib.sha256(owner.encode()).hexdigest()[:16]
    stem = os.path.expanduser(f"~/.cache/latejoin/{name}")  # noqa: PTH111 (it needs no home to exist)
    return Vault(Path(secrets or f"{stem}.secrets"), Path(sums or f"{stem}.sums"))
