"""Drawing a report's pictures, in one style and without pyplot."""

import base64
import io
import re
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib import style
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.markers import MarkerStyle
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from matplotlib.transforms import Affine2D

from latejoin._reports.page import number
from latejoin_core.names import printable

INK, MUTED, GREY, RULE = "#17212b", "#566270", "#9aa5b1", "#e3e7ec"
# The colours of Okabe and Ito and of Tol, chosen to stay apart under colour blindness.
BLUE, VERMILION, GREEN, PURPLE = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
COLOURS = (BLUE, VERMILION, GREEN, PURPLE, "#e69f00", "#332288", "#56b4e9", "#882255")
MARKERS = ("o", "^", "s", "D", "v", "P", "X")  # one fewer than the colours, so 56 pairs differ
HALF_WIDTH = (4.8, 3.3)  # inches: two fit side by side, and one is still legible on a phone

_STYLE = {
    "text.parse_math": False,  # a class may be called "$5 part"
    "svg.fonttype": "none",  # the browser sets the text, so every script has its glyphs
    "svg.hashsalt": "latejoin",  # the same report twice is the same file
    "font.size": 10,
    "text.color": INK,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.edgecolor": GREY,
    "axes.labelcolor": MUTED,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.8,
}
# No wider than DejaVu Sans, with which matplotlib lays the text out.
_FONTS = "-apple-system, BlinkMacSystemFont, 'Segoe UI', Helvetica, Arial, sans-serif"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_STYLING = threading.Lock()  # matplotlib's settings belong to the whole process


@dataclass(frozen=True)
class Picture:
    source: str  # a data URL
    description: str  # for a reader who cannot see it


@dataclass(frozen=True)
class Mark:
    """A colour with a shape, so that nothing is told by colour alone."""

    colour: str
    marker: str = "o"

    @property
    def outline(self) -> str:
        """The shape as the points of an SVG polygon, within ±7."""
        shape = MarkerStyle(self.marker)
        # Curves are flattened to the nearest unit, so the shape must be large.
        enlarged = shape.get_transform() + Affine2D().scale(100)
        corners = np.asarray(shape.get_path().to_polygons(enlarged)[0])
        corners *= (6.0, -6.0) / np.abs(corners).max()
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in corners)


def mark(place: int) -> Mark:
    return Mark(COLOURS[place % len(COLOURS)], MARKERS[place % len(MARKERS)])


def picture(
    draw: Callable[[Figure], object], description: str, size: tuple[float, float] = HALF_WIDTH
) -> Picture:
    """Have `draw` fill an empty figure. The caller's own matplotlib settings play no part."""
    drawing = io.StringIO()
    with _STYLING, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=size, layout="constrained")
        draw(figure)
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(drawing, format="svg", dpi=220, metadata=unsigned)
    svg = _NOT_XML.sub("\ufffd", drawing.getvalue())
    svg = svg[svg.index("<svg") :].replace("*{", f"text{{font-family:{_FONTS}!important}}*{{", 1)
    encoded = base64.b64encode(svg.encode()).decode()
    return Picture(f"data:image/svg+xml;base64,{encoded}", description)


def shortened(name: str, most: int = 22) -> str:
    """A user's name for a label. Long names often differ only at the end, so both ends stay."""
    text = printable(name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis whose limits are set. matplotlib's own labels need mathtext."""
    decades = np.ptp(np.log10(axis.get_view_interval()))
    steps = (1.0,) if decades > 3 else (1.0, 3.0) if decades > 2 else (1.0, 2.0, 5.0)
    axis.set_major_locator(LogLocator(subs=steps, numticks=6 if decades > 3 else 12))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(
        FuncFormatter(lambda value, _: number(value) if value < 1e6 else f"{value:.0e}")
    )
