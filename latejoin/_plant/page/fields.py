"""The values of an address or a form."""

import math

from starlette.datastructures import ImmutableMultiDict

from latejoin_core.errors import InputError
from latejoin_core.names import quoted

_LARGEST_COUNT = 10**15


class Fields:
    def __init__(self, values: ImmutableMultiDict) -> None:
        self.values = values

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def text(self, name: str) -> str:
        value = self.values.get(name)
        return value if isinstance(value, str) else ""

    def texts(self, *without: str) -> dict[str, str]:
        return {name: self.text(name) for name in self.values if name not in without}

    def number(self, name: str) -> float:
        try:
            number = float(self.text(name))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self._unusable(name)
        return number

    def count(self, name: str, default: int | None = None) -> int:
        if default is not None and name not in self:
            return default
        number = self.number(name)
        if not (number.is_integer() and 0 <= number < _LARGEST_COUNT):
            raise self._unusable(name)
        return int(number)

    def _unusable(self, name: str) -> InputError:
        return InputError(
            f"{quoted(self.text(name))} is no possible value for {quoted(name)}. "
            "Start again from the list of machines."
        )
