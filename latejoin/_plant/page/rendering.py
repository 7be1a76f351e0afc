"""The templates, on top of the reports' own, and the few words that they need worked out."""

import re
import secrets
from datetime import datetime
from functools import cache
from urllib.parse import quote

from jinja2 import ChoiceLoader, Environment, PackageLoader, PrefixLoader
from markupsafe import Markup, escape
from starlette.responses import HTMLResponse

from latejoin._plant.alarms import OF_SENSORS
from latejoin._plant.page import acts, guard, plots, timelines
from latejoin._reports import page as reports
from latejoin._reports.trust_words import span
from latejoin_core import __version__
from latejoin_core.names import command_line, counted, printable
from latejoin_core.parsing.times import DAY

_UNITS = {"year": 365.25 * DAY, "month": 30.4 * DAY, "day": DAY, "hour": 3600, "minute": 60}


def rendered(name: str, code: int, /, **facts: object) -> HTMLResponse:
    nonce = secrets.token_urlsafe()
    template = _environment().get_template(f"{name}.html")
    html = template.render(nonce=nonce, now=datetime.now(), **facts)
    return HTMLResponse(html, code, guard.headers(nonce))


def compile_templates() -> None:
    for name in _environment().list_templates(filter_func=lambda name: "/" not in name):
        _environment().get_template(name)


def ago(seconds: float) -> str:
    """A clock that is ahead of this computer's gives a negative age."""
    for unit, length in _UNITS.items():
        if abs(seconds) >= 2 * length:
            amount = counted(int(abs(seconds) // length), unit)
            return f"{amount} ago" if seconds > 0 else f"{amount} ahead of this computer"
    return "just now"


def severity(value: float | None) -> str:
    """Two digits, with a last zero too, so that a column of them is even."""
    if value is None or not value < 9.95:
        return reports.number(value, 2)
    return f"{value:.2f}" if value < 1 else f"{value:.1f}"


def with_whole_dates(text: str) -> Markup:
    """A browser would break a date at its hyphens."""
    escaped = str(escape(printable(text)))
    return Markup(re.sub(r"\d{4}-\d\d-\d\d", r'<span class="date">\g<0></span>', escaped))


@cache
def _environment() -> Environment:
    shared = reports.environment()
    assert shared.loader is not None
    loader = ChoiceLoader([PackageLoader(__package__), PrefixLoader({"reports": shared.loader})])
    environment = shared.overlay(loader=loader, auto_reload=False)
    environment.filters = shared.filters | {
        "ago": ago,
        "encoded": quote,
        "severity": severity,
        "span": span,
        "with_whole_dates": with_whole_dates,
    }
    environment.globals = shared.globals | {
        "version": __version__,
        "command_line": command_line,
        "extent": plots.extent,
        "lanes": plots.lanes,
        "SIDE": plots.SIDE,
        "OF_SENSORS": OF_SENSORS,
        "MOST_STRETCHES": timelines.MOST_STRETCHES,
        "TYPED": acts.TYPED,
        "NO_LABEL": acts.NO_LABEL,
    }
    return environment
