"""`latejoin federate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from latejoin._cli import console, options
from latejoin._cli.options import option
from latejoin_core.files import check_outputs
from latejoin_core.names import counted
from latejoin_core.session.abridging import LONGEST_REPLAY, Abridger
from latejoin_core.session.progress import Event

if TYPE_CHECKING:
    from latejoin_core.storage.bundle import Bundle

PRIVACY, EXPERIMENTS = "What leaves a site", "Experiments"

Sites = Annotated[
    list[Path], typer.Argument(help="One labelled table for each site, named by its stem.")
]
Relabel = Annotated[
    list[str] | None, option("SITE:OLD=NEW", "Read a site's label as another. Repeatable.")
]
Secure = Annotated[
    bool,
    typer.Option(
        "--secure",
        help="Mask the sites' replies: the server sees only their sums.",
        rich_help_panel=PRIVACY,
    ),
]
Withhold = Annotated[
    list[str] | None,
    option("[SITE:]RELEASE", "Keep back prototypes, fisher, moments or variation.", PRIVACY),
]
Release = Annotated[
    list[str] | None, option("[SITE:]RELEASE", "Also send fisher, for --memory ewc.", PRIVACY)
]
Policy = Annotated[
    list[str] | None,
    option("[SITE:]FLAG[=VALUE]", "A flag of `site run`, such as north:secure.", PRIVACY),
]
Ledgers = Annotated[Path | None, option("DIR", "Where each site lists what it sent.", PRIVACY)]
Strategy = Annotated[
    str | None,
    option(
        "NAME",
        "fedavg (default), fedprox, fedavgm, fedadam, fedyogi, fedmedian or fedtrimmedavg.",
        EXPERIMENTS,
    ),
]
Disconnect = Annotated[
    list[str] | None,
    option("SITE:PHASE:ROUND[:ROUNDS]", "Rehearse an outage. Repeatable.", EXPERIMENTS),
]
Dropout = Annotated[float | None, option("P", "Chance to lose a site in each round.", EXPERIMENTS)]
Slow = Annotated[
    list[str] | None,
    option("SITE:CHANCE", "A site that misses deadlines. Repeatable.", EXPERIMENTS),
]
Fraction = Annotated[
    float | None, option("SHARE", "Of the sites, asked in a training round.", EXPERIMENTS)
]
Validate = Annotated[
    float | None, option("SHARE", "Of each site's records, to test the network.", EXPERIMENTS)
]
Metrics = Annotated[
    Path | None, option("FILE.csv", "Each round's figures, as the rounds run.", EXPERIMENTS)
]
RayAddress = Annotated[
    str | None,
    option("ADDRESS", "Run the sites on this Ray cluster: HOST:PORT or auto.", EXPERIMENTS),
]


def federate(
    sites: Sites,
    label: options.Label = "label",
    out: options.Out = Path("base.bundle"),
    healthy: options.Healthy = None,
    method: options.Method = None,
    engine: options.Engine = "ray",
    ray_address: RayAddress = None,
    seed: options.Seed = None,
    ignore: options.Ignore = None,
    relabel: Relabel = None,
    config: options.Config = None,
    assignments: options.Set = None,
    resume: options.Resume = False,
    secure: Secure = False,
    withhold: Withhold = None,
    release: Release = None,
    policy: Policy = None,
    ledgers: Ledgers = None,
    strategy: Strategy = None,
    disconnect: Disconnect = None,
    dropout: Dropout = None,
    slow: Slow = None,
    fraction: Fraction = None,
    validate: Validate = None,
    metrics: Metrics = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Train one model over several sites' tables, then shut the sites down.

    Example: `latejoin federate a.csv b.csv c.csv --label condition --out base.bundle`
    """
    from latejoin._federating import check_federation, run_federation
    from latejoin_core.session.federation import Federation, read_sites
    from latejoin_core.session.run_config import checkpoint_beside, retire_checkpoint, set_aside
    from latejoin_core.session.site_table import with_healthy_relabelled
    from latejoin_core.settings import Settings

    checkpoint = checkpoint_beside(out)
    check_outputs(
        [out, checkpoint, metrics, report, ledgers and ledgers / "ledger"], [*sites, config]
    )
    given = options.gather_settings(
        config,
        assignments,
        method=method,
        seed=seed,
        healthy=healthy,
        secure=secure or None,
        withhold=withhold,
        release=release,
        policy=policy,
        strategy=strategy,
        disconnect=disconnect,
        dropout=dropout,
        slow=slow,
        fraction=fraction,
        validate=validate,
    )
    settings = Settings.parse(given)
    tables = read_sites(sites, label, ignore or (), relabel or ())
    settings = with_healthy_relabelled(settings, relabel or (), tables)
    abridger = Abridger(0 if as_json else len(tables))
    with console.progress("starting the sites") as show:

        def listener(event: Event) -> None:
            if not event.warning or abridger.admits(event.warning):
                show(event)

        federation = Federation(tables, settings, checkpoint, resume, ledgers, listener)
        console.warn(filter(abridger.admits, federation.warnings))
        check_federation(federation, engine)
        console.warn(() if resume else set_aside(checkpoint))
        try:
            bundle = run_federation(federation, engine, metrics, ray_address=ray_address)
        finally:
            console.warn(abridger.rest().values())
    bundle.save(out)
    retire_checkpoint(checkpoint, bundle)
    show_outcome(bundle, out, report, as_json)


def show_outcome(bundle: "Bundle", out: Path, report: Path | None, as_json: bool) -> None:
    from latejoin._cli.inspect import show_session, summary_of
    from latejoin_core.session.attendance import replay_flags

    if report:
        from latejoin._reports.federation_page import write_federation

        write_federation(bundle, report)
    console.warn(bundle.doubts)
    replay = replay_flags(bundle.history.rounds)
    if as_json:
        console.show_json({"bundle": str(out.resolve()), **summary_of(bundle), "replay": replay})
        return
    show_session(bundle)
    if len(replay) > LONGEST_REPLAY:
        console.say("The same seed repeats this attendance. --json gives the flags that replay it.")
    elif replay:
        console.say(f"To replay this attendance, in place of dropout, slow and fraction: {replay}")
    classes = counted(len(bundle.classes), "class")
    shape = f"{classes} and {counted(len(bundle.features), 'feature')}"
    console.say(f"Wrote {out}: {shape}. The sites have shut down.", "bold")
    if report:
        console.say(f"Open {report} to see how the session went.")
