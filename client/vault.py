"""What a site must remember between the messages of a secure session, each in a fresh process."""

import os
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from latejoin_core.errors import InputError
from latejoin_core.secure.keys import new_secret
from latejoin_core.session.senders import Taken


class Secrets(BaseModel):
    """Losing them is harmless: the site makes new ones, and the round is asked again."""

    model_config = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex", defer_build=True)

    sealing_key: bytes = Field(default_factory=new_secret, repr=False)
    serial: int = 0
    # The latest deal's mask key and seed. Once used they go, so that no mask covers two replies.
    unused: tuple[bytes, bytes] | None = Field(default=None, repr=False)
    peers: tuple[str, ...] = ()  # who hold their shares
    opened: dict[str, int] = {}  # by a dealer's key: its latest serial of which a share was given
    warned: set[str] = set()  # the classes and columns that the operator has been told of


class Sums(BaseModel):
    """No secret, but it has to outlast a restart: the sums that the site has helped to open."""

    model_config = ConfigDict(defer_build=True)

    taken: Taken = {}


Kept = TypeVar("Kept", Secrets, Sums)


@dataclass
class Shelf(Generic[Kept]):
    """A file that only its owner can read, or just memory if there is no path."""

    kind: type[Kept]
    path: Path | None = None
    _held: Kept | None = field(default=None, repr=False)

    def load(self) -> Kept:
        if not self.path:
            return self._held.model_copy() if self._held else self.kind()
        try:
            return self.kind.model_validate_json(self.path.read_bytes())
        except FileNotFoundError:
            return self.kind()
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from None
        except ValidationError:  # its text would quote the file
            raise InputError(f"{self.path} is damaged. Restore it, or delete it.") from None

    def save(self, contents: Kept) -> None:
        if not self.path:
            self._held = contents
            return
        draft = self.path.with_name(f"{self.path.name}.partial")
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            draft.unlink(missing_ok=True)
            with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(contents.model_dump_json().encode())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
            sync_folder(self.path.parent)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            raise InputError(f"Cannot write {self.path}: {error.strerror}.") from None

    def erase(self) -> None:
        self._held = None
        if self.path:
            self.path.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    """So that a new file outlasts a power cut. Windows and some shares have no such call."""
    with suppress(OSError), ExitStack() as stack:
        stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        os.fsync(descriptor)


class Vault:
    def __init__(self, secrets: Path | None = None, sums: Path | None = None) -> None:
        self.secrets, self.sums = Shelf(Secrets, secrets), Shelf(Sums, sums)

    def erase(self) -> None:
        self.secrets.erase()
        self.sums.erase()
