"""`latejoin site`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from latejoin._cli import console, options
from latejoin._cli.coordinator import CERTIFICATE
from latejoin._cli.status_line import with_status_line
from latejoin._cli.table_flags import with_table_flags
from latejoin._deploy.address import full_address
from latejoin_core.errors import InputError
from latejoin_core.files import check_outputs
from latejoin_core.names import counted, listing

if TYPE_CHECKING:
    from client.site import Policy

app = typer.Typer(
    name="site",
    no_args_is_help=True,
    help="""Take part in a coordinator's session with this site's own table.

    Example: `latejoin site keys north`, then `latejoin site run --help`
    """,
)

RELEASES = {  # what each reveals, and what it buys
    "prototypes": ("each class's mean activation", "--memory global and dual at a late site"),
    "fisher": (
        "how much each weight matters, which can show a badly fitted record",
        "--memory ewc at a late site",
    ),
    "moments": (
        "each class's mean, and the scatter of records about it",
        "the adaptive method's accuracy, and personalization",
    ),
}


@app.command()
def keys(
    name: Annotated[str, typer.Argument(help="The site's name, such as north.")],
    folder: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the pair.")] = Path(),
) -> None:
    """Make this site's key pair, NAME.key and NAME.pub.

    Example: `latejoin site keys north`
    """
    from latejoin._deploy.keys import fingerprint, make_site_keys, read_public_key

    if not re.fullmatch(r"\w[\w .-]*", name):
        raise InputError(f"{name!r} cannot name a site. Use letters, digits, dots and dashes.")
    private, public = folder / f"{name}.key", folder / f"{name}.pub"
    make_site_keys(private, public)
    console.say(f"Send {public} to the coordinator. Keep {private} on this machine.", "bold")
    console.say(f"Fingerprint: {fingerprint(read_public_key(public))}")


@app.command()
@with_status_line
@with_table_flags
def run(
    data: Annotated[Path, typer.Argument(help="This site's labelled table.")],
    coordinator: Annotated[
        str, typer.Option(metavar="HOST[:PORT]", help="The coordinator's address.")
    ],
    key: Annotated[Path, typer.Option(metavar="FILE", help="This site's private key.")],
    certificate: Annotated[
        Path, typer.Option(metavar="FILE", help="The certificate that the coordinator sent.")
    ] = CERTIFICATE,
    label: options.Label = "label",
    ignore: options.Ignore = None,
    relabel: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Use the federation's word for a label. Repeatable."),
    ] = None,
    release: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="Also send prototypes, fisher or moments. Repeatable."),
    ] = None,
    min_class_records: Annotated[
        int, typer.Option(metavar="N", help="Distinct records needed to describe a class.")
    ] = 3,
    secure_release: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="Release it, but into secure sums only. Repeatable."),
    ] = None,
    secure: Annotated[
        bool, typer.Option("--secure", help="Send no figure at all but into a secure sum.")
    ] = False,
    min_sites: Annotated[
        int, typer.Option(metavar="N", help="Sites that a secure sum must be over.")
    ] = 3,
    min_class_sites: Annotated[
        int,
        typer.Option(
            metavar="N", help="Hold back a class or column of fewer sites. Implies --secure."
        ),
    ] = 1,
    withhold_variation: Annotated[
        bool,
        typer.Option("--withhold-variation", help="Keep how sites differ out of the moments."),
    ] = False,
    ledger: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Where to list what is sent. Unset: NAME.ledger.jsonl by the key."
        ),
    ] = None,
    wait: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="Patience with an absent coordinator.")
    ] = 600,
    as_json: options.Json = False,
) -> None:
    """Join a session, answer it within this site's policy, and exit when it closes.

    Example: `latejoin site run welds.csv --coordinator hub.example.org --key north.key`
    """
    from client.opening import NodeConfig, deployed_site
    from latejoin._deploy.keys import fingerprint, public_half, read_certificate
    from latejoin._deploy.node import Connection
    from latejoin._deploy.site import serve_site
    from latejoin_core.tables.choices import CHOICES, chosen

    ledger = ledger or key.with_suffix(".ledger.jsonl")
    sums = ledger.with_suffix(".sums")
    check_outputs([ledger, sums], [data, key, certificate])
    connection = Connection(full_address(coordinator), certificate, key)
    fingerprints = fingerprint(public_half(key)), fingerprint(read_certificate(certificate))
    config = NodeConfig.parse(
        {
            "data": str(data.resolve()),
            "label": label,
            "ignore": ignore,
            "relabel": relabel,
            **{name.replace("_", "-"): chosen(name, data) for name in CHOICES},
            "release": ",".join(release or ()),
            "min-class-records": min_class_records,
            "secure-release": ",".join(secure_release or ()),
            "secure": secure,
            "min-sites": min_sites,
            "min-class-sites": min_class_sites,
            "withhold-variation": withhold_variation,
            "sums": str(sums.resolve()),
            "ledger": str(ledger.resolve()),
        }
    )
    site = deployed_site(config)
    console.warn(site.table.warnings)
    records, scarce = site.introduction.records, site.introduction.scarce
    if not records:
        raise InputError(
            f"No class of {data} has {min_class_records} distinct records, so this site could "
            "send nothing. Check --label, or lower --min-class-records."
        )
    if scarce:
        console.warn([f"Too few distinct records of {listing(scarce)}: only the names will leave."])
    console.note(f"{data}: {counted(sum(records.values()), 'record')} of {listing(records)}.")
    console.note("Fingerprints: this site {}, the coordinator {}.".format(*fingerprints))
    _explain_policy(site.policy)
    name = serve_site(connection, config, wait, console.note, lambda text: console.warn([text]))
    if as_json:
        releases = {"releases": config.release, "secure_releases": config.secure_release}
        console.show_json({"name": name, **releases, "ledger": config.ledger})
    else:
        console.say(f"The session has closed. {ledger} lists everything that left {name}.", "bold")


def _explain_policy(policy: "Policy") -> None:
    console.note(
        "Every session gets column and class names, counts, feature means and deviations, "
        "model updates, medians, quantiles and histograms of the records' scores, the mean loss, "
        "and how often each class is taken for each other."
    )
    for kind, (reveals, buys) in RELEASES.items():
        if kind in policy.secure_releases:
            console.note(f"Released to secure sums only: {kind} ({reveals}).")
        elif kind in policy.releases:
            console.note(f"Released: {kind} ({reveals}).")
        else:
            console.note(f"Withheld: {kind} ({reveals}). --release {kind} would allow {buys}.")
    if "moments" in (*policy.releases, *policy.secure_releases) and not policy.withholds_variation:
        console.note("The moments show how sites differ. --withhold-variation holds that back.")
    masked = f"all but names and counts goes into sums over {policy.min_sites} sites or more"
    if policy.secure_only:
        console.note(f"Only secure sessions are answered: {masked}.")
    else:
        console.note(f"In a secure session, {masked}. --secure refuses any other.")
    if policy.min_class_sites < policy.min_sites:
        console.note(
            f"No sum hides a class or column that fewer than {policy.min_sites} sites have. "
            f"--min-class-sites {policy.min_sites} holds it back."
        )
