"""`latejoin.federate`."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from latejoin._shadowing import OURS, refuse_shadows
from latejoin_core.activity import doing
from latejoin_core.errors import InputError, warn
from latejoin_core.files import PathLike, check_outputs
from latejoin_core.limits import MAX_PROCESS_SITES
from latejoin_core.packages import require
from latejoin_core.session.abridging import abridged
from latejoin_core.session.federation import Federation, Sites, name_sites, read_sites
from latejoin_core.session.metrics import Callback, Recorder, metrics_frame
from latejoin_core.session.run_config import retire_checkpoint
from latejoin_core.session.site_table import Relabelling, with_healthy_relabelled
from latejoin_core.settings import OWN_STRATEGY, Settings, read_config
from latejoin_core.storage.bundle import Bundle

if TYPE_CHECKING:
    from flwr.clientapp.typing import Mod
    from flwr.serverapp.strategy import Strategy

Engine = Literal["ray", "processes", "inprocess"]


def federate(
    sites: Sites,
    label: str = "label",
    *,
    healthy: str | None = None,
    method: Literal["adaptive", "paper"] | None = None,
    engine: Engine = "ray",
    ray_address: str | None = None,
    seed: int | None = None,
    ignore: Sequence[str] = (),
    relabel: Relabelling = (),
    config: PathLike | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    ledgers: PathLike | None = None,
    secure: bool | None = None,
    strategy: "str | Strategy | None" = None,
    mods: "Sequence[Mod]" = (),
    metrics: PathLike | None = None,
    callback: Callback | None = None,
    **settings: object,
) -> Bundle:
    """Train one model over several sites' labelled tables, then shut the sites down.

    Args:
        sites: One table for each site, as a path, a DataFrame or a Hugging Face `Dataset`.
            A mapping also gives the sites their names.
        label: The column that holds each record's class.
        healthy: The class of records with no fault. The bundle keeps it.
        method: `adaptive` unless given here or in `config`.
        engine: What carries the messages. Each gives the same bundle.
        ray_address: A running Ray cluster for the sites, as `HOST:PORT` or `auto`.
        seed: 0 unless given here or in `config`.
        ignore: Numeric columns that are not features.
        relabel: The federation's words for a site's labels, as `{"b": {"OK": "good"}}`.
        config: A TOML file of settings, which the arguments override.
        checkpoint: A file that is rewritten after each round and removed once no absence is
            left to mend.
        resume: Continue from `checkpoint`.
        ledgers: A folder in which each site lists everything that it sent.
        secure: Mask the sites' replies, so that the server sees only their sums.
        strategy: For the training rounds: `fedavg` unless given, `fedprox`, `fedavgm`, `fedadam`,
            `fedyogi`, `fedmedian`, `fedtrimmedavg`, or any Flower `Strategy` object.
        mods: Flower's client mods, for every site.
        metrics: A CSV file that gains a row of the bundle's `metrics` as each round ends.
        callback: Called with that row, as a dict.
        settings: Any other setting, such as `base_rounds=5`. `latejoin settings` lists them.

    Raises:
        InputError: A table or setting cannot be used.
        FederationError: Too few sites answered, or the engine failed.
    """
    if resume and checkpoint is None:
        raise InputError("`resume` needs the `checkpoint` file to continue from.")
    sites = list(sites) if isinstance(sites, Iterator) else sites
    if metrics:
        files = [site for site in name_sites(sites).values() if isinstance(site, str | os.PathLike)]
        check_outputs([metrics, checkpoint], [*files, config])
    settings |= {"method": method, "seed": seed, "secure": secure, "healthy": healthy}
    federation = replace(
        read_federation(sites, label, ignore, relabel, config, strategy, mods, settings),
        checkpoint=Path(checkpoint) if checkpoint else None,
        resume=resume,
        ledgers=Path(ledgers) if ledgers else None,
    )
    tables = federation.tables
    warn(abridged(federation.warnings, len(tables)))
    metrics = Path(metrics) if metrics else None
    bundle = run_federation(federation, engine, metrics, callback, ray_address)
    if federation.checkpoint:
        retire_checkpoint(federation.checkpoint, bundle)
    warn([*abridged(bundle.warnings, len(tables)), *bundle.doubts])
    return bundle


def read_federation(
    sites: Sites,
    label: str,
    ignore: Sequence[str],
    relabel: Relabelling,
    config: PathLike | None,
    strategy: "str | Strategy | None",
    mods: "Sequence[Mod]",
    settings: Mapping[str, object],
) -> Federation:
    """From the arguments of `federate`."""
    own = None if isinstance(strategy, str) else strategy
    named = {"strategy": _name_of(own) if own else strategy}
    chosen = Settings.parse(read_config(config)).updated({**settings, **named})
    if own and chosen.fraction < 1:
        raise InputError("A Strategy object samples for itself: give it `fraction_train` instead.")
    if callable(mods):
        raise InputError("`mods` is a list of mods, but a single one came.")
    tables = read_sites(sites, label, [ignore] if isinstance(ignore, str) else ignore, relabel)
    chosen = with_healthy_relabelled(chosen, relabel, tables)
    return Federation(tables, chosen, strategy=own, mods=tuple(mods or ()))


def _name_of(strategy: object) -> str:
    from flwr.serverapp.strategy import Strategy

    if not isinstance(strategy, Strategy):
        raise InputError(
            "`strategy` is a name or an instance of flwr.serverapp.strategy.Strategy, such as "
            f"FedAvg(), but {strategy!r} came. Those of flwr.server.strategy are for the older API."
        )
    return OWN_STRATEGY + type(strategy).__name__


def check_federation(federation: Federation, engine: str) -> None:
    """Refuse before any engine starts what would only fail later."""
    require("flwr", *(() if federation.settings.statistics_only else ("torch",)))
    federation.check()
    if engine not in get_args(Engine):
        raise InputError(
            f"There is no engine {engine!r}. Choose from {', '.join(get_args(Engine))}."
        )
    doing("starting the sites")
    refuse_shadows(*OURS)
    if federation.mods:
        from client.mods import check_mods

        check_mods(federation.mods, federation.settings)


def run_federation(
    federation: Federation,
    engine: str,
    metrics: Path | None = None,
    callback: Callback | None = None,
    ray_address: str | None = None,
) -> Bundle:
    """The checkpoint is left for the caller to remove, once the bundle is safe."""
    check_federation(federation, engine)
    from simulation import simulate_in_process, simulate_on_ray

    on_ray = partial(simulate_on_ray, address=ray_address)
    engines: dict[str, Callable[[Federation], Bundle]]
    engines = {"ray": on_ray, "processes": _as_processes, "inprocess": simulate_in_process}
    if ray_address and engine != "ray":
        raise InputError(f"The engine {engine!r} runs on this machine. Leave out the Ray address.")
    recorder = Recorder(federation.listener, metrics, callback)
    bundle = engines[engine](federation.changed(listener=recorder))
    if federation.mods:
        bundle = _with_warnings_of_mods(bundle, federation)
    vars(bundle)["metrics"] = metrics_frame(recorder.rounds)  # with the times that no file keeps
    return bundle


def _with_warnings_of_mods(bundle: Bundle, federation: Federation) -> Bundle:
    from client.mods import uncovered

    warnings = (*bundle.history.warnings, *uncovered(federation.mods, bundle.model.settings))
    return replace(bundle, history=replace(bundle.history, warnings=warnings))


def _as_processes(federation: Federation) -> Bundle:
    from latejoin._deploy.local import federate_as_processes

    if len(federation.tables) > MAX_PROCESS_SITES:
        raise InputError(
            f"The engine `processes` takes up to {MAX_PROCESS_SITES} sites. Use ray or inprocess."
        )
    return federate_as_processes(federation)
