"""How features were extracted. It is spelled out in their names, so it goes wherever they do.

A table that passes through a spreadsheet keeps it, and so do a bundle and an ONNX model. The
features of fault lines hold only the lines' names, since all else may differ from site to site.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from latejoin_core.names import feature_key, listing

_RMS = re.compile(
    r"(.+) rms of (?:(\d+) samples|the recording)(?: at ([\d.e+-]+) Hz)?(?: timed by (.+))?"
)
_LINE = re.compile(r"(.+) line in the (?:envelope|spectrum)")
_SPECTRAL = re.compile(
    r"( Welch)? (dB at [\d.e+-]+|mean frequency|frequency spread|spectral entropy)"
    r"( Hz| per 1000 samples)?$"
)


@dataclass(frozen=True)
class Extraction:
    channels: tuple[str, ...]
    window: int | None = None  # samples in a record; None for the whole recording
    rate: float | None = None  # samples a second, if known
    time: str | None = None  # the user's choice of a clock, where another would be found without it
    # A stored bundle may name the spectrum of the whole record, with Welch's or in its place.
    welch: bool = True
    periodogram: bool = False

    @classmethod
    def of(cls, features: Collection[str]) -> "Extraction | None":
        """The recipe behind these features, if they came from recordings."""
        found = [
            match for name in features if " rms of " in name and (match := _RMS.fullmatch(name))
        ]
        if not found:
            return None
        _, window, rate, time = found[0].groups()
        spectra = set(map(spectrum_behind, features))
        return cls(
            tuple(match[1] for match in found),
            int(window) if window else None,
            float(rate) if rate else None,
            time,
            welch="welch" in spectra,
            periodogram="periodogram" in spectra,
        )

    @property
    def span(self) -> str:
        """Such as "2048 samples at 51200 Hz"."""
        length = f"{self.window} samples" if self.window else "the recording"
        rate = f" at {self.rate:.8g} Hz" if self.rate else ""
        return length + rate + (f" timed by {self.time}" if self.time else "")

    def __str__(self) -> str:
        return f"features of {self.span}, from {listing(self.channels)}"


def in_order(channels: Iterable[str]) -> tuple[str, ...]:
    """Sorted, so that the order of a file's columns does not matter."""
    return tuple(sorted(channels, key=lambda name: (len(feature_key(name)), feature_key(name))))


def line_features(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(
        f"{line} line in the {view}" for line in lines for view in ("envelope", "spectrum")
    )


def line_names(features: Iterable[str]) -> tuple[str, ...]:
    """Of the fault lines behind these features, if any."""
    found = (_LINE.fullmatch(name) for name in features if " line in the " in name)
    return tuple(dict.fromkeys(match[1] for match in found if match))


def are_recorded(features: Collection[str]) -> bool:
    return bool(Extraction.of(features) or line_names(features))


def spectrum_behind(feature: str) -> str | None:
    """Either "welch" or "periodogram", if the feature is a spectral one."""
    found = _SPECTRAL.search(feature)
    return ("welch" if found[1] else "periodogram") if found else None


def with_common_spectra(offers: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Each site's features, less a kind of spectrum that another site's recordings did not give."""
    kinds = [set(map(spectrum_behind, offer)) for offer in offers if Extraction.of(offer)]
    if all(kind == kinds[0] for kind in kinds):
        return offers
    common = set.intersection(*kinds)
    return [tuple(one for one in offer if spectrum_behind(one) in common) for offer in offers]
