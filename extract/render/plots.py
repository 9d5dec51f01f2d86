"""The look that all figures share, and their files."""

from __future__ import annotations

import io
import unicodedata
import warnings
from collections.abc import Callable, Mapping

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, PercentFormatter

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, GREEN, RED, GREY = "#0072B2", "#009E73", "#D55E00", "#666666"

_STYLE = {
    "text.parse_math": False,  # A user's `$x$` is a word.
    "svg.hashsalt": "rolerules",
    "pdf.fonttype": 42,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 4,
}


def rendered(plots: Mapping[str, Callable[[], Figure]]) -> dict[str, bytes]:
    """Each figure as SVG and as PDF, by file name."""
    files = {}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, plot in plots.items():
            figure = plot()
            # Saving would otherwise lay the figure out anew, by drawing it twice for each format.
            figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
            figure.set_layout_engine(None)
            is_respelled = False
            for suffix, undated, shows in (
                ("svg", {"Date": None}, str.isprintable),
                ("pdf", {"CreationDate": None}, _is_drawn),
            ):
                is_respelled |= _respell(figure, shows)
                page = "tight" if is_respelled else None  # It then grows to hold the longer names.
                stream = io.BytesIO()
                # In SVG, text stays text, so that a browser can find a font for any script.
                with matplotlib.rc_context({"svg.fonttype": "none"}):
                    figure.savefig(stream, format=suffix, metadata=undated, bbox_inches=page)
                files[f"{name}.{suffix}"] = stream.getvalue()
    return files


def _is_drawn(character: str) -> bool:
    """A PDF has only the figure's font, and older matplotlib sets every script left to right."""
    if character.isascii():
        return True
    glyph = get_font(findfont(FontProperties())).get_char_index(ord(character))
    return bool(glyph) and unicodedata.bidirectional(character) not in ("R", "AL")


def _respell(figure: Figure, shows: Callable[[str], bool]) -> bool:
    """Write as its code point each character that would not show, and say whether there was any."""
    is_changed = False

    def spelled(text: str) -> str:
        nonlocal is_changed
        hidden = {ord(c): f"<U+{ord(c):04X}>" for c in set(text) if not shows(c)}
        is_changed |= bool(hidden)
        return text.translate(hidden)

    for axis in figure.findobj(Axis):
        names = [label.get_text() for label in axis.get_ticklabels()]
        if (respelled := [*map(spelled, names)]) != names:
            axis.set_ticks(axis.get_ticklocs(), respelled)
    for text in figure.findobj(Text):  # Outside the axes' labels, a newline is the figure's own.
        text.set_text("\n".join(map(spelled, text.get_text().split("\n"))))
    return is_changed


def as_shares(axes: Axes, label: str) -> None:
    axes.set(ylabel=label, ylim=(-0.02, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(axis="y", alpha=0.25)
