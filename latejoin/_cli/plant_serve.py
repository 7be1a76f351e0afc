"""`latejoin plant serve`."""

import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from latejoin._cli import console
from latejoin._cli.options import option


def serve(
    folder: Annotated[Path, typer.Argument(help="The plant's folder.")],
    port: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, max=65535, show_default=False, help="Default: any free one."
        ),
    ] = 0,
    inbox: Annotated[
        Path | None, option("FOLDER", "Add each table or recording that appears there.")
    ] = None,
) -> None:
    """Run the plant from a browser on this computer. The first line of output is the address.

    Example: `latejoin plant serve north --inbox exports`
    """
    from latejoin._plant.page.server import PageServer
    from latejoin._plant.plant import Plant

    server = PageServer(Plant(folder), port, inbox)
    print(server.address, flush=True)
    console.note("Whoever has this address can change the plant. Ctrl+C stops the page.")
    with suppress(KeyboardInterrupt), _browser_opened(server.address, folder):
        server.run()


@contextmanager
def _browser_opened(address: str, folder: Path) -> Iterator[None]:
    """By way of a private file, since any user of the computer can read a command line."""
    import webbrowser

    with ExitStack() as clean_up:
        if _is_at_a_desktop():
            with suppress(OSError):  # the address has been printed
                private = tempfile.TemporaryDirectory(prefix="page-", dir=folder)
                path = Path(clean_up.enter_context(private), "open.html").absolute()
                path.write_text(f'<meta http-equiv="refresh" content="0; url={address}">', "utf-8")
                threading.Thread(target=webbrowser.open, args=[path.as_uri()], daemon=True).start()
        yield


def _is_at_a_desktop() -> bool:
    has_screen = sys.platform != "linux" or any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY")))
    return has_screen and sys.stdout.isatty()
