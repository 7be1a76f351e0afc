"""What the reader of a file knows before it opens it."""

from dataclasses import dataclass

from latejoin_core.errors import InputError
from latejoin_core.names import printable


@dataclass(frozen=True)
class FileRequest:
    name: str  # for messages
    encoding: str | None = None
    is_waveform: bool = False  # its rows are samples, of which there may be any number

    def refusal(self, problem: str) -> InputError:
        return InputError(f"{printable(self.name)} {problem}")

    @property
    def keys(self) -> set[str]:
        """Names that the header row must hold, which is how it is told from a title."""
        return set()
