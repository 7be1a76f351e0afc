"""`latejoin coordinator`."""

from pathlib import Path
from typing import Annotated

import typer

from latejoin._cli import console, federate, options
from latejoin._cli.status_line import with_status_line
from latejoin._deploy.address import DEFAULT_PORT, split_address
from latejoin_core.files import check_outputs

app = typer.Typer(
    name="coordinator",
    no_args_is_help=True,
    help="""Lead a session whose sites are on other machines.

    Example: `latejoin coordinator keys hub.example.org`, then `latejoin coordinator run *.pub`
    """,
)

CERTIFICATE, KEY = Path("coordinator.crt"), Path("coordinator.key")
Certificate = Annotated[
    Path, typer.Option(metavar="FILE", help="The coordinator's certificate, which sites get too.")
]
Key = Annotated[Path, typer.Option(metavar="FILE", help="The certificate's private key.")]


@app.command()
def keys(
    hosts: Annotated[
        list[str], typer.Argument(help="Each name or IP address by which sites reach this machine.")
    ],
    certificate: Certificate = CERTIFICATE,
    key: Key = KEY,
) -> None:
    """Make the coordinator's certificate and private key.

    Example: `latejoin coordinator keys hub.example.org 192.0.2.10`
    """
    from latejoin._deploy.keys import fingerprint, make_certificate, read_certificate

    check_outputs([certificate, key], [])
    make_certificate(certificate, key, hosts)
    console.say(f"Send {certificate} to every site. Keep {key} on this machine.", "bold")
    console.say(f"Fingerprint: {fingerprint(read_certificate(certificate))}")


@app.command()
@with_status_line
def run(
    sites: Annotated[
        list[Path], typer.Argument(help="Each site's public key. Its stem is the site's name.")
    ],
    out: options.Out = Path("base.bundle"),
    listen: Annotated[
        str, typer.Option(metavar="HOST[:PORT]", help="Where to accept the sites.")
    ] = f"0.0.0.0:{DEFAULT_PORT}",
    certificate: Certificate = CERTIFICATE,
    key: Key = KEY,
    healthy: options.Healthy = None,
    method: options.Method = None,
    seed: options.Seed = None,
    config: options.Config = None,
    assignments: options.Set = None,
    resume: options.Resume = False,
    secure: federate.Secure = False,
    strategy: federate.Strategy = None,
    fraction: federate.Fraction = None,
    validate: federate.Validate = None,
    metrics: federate.Metrics = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Wait for the sites, run one session and write its bundle.

    Example: `latejoin coordinator run north.pub south.pub east.pub --out base.bundle`
    """
    from latejoin._deploy.coordinator import Endpoint, coordinate, read_site_keys
    from latejoin_core.session.metrics import Recorder
    from latejoin_core.session.run_config import checkpoint_beside
    from latejoin_core.settings import Settings
    from latejoin_core.storage.bundle import load

    check_outputs(
        [out, checkpoint_beside(out), metrics, report], [*sites, certificate, key, config]
    )
    flags = {"method": method, "seed": seed, "secure": secure or None, "healthy": healthy}
    bench = {"strategy": strategy, "fraction": fraction, "validate": validate}
    given = options.gather_settings(config, assignments, **flags, **bench)
    settings, public_keys = Settings.parse(given), read_site_keys(sites)
    endpoint = Endpoint(*split_address(listen), certificate, key)
    with console.progress("waiting for the sites") as listener:
        recorder = Recorder(listener, metrics)
        coordinate(endpoint, public_keys, settings, out, resume, recorder, console.note)
    federate.show_outcome(load(out), out, report, as_json)
