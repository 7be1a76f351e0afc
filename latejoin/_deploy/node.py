"""One site's two processes: Flower's SuperNode and the runner that answers for it."""

import re
import secrets
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from client.opening import NodeConfig
from client.secure import TOO_FEW
from latejoin._deploy import flower_private as flower
from latejoin._deploy.link import start_flower
from latejoin_core.session.processes import LOOPBACK, Child, Supervisor

_SECRET, _REFUSAL = "secret", "refusal"  # files that a site's two processes share


@dataclass(frozen=True)
class Connection:
    """Where a site finds the coordinator, and how each recognizes the other."""

    address: str
    certificate: Path
    private_key: Path


@dataclass
class Node:
    """A started site. Flower reports a SuperNode's state only in its log, so that is read."""

    supernode: Child
    runner: Child
    refusal: Path
    _errors_told: int = 0
    _warnings_told: int = 0

    @property
    def children(self) -> tuple[Child, Child]:
        return self.supernode, self.runner

    @property
    def admitted(self) -> bool:
        """Whether the SuperLink accepted this start of the site."""
        return flower.ADMITTED in self.supernode.output()

    @property
    def delivered(self) -> bool:
        """Whether the reply to the latest message has reached the SuperLink."""
        return flower.SENT in self.supernode.output().rpartition(flower.RECEIVING)[2]

    @property
    def stopped(self) -> bool:
        """Whether the site has stopped working. A SuperNode can linger after it gives up."""
        gave_up = flower.GAVE_UP in self.supernode.output()
        return gave_up or not (self.supernode.running and self.runner.running)

    def last_words(self) -> str:
        """A runner also fails when its SuperNode dies, and is then not the cause."""
        runner_alone = self.supernode.running and not self.runner.running
        return (self.runner if runner_alone else self.supernode).last_words()

    def new_errors(self) -> list[str]:
        """Why the ClientApp could not answer, since the last call. The server is not told."""
        errors = re.findall(r"^ERROR *: *(.+)\n", self.runner.output(), flags=re.MULTILINE)
        untold, self._errors_told = errors[self._errors_told :], len(errors)
        return untold

    def new_warnings(self) -> list[str]:
        """Of classes and columns that a secure sum does not hide, since the last call."""
        found = re.findall(rf"^WARNING *: *({TOO_FEW}.+)\n", self.runner.output(), re.MULTILINE)
        untold, self._warnings_told = found[self._warnings_told :], len(found)
        return untold


def start_node(supervisor: Supervisor, connection: Connection, config: NodeConfig) -> Node:
    """Start a site that knows only its own node config."""
    return start_runner(supervisor).join(connection, config)


@dataclass(frozen=True)
class IdleRunner:
    """A runner that waits for its SuperNode, and so can start before there is a SuperLink."""

    supervisor: Supervisor
    child: Child
    folder: Path
    port: int

    def join(self, connection: Connection, config: NodeConfig) -> Node:
        settings = self.folder / "node.toml"
        settings.write_bytes(tomli_w.dumps(config.as_config()).encode())
        supernode = start_flower(
            self.supervisor,
            "flower-supernode",
            [
                f"--superlink={connection.address}",
                f"--root-certificates={connection.certificate.resolve()}",
                f"--auth-supernode-private-key={connection.private_key.resolve()}",
                f"--node-config={settings}",
                f"--host={LOOPBACK}",
                f"--port={self.port}",
                "--isolation=process",
                f"--superexec-auth-secret-file={self.folder / _SECRET}",
            ],
        )
        return Node(supernode, self.child, self.folder / _REFUSAL)


def start_runner(supervisor: Supervisor, needed: Sequence[str] = ()) -> IdleRunner:
    """`needed` are modules for it to import at once."""
    folder = Path(tempfile.mkdtemp(prefix="site-", dir=supervisor.scratch))
    (folder / _SECRET).write_bytes(secrets.token_bytes(32))
    port = supervisor.free_port()
    files = folder / _SECRET, folder / _REFUSAL
    command = ["-m", "latejoin._deploy.runner", f"{LOOPBACK}:{port}"]
    child = supervisor.start("runner", [*command, *files, *needed])
    return IdleRunner(supervisor, child, folder, port)
