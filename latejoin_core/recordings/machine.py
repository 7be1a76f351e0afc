"""What a site says of its own machine and recorder, and how a user writes that."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.names import feature_key, listing, printable, quoted

SHORTEST_WINDOW = 8  # samples
LINES_EXAMPLE = "--lines outer=3.585,inner=5.415"

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_SECONDS_IN = {"ms": 1e-3, "s": 1, "sec": 1, "min": 60}
_MOST_LINES = 32
_ORDERS = 0.01, 1000  # the lowest and the highest


@dataclass(frozen=True)
class Seconds:
    seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:g} s"


Window: TypeAlias = int | Seconds  # so many samples, or so long
Speed: TypeAlias = float | str  # turns a minute, or where each recording states them


@dataclass(frozen=True)
class Line:
    name: str
    order: float  # its frequency, in multiples of the shaft's

    def __post_init__(self) -> None:
        if not _ORDERS[0] <= self.order <= _ORDERS[1]:
            raise InputError(
                f"The line {quoted(self.name)} is at {self.order:g} times the shaft's speed. Give "
                f"a multiple from {_ORDERS[0]:g} to {_ORDERS[1]:,}, as in {LINES_EXAMPLE}."
            )


@dataclass(frozen=True)
class Machine:
    """It differs from site to site, so no feature's name holds it, and it is never shared."""

    speed: Speed | None = None
    lines: tuple[Line, ...] = ()
    window: Window | None = None
    channels: tuple[str, ...] = ()  # as chosen
    rate: float | None = None  # as last read, for a recording that states none
    channel_count: int = 1  # as last read

    def __post_init__(self) -> None:
        """A stored bundle's are held to what a user may choose."""
        speed_of(self.speed)
        window_of(self.window)
        rate_of(self.rate)
        if not 1 <= self.channel_count <= limits.MAX_FEATURES:
            raise InputError(f"A recording has 1 to {limits.MAX_FEATURES:,} channels.")

    def updated(self, choice: Callable[[str], str | None]) -> "Machine":
        """With what the user has chosen, by the name of its flag."""
        channels = channel_list(choice("channels"))
        return replace(
            self,
            speed=speed_of(choice("speed")) or self.speed,
            lines=lines_of(choice("lines")) or self.lines,
            window=window_of(choice("window")) or self.window,
            channels=channels or self.channels,
            rate=rate_of(choice("rate")) or self.rate,
            channel_count=len(channels) or self.channel_count,
        )

    def lack(self, lines: Sequence[str]) -> str:
        """What is still to be said before a bundle with these lines can judge its recordings."""
        given = {feature_key(line.name) for line in self.lines}
        flags = ["--speed RPM"] if self.speed is None else []
        if not given >= set(map(feature_key, lines)):
            flags.append(printable("--lines " + ",".join(f"{name}=MULTIPLE" for name in lines)))
        if not flags:
            return ""
        return (
            f"needs {' and '.join(flags)}, for this machine. The bundle judges by fault lines, and "
            "only a site's own bundle remembers where they lie. In Python, use `table_options`."
        )


def channel_list(text: str | None) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, (text or "").split(","))))


def window_of(given: object) -> Window | None:
    """From 2048 or "1s"."""
    if given is None:
        return None
    amount, unit = _amount_and_unit(given)
    if 0 < amount < limits.MAX_MAGNITUDE and unit in _SECONDS_IN:
        return Seconds(amount * _SECONDS_IN[unit])
    if amount >= SHORTEST_WINDOW and amount.is_integer() and not unit:
        return int(amount)
    raise InputError(
        f"A window is a whole number of samples, at least {SHORTEST_WINDOW}, or a time such as 1s "
        f"or 250ms. It cannot be {quoted(str(given))}."
    )


def samples_in(window: Window | None, rate: float | None) -> int | None:
    if not isinstance(window, Seconds):
        return window
    if not rate:
        raise InputError(f"states no rate, which a window of {window} needs. Give it with --rate.")
    samples = round(window.seconds * rate)
    if samples < SHORTEST_WINDOW:
        raise InputError(f"has fewer than {SHORTEST_WINDOW} samples in {window}. Raise --window.")
    return samples


def rate_of(given: object) -> float | None:
    """From 51200 or "51.2kHz"."""
    if given is None:
        return None
    amount, unit = _amount_and_unit(given)
    if 0 < amount < limits.MAX_MAGNITUDE and unit in ("", "hz", "khz"):
        return float(f"{amount}e3") if unit == "khz" else amount
    raise InputError(
        f"A rate is the number of samples a second, above 0. It cannot be {quoted(str(given))}."
    )


def speed_of(given: object) -> Speed | None:
    """From 1797, "29.95Hz" or a column's name."""
    if given is None:
        return None
    amount, unit = _amount_and_unit(given)
    if 0 < amount < limits.MAX_MAGNITUDE and unit in ("", "rpm", "hz"):
        return amount * 60 if unit == "hz" else amount
    if isinstance(given, str) and re.match(r"\s*[^\W\d]", given):
        return given.strip()
    raise InputError(
        "The speed is the shaft's turns a minute, such as 1797, or the name of a column or "
        f"variable that holds them. It cannot be {quoted(str(given))}."
    )


def lines_text(lines: Mapping[Any, Any]) -> str:
    return ",".join(f"{name}={order}" for name, order in lines.items())


def lines_of(given: object) -> tuple[Line, ...]:
    """From a mapping or "outer=3.585,inner=5.415". Sorted, so that their order does not matter."""
    if given is None:
        return ()
    text = lines_text(given) if isinstance(given, Mapping) else str(given)
    pair = r"\s*([^=,;\s][^=,;]*?)\s*=\s*(\d*[.,]?\d+)\s*(?:[,;]|\s|$)"
    if not re.fullmatch(rf"(?:{pair})+\s*", text):
        raise InputError(
            f"Cannot read the lines {quoted(text)}. Give each fault a name and a multiple of the "
            f"shaft's speed, as in {LINES_EXAMPLE}."
        )
    lines = [Line(name, float(order.replace(",", "."))) for name, order in re.findall(pair, text)]
    names = {feature_key(line.name) for line in lines}
    orders = {line.order for line in lines}
    if not len(names) == len(orders) == len(lines) <= _MOST_LINES:
        raise InputError(
            f"Give up to {_MOST_LINES} lines, each with a name and a multiple of its own, not "
            f"{listing(f'{line.name}={line.order:g}' for line in lines)}."
        )
    return tuple(sorted(lines, key=lambda line: feature_key(line.name)))


def _amount_and_unit(given: object) -> tuple[float, str]:
    """0 if it is no number."""
    found = re.fullmatch(rf"({_NUMBER}) ?([a-z]*)", str(given).strip().lower())
    return (float(found[1]), found[2]) if found else (0.0, "")
