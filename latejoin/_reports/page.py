"""Rendering a report: one file, with everything inline and all of the users' text escaped."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from latejoin_core import __version__
from latejoin_core.files import PathLike, replacing
from latejoin_core.names import counted, printable

MISSING = "–"


def write_page(path: PathLike, template: str, **facts: object) -> None:
    page = environment().get_template(template).render(version=__version__, **facts)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def in_two(finding: str) -> tuple[str, str]:
    """A finding's first clause, for the headline, and the rest of it as a sentence."""
    headline, rest = [*re.split("[.:] ", finding.removesuffix("."), maxsplit=1), ""][:2]
    return headline, rest and f"{rest[0].upper()}{rest[1:]}."


def number(value: float | None, digits: int = 4) -> str:
    """A measurement to so many significant digits, with an exponent only where one helps."""
    if value is None or value != value:
        return MISSING
    whole = 10**digits - 0.5 <= abs(value) < 1e12
    return (f"{value:,.0f}" if whole else f"{value + 0.0:,.{digits}g}").replace("-", "−")


def apart_from(value: float, other: float, digits: int = 4) -> str:
    """Like `number`, with more digits where it would otherwise read the same as `other`."""
    while digits < 9 and value != other and number(value, digits) == number(other, digits):
        digits += 1
    return number(value, digits)


def cell(value: object) -> str:
    """A table's cell: counts with separators, fractions with three decimals, None as a dash."""
    if value is None or value != value:
        return MISSING
    if isinstance(value, str):
        return value
    return (f"{value:,.3f}" if isinstance(value, float) else f"{value:,}").replace("-", "−")


def percent(share: float | None) -> str:
    """A share that is neither none nor all never rounds to 0% or 100%."""
    if share is None or share != share:
        return MISSING
    if 0 < share < 0.01 or 0.99 < share < 1:
        return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"
    return f"{share:.0%}"


def with_code(message: str) -> Markup:
    """A message for the terminal, with its commands and flags set as code, and so kept whole."""
    text = str(escape(printable(message)))
    return Markup(re.sub(r"`([^`]+)`|(--[a-z-]+)", r"<code>\1\2</code>", text))


def _visible(value: object) -> object:
    """Escaping leaves control characters and direction overrides, which can disguise a name."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for each in (apart_from, cell, counted, number, percent, with_code):
        templates.filters[each.__name__] = each
    return templates
