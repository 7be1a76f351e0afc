"""`latejoin split`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from latejoin._cli import console, options
from latejoin_core.errors import InputError
from latejoin_core.files import check_outputs
from latejoin_core.names import command_line, listing

if TYPE_CHECKING:
    import pandas as pd

By = Annotated[
    str,
    typer.Option(metavar="SCHEME", help="iid, dirichlet:ALPHA, classes:K or column:NAME."),
]


def split(
    table: Annotated[
        str, typer.Argument(help="A labelled table, or the built-in welds or digits.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the tables.")],
    label: options.Label = "label",
    sites: Annotated[
        int | None, typer.Option(metavar="N", help="Unset: 3, or one for each value of a column.")
    ] = None,
    by: By = "iid",
    late: Annotated[
        str, typer.Option(metavar="A,B", help="Classes kept for pool.csv and test.csv.")
    ] = "",
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Share one table among simulated sites, evenly or not.

    Example: `latejoin split welds.csv --label condition --sites 5 --by dirichlet:0.1 --out sites`
    """
    from latejoin_core.evaluation.datasets import open_dataset, whole_dataset
    from latejoin_core.evaluation.partitions import partition, with_late_classes
    from latejoin_core.settings import Settings, split_list
    from latejoin_core.tables import write_csv

    seed = Settings.parse({"seed": seed}).seed
    data = open_dataset(table, label, split_list(late)) if late else whole_dataset(table, label)
    label, established, kept = data.label, data.table, {}
    if late:
        established, kept["pool"], kept["test"] = with_late_classes(
            established, label, data.late, seed
        )
    shared = partition(established, label, by, sites, seed)
    columns = next(iter(shared.values())).columns
    tables = shared | {name: frame[columns] for name, frame in kept.items()}
    paths = {name: out / f"{name}.csv" for name in tables}
    check_outputs(paths.values(), [table])
    if stale := sorted(path.name for path in {*out.glob("site-*.csv")} - {*paths.values()}):
        raise InputError(
            f"{out} holds {listing(stale)} from another split, which `site-*.csv` would mix with "
            "this one. Remove them, or choose another --out."
        )
    for name, frame in tables.items():
        write_csv(frame.drop(columns=label) if name == "pool" else frame, paths[name])

    counts = {name: frame[label].value_counts().sort_index() for name, frame in tables.items()}
    if as_json:
        found = {
            name: {"path": str(paths[name].resolve()), "records": own.to_dict()}
            for name, own in counts.items()
        }
        console.show_json({"synthetic": data.synthetic, "tables": found})
        return
    _show_counts(counts)
    command = ["federate", *(str(paths[name]) for name in shared), "--label", label]
    console.say(f"Wrote {len(tables)} tables of {data.title} to {out}. Next:", "bold")
    console.say(f"  latejoin {command_line(command)}")


def _show_counts(counts: "dict[str, pd.Series]") -> None:
    """The longer of the two lists runs down the page."""
    import pandas as pd

    table = pd.DataFrame(counts).sort_index().fillna(0).astype(int)
    table = pd.concat([table, table.sum().to_frame("All").T])
    corner, table = ("Class", table) if len(table) > table.shape[1] else ("Table", table.T)
    rows = [(name, *(count or None for count in row)) for name, *row in table.itertuples()]
    console.show_table((corner, *table.columns), rows)
