"""Run both Flower apps, here or on a Ray cluster, shut them down, and hand over to onboarding.

python simulation.py [--data welds|digits|FILE] [--label COL] [--late A,B] [--by HOW] [--out DIR]
"""

import argparse
import importlib.util
import math
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from latejoin_core.errors import FederationError, InputError, LatejoinError
from latejoin_core.evaluation.datasets import deal, open_dataset, roomy_shares
from latejoin_core.evaluation.partitions import repartitioned
from latejoin_core.evaluation.scoring import evaluate
from latejoin_core.files import unused_folder
from latejoin_core.names import printable
from latejoin_core.session.federation import Federation, read_sites
from latejoin_core.session.processes import supervising
from latejoin_core.session.progress import Event, append_event
from latejoin_core.session.run_config import Run
from latejoin_core.session.schedule import longest_round
from latejoin_core.settings import Settings, split_list
from latejoin_core.storage.bundle import Bundle, load
from latejoin_core.tables import read_table
from server.cluster import able_nodes, check_installs, joining_environment
from strategies.handover import Parcel, handed_over

if TYPE_CHECKING:
    from client.answers import Answers
    from client.site import EstablishedSite
    from server.checkpoint import Checkpoint

JOB = "job.pickle"  # in the child process's own folder, where nobody else may write
QUEUED = 16  # requests that wait on Ray, beyond those being answered


def simulate_in_process(
    federation: Federation,
    start: "Checkpoint | None" = None,
    keep: "Callable[[Checkpoint], None] | None" = None,
    answers: "Answers | None" = None,
) -> Bundle:
    """`start` and `keep` are as in a `Plan`. The sites give `answers` in place of their usual."""
    from client.answers import ANSWERS
    from client.app import build_app
    from client.opening import simulated_sites
    from server.inprocess import InProcessGrid
    from server.session import Plan, run_session

    tables, settings = federation.mended_tables, federation.settings
    sites = simulated_sites(tables, settings, federation.ledgers, federation.mods)
    client = build_app(
        lambda context: sites[int(context.node_config["partition-id"])], answers=answers or ANSWERS
    )
    plan = Plan(
        settings,
        tuple(tables),
        checkpoint=federation.checkpoint,
        resume=federation.resume,
        strategy=federation.strategy,
        at_once=1,
        start=start,
        keep=keep,
    )
    return run_session(InProcessGrid(client, len(sites)), plan, federation.listener)


def simulate_on_ray(federation: Federation, address: str | None = None) -> Bundle:
    """Flower's simulation runtime, in a child process: on the cluster at `address`, or on its own.

    That gives Ray its own environment, and lets us end all of it whether or not it is stuck.
    """
    if not importlib.util.find_spec("ray"):
        raise InputError(
            "Ray is not installed, or does not support this machine. "
            "Use --engine inprocess, which gives the same bundle."
        )
    settings, tables = federation.settings, federation.mended_tables
    environment = joining_environment(address) if address else {}
    with supervising(_short_temporary_folder(), grace=0) as supervisor:
        run = handed_over(federation, supervisor)
        ledgers = federation.ledgers and federation.ledgers.resolve()
        mods = Parcel.of(federation.mods, "mods") if federation.mods else None
        with (supervisor.scratch / JOB).open("wb") as job:
            pickle.dump((run, settings, tables, ledgers, mods, address, environment), job)
        # Not as a script, whose folder Ray would put before each worker's own install.
        runtime = supervisor.start("ray", ["-c", "import simulation; simulation.run_ray_job()"])
        longest = longest_round(settings) * math.ceil(len(tables) / QUEUED)
        patience = settings.start_timeout, settings.start_timeout + longest
        if cause := supervisor.follow([runtime], federation.listener, patience):
            remedy = "Use --engine inprocess, which gives the same bundle."
            remedy = "Check that this machine is a node of the cluster." if address else remedy
            raise FederationError(f"Ray {cause}. {remedy}")
        return load(run.bundle)


def _short_temporary_folder() -> str | None:
    """Ray's Unix sockets live in it, and such a socket's path has little more than 100 bytes."""
    too_long = os.name == "posix" and len(tempfile.gettempdir()) > 16
    return "/tmp" if too_long and os.access("/tmp", os.W_OK) else None


def run_ray_job() -> None:
    """The child process."""
    from client.mods import CarriedMods
    from client.opening import simulated_sites

    with Path(JOB).open("rb") as job:
        run, settings, tables, ledgers, mods, address, environment = pickle.load(job)
    os.environ.update(environment)
    try:
        places = _start_ray(address, len(tables), settings.site_cpus)
        sites = simulated_sites(tables, settings, ledgers, [CarriedMods(mods)] if mods else ())
        _run_flower(run, settings, sites, places)
    except LatejoinError as error:
        append_event(Path(run.status), Event.failure(error))
    except BaseException as error:
        while error.__cause__:
            error = error.__cause__
        print(f"\n{error!r}", file=sys.stderr, flush=True)
        os._exit(1)  # the server's thread would go on waiting for nodes that will never answer


def _start_ray(address: str | None, sites: int, site_cpus: float) -> int:
    """Returns how many sites it can run at a time."""
    import ray

    if address:
        ray.init(address, log_to_driver=False)
        check_installs(able_nodes(site_cpus))
    else:
        cpus, folder = min(math.ceil(sites * site_cpus), os.cpu_count() or 1), Path.cwd() / "r"
        ray.init("local", num_cpus=cpus, num_gpus=0, include_dashboard=False, _temp_dir=str(folder))
    return sum(int(node["Resources"]["CPU"] / site_cpus) for node in able_nodes(site_cpus))


def _run_flower(run: Run, settings: Settings, sites: list["EstablishedSite"], places: int) -> None:
    """The one use of `run_simulation`, which takes no run config and no backend of ours."""
    from flwr.app import Context
    from flwr.serverapp import Grid, ServerApp
    from flwr.simulation import run_simulation

    from client.app import app
    from client.on_ray import TaskBackend
    from server.app import serve

    server, backend = ServerApp(), TaskBackend(sites, settings.site_cpus, places)

    @server.main()
    def _(grid: Grid, context: Context) -> None:
        serve(grid, settings.as_config() | run.as_config(), backend.num_workers + QUEUED)

    backend.install()
    run_simulation(server, app, len(sites))


def main() -> None:
    """The whole job on one table: federate on Ray, then onboard the late site without Flower."""
    from onboarding.joining import onboard_table

    parser = argparse.ArgumentParser(description=main.__doc__)
    parser.add_argument("--data", default="welds", help="welds (synthetic), digits or a file")
    parser.add_argument("--label", default="label")
    parser.add_argument("--late", default="", help="classes that only the joining site sees")
    parser.add_argument("--by", default="", help="iid, dirichlet:ALPHA, classes:K or column:NAME")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="default: latejoin-demo, or a new one like it")
    options = parser.parse_args()
    out = options.out or unused_folder(Path("latejoin-demo"))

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
    base.save(out / "base.bundle")
    result.bundle.save(out / "site.bundle")
    test = read_table(split.test, label=data.label, features=base.features)
    before, after = evaluate(base, test), evaluate(result.bundle, test)
    print(printable(f"{data.title}: {result.finding}"))
    print(f"Old classes: {before.old_accuracy:.3f} before, {after.old_accuracy:.3f} after.")
    print(f"New classes: {after.new_accuracy:.3f}. The bundles are in {out.resolve()}")


if __name__ == "__main__":
    try:
        main()
    except LatejoinError as failure:
        print(f"error: {printable(str(failure))}", file=sys.stderr)
        sys.exit(failure.exit_status)
