"""How features were extracted. It is spelled out in their names, so it goes wherever they do.

A table that passes through a spreadsheet keeps it, and so do a bundle and an ONNX model.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from latejoin_core.names import listing

_RMS = re.compile(r"(.+) rms of (?:(\d+) samples|the recording)(?: at ([\d.e+-]+) Hz)?")


@dataclass(frozen=True)
class Extraction:
    channels: tuple[str, ...]
    window: int | None = None  # samples in a record; None for the whole recording
    rate: float | None = None  # samples a second, if known

    @classmethod
    def of(cls, features: Iterable[str]) -> "Extraction | None":
        """The recipe behind these features, if they came from recordings."""
        found = [match for name in features if (match := _RMS.fullmatch(name))]
        if not found:
            return None
        _, window, rate = found[0].groups()
        channels = tuple(match[1] for match in found)
        return cls(channels, int(window) if window else None, float(rate) if rate else None)

    @property
    def span(self) -> str:
        """Such as "2048 samples at 51200 Hz"."""
        length = f"{self.window} samples" if self.window else "the recording"
        return f"{length} at {self.rate:.8g} Hz" if self.rate else length

    def __str__(self) -> str:
        return f"features of {self.span}, from {listing(self.channels)}"
