"""Run both Flower apps on this machine, shut them down, and hand over to onboarding.

python simulation.py [--data welds|digits|FILE] [--label COL] [--late A,B] [--by HOW] [--out DIR]
"""

import argparse
import importlib.util
import json
import os
import sys
import tempfile
from pathlib import Path

from latejoin_core.errors import FederationError, InputError, LatejoinError
from latejoin_core.evaluation.datasets import deal, open_dataset, roomy_shares
from latejoin_core.evaluation.partitions import repartitioned
from latejoin_core.evaluation.scoring import evaluate
from latejoin_core.names import printable
from latejoin_core.session.federation import Federation, read_sites
from latejoin_core.session.processes import supervising
from latejoin_core.session.progress import Event
from latejoin_core.session.run_config import Run
from latejoin_core.session.schedule import longest_round
from latejoin_core.settings import Settings, split_list
from latejoin_core.storage.bundle import Bundle, load
from latejoin_core.tables import read_table
from strategies.handover import handed_over

RUNTIME_FLAG = "--ray-runtime"


def simulate_in_process(federation: Federation) -> Bundle:
    from client.app import build_app
    from client.opening import simulated_site
    from server.inprocess import InProcessGrid
    from server.session import Plan, run_session

    tables, settings = federation.mended_tables, federation.settings
    sites = [
        simulated_site(name, table, tables, settings, federation.ledgers)
        for name, table in tables.items()
    ]
    client = build_app(lambda context: sites[int(context.node_config["partition-id"])])
    checkpoint, resume = federation.checkpoint, federation.resume
    plan = Plan(settings, tuple(tables), None, checkpoint, resume, federation.strategy, at_once=1)
    return run_session(InProcessGrid(client, len(sites)), plan, federation.listener)


def simulate_on_ray(federation: Federation) -> Bundle:
    """Flower's simulation runtime, in a child process.

    That gives Ray its own environment, and lets us end all of it whether or not it is stuck.
    """
    if not importlib.util.find_spec("ray"):
        raise InputError(
            "Ray is not installed, or does not support this machine. "
            "Use --engine inprocess, which gives the same bundle."
        )
    settings = federation.settings
    # Ray's sockets live in the scratch folder, and a socket's path has little more than 100 bytes.
    parent = None if len(tempfile.gettempdir()) <= 16 else "/tmp"
    with supervising(parent, grace=0) as supervisor:
        folder = supervisor.scratch
        paths, label = federation.write_tables(folder / "sites")
        run = Run(
            bundle=str(folder / "base.bundle"),
            checkpoint=str(federation.checkpoint.resolve()) if federation.checkpoint else "",
            resume=federation.resume,
            status=str(supervisor.status.path),
            strategy_file=handed_over(federation.strategy, folder),
            sites=tuple(paths),
            data=tuple(map(str, paths.values())),
            label=label,
            ledgers=str(federation.ledgers.resolve()) if federation.ledgers else "",
        )
        (folder / "config.json").write_text(json.dumps(settings.as_config() | run.as_config()))
        runtime = supervisor.start("ray", [Path(__file__).resolve(), RUNTIME_FLAG, folder])
        patience = settings.start_timeout, settings.start_timeout + longest_round(settings)
        if cause := supervisor.follow([runtime], federation.listener, patience):
            raise FederationError(
                f"Ray {cause}. Use --engine inprocess, which gives the same bundle."
            )
        return load(run.bundle)


def _run_ray_runtime(folder: Path) -> None:
    """The child process: the one use of `run_simulation`, which takes no run config of its own."""
    from flwr.app import Context
    from flwr.serverapp import Grid, ServerApp
    from flwr.simulation import run_simulation

    from client.app import build_app
    from client.opening import open_site
    from client.site import Site
    from server.app import serve

    config = json.loads((folder / "config.json").read_text())
    server = ServerApp()

    @server.main()
    def _(grid: Grid, context: Context) -> None:
        serve(grid, config)

    def site_of(context: Context) -> Site:
        node = context.node_config
        return open_site(Context(context.run_id, context.node_id, node, context.state, config))

    sites = len(split_list(config["sites"]))
    ray = {"num_cpus": min(sites, os.cpu_count() or 1), "num_gpus": 0, "address": "local"}
    backend = {
        "init_args": {**ray, "_temp_dir": str(folder / "r")},
        "client_resources": {"num_cpus": 1, "num_gpus": 0.0},
    }
    try:
        run_simulation(server, build_app(site_of), sites, backend_config=backend)  # type: ignore[arg-type]
    except BaseException as error:
        while error.__cause__:
            error = error.__cause__
        print(f"\n{error!r}", file=sys.stderr, flush=True)
        os._exit(1)  # the server's thread would go on waiting for nodes that will never answer


def main() -> None:
    """The whole job on one table: federate on Ray, then onboard the late site without Flower."""
    from onboarding.joining import onboard_table

    parser = argparse.ArgumentParser(description=main.__doc__)
    parser.add_argument("--data", default="welds", help="welds (synthetic), digits or a file")
    parser.add_argument("--label", default="label")
    parser.add_argument("--late", default="", help="classes that only the joining site sees")
    parser.add_argument("--by", default="", help="iid, dirichlet:ALPHA, classes:K or column:NAME")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("latejoin-demo"))
    options = parser.parse_args()

    def show(event: Event) -> None:
        if event.warning or event.round == 1:
            print(printable(event.warning or event.phase), file=sys.stderr)

    settings = Settings.parse({"seed": options.seed})
    data = open_dataset(options.data, options.label, split_list(options.late))
    split = deal(data, roomy_shares(data), settings.seed)
    split = repartitioned(split, data.label, options.by, settings.seed)
    tables = read_sites(list(split.sites.values()), data.label)
    base = simulate_on_ray(Federation(tables, settings, listener=show))
    result = onboard_table(base, read_table(split.pool, features=base.features))
    base.save(options.out / "base.bundle")
    result.bundle.save(options.out / "site.bundle")
    test = read_table(split.test, label=data.label, features=base.features)
    before, after = evaluate(base, test), evaluate(result.bundle, test)
    print(printable(f"{data.title}: {result.finding}"))
    print(f"Old classes: {before.old_accuracy:.3f} before, {after.old_accuracy:.3f} after.")
    print(f"New classes: {after.new_accuracy:.3f}. The bundles are in {options.out.resolve()}")


if __name__ == "__main__":
    if sys.argv[1:2] == [RUNTIME_FLAG]:
        _run_ray_runtime(Path(sys.argv[2]))
    else:
        try:
            main()
        except LatejoinError as failure:
            print(f"error: {printable(str(failure))}", file=sys.stderr)
            sys.exit(failure.exit_status)
