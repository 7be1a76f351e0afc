"""`latejoin demo`."""

import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from latejoin._cli import console, options
from latejoin._cli.split import By
from latejoin._reports.trust_words import ROUND, span
from latejoin_core.errors import InputError
from latejoin_core.files import check_outputs, together, unused_folder
from latejoin_core.names import command_line, counted


def demo(
    out: Annotated[
        Path | None,
        options.option("DIR", "Where everything is left. Default: a new folder, latejoin-demo."),
    ] = None,
    data: options.Data = "welds",
    label: options.Label = "label",
    late: options.Late = "",
    by: By = "",
    ignore: options.Ignore = None,
    method: options.Method = None,
    engine: options.Engine = "ray",
    seed: options.Seed = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Run the whole job: sites train and shut down, then a late site asks until it has enough.

    Example: `latejoin demo --data digits`
    """
    from latejoin._cli.demo_plant import HEALTHY, plant_of_cells, plant_of_pool, synthetic_plants
    from latejoin._cli.demo_site import LateSite
    from latejoin._federating import run_federation
    from latejoin_core.evaluation.datasets import deal, open_dataset, roomy_shares
    from latejoin_core.evaluation.partitions import repartitioned
    from latejoin_core.session.federation import Federation, read_sites
    from latejoin_core.settings import Settings, split_list
    from latejoin_core.tables import write_csv

    out = out or unused_folder(Path("latejoin-demo"))
    settings = Settings.parse(options.gather_settings(None, assignments, method=method, seed=seed))
    dataset = open_dataset(data, label, split_list(late), ignore or ())
    if dataset.synthetic:
        split = synthetic_plants(dataset.late, by, settings.seed)
    else:
        split = deal(dataset, roomy_shares(dataset), settings.seed)
        split = repartitioned(split, dataset.label, by, settings.seed)
    healthy = HEALTHY if dataset.synthetic and HEALTHY not in dataset.late else None
    settings = settings.updated({"healthy": settings.healthy or healthy})
    frames = {**split.sites, "pool": split.pool.drop(columns=dataset.label), "test": split.test}
    paths = {name: out / f"{name}.csv" for name in frames}
    late_site = LateSite(str(out), dataset.title, dataset.synthetic, dataset.label, seed or 0)
    first, second = late_site.runs()
    written = [first.base, *first.outputs, *second.outputs, *second.answers]
    check_outputs([*paths.values(), *written], [data])
    with together():
        for name, frame in frames.items():
            write_csv(frame, paths[name])
    site_files = [paths[name] for name in split.sites]

    tell = console.note if as_json else console.say
    differing = ", from sites that differ" * dataset.synthetic
    tell(f"Data: {dataset.title}{differing}. Late classes: {', '.join(dataset.late)}.")
    with console.progress("starting the sites") as listener:
        tables = read_sites(site_files, dataset.label, ignore or ())
        base = run_federation(Federation(tables, settings, listener=listener), engine)
    base.save(first.base)
    records = sum(map(len, tables.values()))
    classes = counted(len(base.classes), "class")
    tell(f"1. {len(tables)} sites trained on {records} records of {classes}.")
    tell(f"2. The sites shut down. All that is left of them is {first.base}.")

    with console.progress("onboarding in a new process"):
        task = [asdict(late_site), split.pool[dataset.label].tolist()]
        alone, answered, rounds = _in_new_process(task)
    console.warn(answered["onboarding"]["warnings"])
    tell(f"3. A new process onboarded an unlabeled pool, offline. {alone['onboarding']['finding']}")
    tell(f"4. The true labels answered its questions, {ROUND} a round:")
    for each in rounds:
        tell(f"   {_round_in_words(each)}")
    tell(f"   {answered['onboarding']['finding']}")
    plant = unused_folder(out / "plant")  # an earlier one may hold a person's answers
    with console.progress("filling the late site's folder"):
        if dataset.synthetic and base.healthy == HEALTHY:
            plant_of_cells(plant, base, settings.seed)
        else:
            plant_of_pool(plant, base, paths["pool"], dataset.synthetic)
    forgetting = [(run["base"] or 0.0) - (run["old"] or 0.0) for run in (alone, answered)]
    if as_json:
        about = {"data": dataset.title, "synthetic": dataset.synthetic, "out": str(out.resolve())}
        about |= {"report": alone["onboarding"]["report"], "forgetting": forgetting[0]}
        about |= {"plant": str(plant.resolve())}
        console.show_json(about | alone | {"answered": answered, "rounds": rounds})
        return
    tell(f"5. Accuracy on {len(split.test)} held-out records of the late site:")
    console.show_table(
        ("", "Before", "No labels", f"{rounds[-1]['answers']} answers"),
        [
            ("Old classes", alone["base"], alone["old"], answered["old"]),
            ("New classes", None, alone["new"], answered["new"]),
            ("Forgetting", None, *(max(lost, 0.0) for lost in forgetting)),
        ],
    )
    if dataset.synthetic:
        tell("These records are synthetic: the figures say nothing about accuracy on real data.")

    labelled = ["--label", dataset.label]
    flags = {"method": method, "set": assignments, "ignore": ignore, "seed": seed}
    chosen = options.as_words(
        {**flags, "healthy": settings.healthy, "engine": None if engine == "ray" else engine}
    )
    federating = ["latejoin", "federate", *site_files, *labelled, "--out", first.base, *chosen]
    evaluating = ["latejoin", "evaluate", second.out, paths["test"], *labelled]
    tell("")
    tell(f"Open {first.report} and {second.report} to see what was found. To repeat each step:")
    for command in (
        command_line(federating),
        first.command(),
        second.command(),
        command_line(evaluating),
    ):
        tell(f"  {command}")
    tell("To run the late site's plant from a page in your browser:")
    tell(f"  {command_line(['latejoin', 'plant', 'serve', plant])}")


def _round_in_words(summary: dict[str, Any]) -> str:
    words = f"{summary['answers']} answers confirmed {summary['right']} of the guesses"
    if summary["accuracy"]:
        words += f", and {span(summary['accuracy'])} of this pool is named rightly (a 90% interval)"
    return f"{words}. {'That is enough' if summary['enough'] else 'Not yet enough'}."


def _in_new_process(task: object) -> list[Any]:
    # -P keeps the working folder, and any client.py in it, off the import path.
    command = [sys.executable, "-P", "-m", "latejoin._cli.demo_site"]
    finished = subprocess.run(
        command, input=json.dumps(task), capture_output=True, text=True, check=False
    )
    if finished.returncode:
        raise InputError(finished.stderr.strip())
    return json.loads(finished.stdout)
