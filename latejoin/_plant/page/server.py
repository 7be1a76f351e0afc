"""The page's server, which only this computer can reach."""

import os
import secrets
import socket
import threading
from pathlib import Path

import uvicorn

from latejoin._plant.page.chores import Chores
from latejoin._plant.page.rendering import compile_templates
from latejoin._plant.page.routes import PlantPage
from latejoin._plant.plant import Plant
from latejoin_core.errors import InputError
from latejoin_core.names import printable

LOOPBACK = "127.0.0.1"


class PageServer:
    """It listens as soon as it is made, so `address` may be opened before `run` answers."""

    def __init__(self, plant: Plant, port: int = 0, inbox: Path | None = None) -> None:
        if inbox and not inbox.is_dir():
            raise InputError(f"The inbox {printable(str(inbox))} is no folder. Make it first.")
        try:
            self._listener = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise InputError(
                f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
                "Give another --port, or leave it out for any free one."
            ) from None
        key = secrets.token_hex(24)
        self.address = f"http://{LOOPBACK}:{self._listener.getsockname()[1]}/?key={key}"
        self._chores = Chores(plant, inbox)
        settings = uvicorn.Config(
            PlantPage(plant, key, self._chores),
            loop="asyncio",
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # it would hold the key
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        self._server = uvicorn.Server(settings)

    def run(self) -> None:
        """Until `stop`, or a signal. A chore that is cut short has changed nothing."""
        compile_templates()
        threading.Thread(target=self._chores.run, daemon=True).start()
        try:
            self._server.run([self._listener])
        finally:
            self._chores.stop()
            self._listener.close()

    def stop(self) -> None:
        self._server.should_exit = True
