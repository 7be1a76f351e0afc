"""How features were extracted. It is spelled out in their names, so it goes wherever they do.

A table that passes through a spreadsheet keeps it, and so do a bundle and an ONNX model.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from latejoin_core.names import listing

_RMS = re.compile(
    r"(.+) rms of (?:(\d+) samples|the recording)(?: at ([\d.e+-]+) Hz)?(?: timed by (.+))?"
)
_PERIODOGRAM = re.compile(r"(?<!Welch) (dB at \d|mean frequency|frequency spread|spectral entropy)")


@dataclass(frozen=True)
class Extraction:
    channels: tuple[str, ...]
    window: int | None = None  # samples in a record; None for the whole recording
    rate: float | None = None  # samples a second, if known
    time: str | None = None  # the user's choice of a clock, where another would be found without it
    welch: bool = True  # release 0.2.0 took one periodogram, and its bundles still get that

    @classmethod
    def of(cls, features: Collection[str]) -> "Extraction | None":
        """The recipe behind these features, if they came from recordings."""
        found = [match for name in features if (match := _RMS.fullmatch(name))]
        if not found:
            return None
        _, window, rate, time = found[0].groups()
        return cls(
            tuple(match[1] for match in found),
            int(window) if window else None,
            float(rate) if rate else None,
            time,
            welch=not any(map(_PERIODOGRAM.search, features)),
        )

    @property
    def span(self) -> str:
        """Such as "2048 samples at 51200 Hz"."""
        length = f"{self.window} samples" if self.window else "the recording"
        rate = f" at {self.rate:.8g} Hz" if self.rate else ""
        return length + rate + (f" timed by {self.time}" if self.time else "")

    def __str__(self) -> str:
        return f"features of {self.span}, from {listing(self.channels)}"
