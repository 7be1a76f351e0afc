"""`latejoin demo`."""

import json
import shlex
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from latejoin._cli import console, options
from latejoin_core.errors import InputError
from latejoin_core.files import check_outputs


def demo(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the tables, bundles and report are left.")
    ] = Path("latejoin-demo"),
    data: options.Data = "welds",
    label: options.Label = "label",
    late: options.Late = "",
    ignore: options.Ignore = None,
    method: options.Method = None,
    engine: options.Engine = "ray",
    seed: options.Seed = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """The whole story: sites train and shut down, then a late site onboards offline.

    Example: `latejoin demo --data digits`
    """
    from latejoin._cli.demo_site import LateSite
    from latejoin._federating import run_federation
    from latejoin_core.evaluation.datasets import deal, open_dataset, roomy_shares
    from latejoin_core.evaluation.scoring import evaluate
    from latejoin_core.session.federation import Federation, read_sites
    from latejoin_core.settings import Settings, split_list
    from latejoin_core.storage.bundle import load
    from latejoin_core.tables import read_table, write_csv

    settings = Settings.parse(options.gather_settings(None, assignments, method=method, seed=seed))
    dataset = open_dataset(data, label, split_list(late), ignore or ())
    split = deal(dataset, roomy_shares(dataset), settings.seed)
    frames = {**split.sites, "pool": split.pool.drop(columns=dataset.label), "test": split.test}
    paths = {name: out / f"{name}.csv" for name in frames}
    late_site = LateSite(str(out), dataset.title, dataset.synthetic, dataset.label, seed or 0)
    base_path, (site_path, report, sheet) = out / "base.bundle", late_site.outputs()
    check_outputs([*paths.values(), base_path, site_path, report, sheet], [data])
    for name, frame in frames.items():
        write_csv(frame, paths[name])
    site_files = [paths[name] for name in split.sites]

    tell = console.note if as_json else console.say
    tell(f"Data: {dataset.title}. Late classes: {', '.join(dataset.late)}.")
    with console.progress("starting the sites") as listener:
        tables = read_sites(site_files, dataset.label, ignore or ())
        base = run_federation(Federation(tables, settings, listener=listener), engine)
    base.save(base_path)
    records = sum(map(len, tables.values()))
    tell(f"1. {len(tables)} sites trained on {records} records of {len(base.classes)} classes.")
    tell(f"2. The sites shut down. All that is left of them is {base_path}.")

    seeded = ["--seed", str(seed)] if seed else []
    joining = ["onboard", base_path, paths["pool"], "--out", site_path, *seeded]
    about = {"data": dataset.title, "synthetic": dataset.synthetic}
    with console.progress("onboarding in a new process"):
        onboarded = _in_new_process(asdict(late_site))
    console.warn(onboarded["warnings"])
    tell(f"3. A new process onboarded an unlabeled pool, offline. {onboarded['finding']}")

    test = read_table(paths["test"], label=dataset.label, features=base.features)
    before, after = evaluate(base, test), evaluate(load(site_path), test)
    forgetting = (before.old_accuracy or 0.0) - (after.old_accuracy or 0.0)
    if as_json:
        figures = {
            "base": before.old_accuracy,
            "old": after.old_accuracy,
            "new": after.new_accuracy,
        }
        about |= {"out": str(out.resolve()), "report": str(report.resolve())}
        console.show_json(about | figures | {"forgetting": forgetting, "onboarding": onboarded})
        return
    tell(f"4. Accuracy on {len(test)} held-out records:")
    tell("")
    console.show_table(
        ("", "Before", "After"),
        [
            ("Old classes", before.old_accuracy, after.old_accuracy),
            ("New classes", None, after.new_accuracy),
            ("Forgetting", None, forgetting),
        ],
    )
    if dataset.synthetic:
        tell("These records are synthetic: the figures say nothing about accuracy on real data.")

    labelled = ["--label", dataset.label]
    chosen = _repeated("--method", [method] if method else []) + _repeated("--set", assignments)
    chosen += _repeated("--ignore", ignore) + _repeated("--engine", [engine] * (engine != "ray"))
    tell("")
    tell(f"Open {report} to see what was found. To repeat each step:")
    for command in (
        ["federate", *site_files, *labelled, "--out", base_path, *chosen, *seeded],
        joining,
        ["evaluate", site_path, paths["test"], *labelled],
    ):
        tell(f"  latejoin {shlex.join(map(str, command))}")


def _repeated(flag: str, values: list[Any] | None) -> list[str]:
    return [word for value in values or () for word in (flag, value)]


def _in_new_process(late_site: dict[str, Any]) -> dict[str, Any]:
    # -P keeps the working folder, and any client.py in it, off the import path.
    command = [sys.executable, "-P", "-m", "latejoin._cli.demo_site", json.dumps(late_site)]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode:
        raise InputError(finished.stderr.strip())
    return json.loads(finished.stdout)
