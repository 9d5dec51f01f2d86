"""The look that all figures share, and their files."""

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
BLUE = "#0072B2"
GREEN = "#009E73"
RED = "#D55E00"
GREY = "#666666"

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
    """Draw each figure in the shared style, and return its SVG and its PDF by file name."""
    files = {}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, plot in plots.items():
            figure = plot()
            # Saving would otherwise lay the figure out anew, by drawing it twice for each format.
            figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
            figure.set_layout_engine(None)
            is_respelled = _respell(figure, str.isprintable)
            files[f"{name}.svg"] = _saved(figure, "svg", {"Date": None}, is_respelled)
            is_respelled |= _respell(figure, _shows_in_pdf)
            files[f"{name}.pdf"] = _saved(figure, "pdf", {"CreationDate": None}, is_respelled)
    return files


def _saved(figure: Figure, suffix: str, metadata: dict[str, None], is_respelled: bool) -> bytes:
    page = "tight" if is_respelled else None  # A tight page grows to hold the longer names.
    stream = io.BytesIO()
    # In SVG, text stays text, so that a browser can find a font for any script.
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(stream, format=suffix, metadata=metadata, bbox_inches=page)
    return stream.getvalue()


def _shows_in_pdf(character: str) -> bool:
    """Reject what the font lacks, and right-to-left text, which older matplotlib sets backwards."""
    if character.isascii():
        return True
    glyph = get_font(findfont(FontProperties())).get_char_index(ord(character))
    return bool(glyph) and unicodedata.bidirectional(character) not in ("R", "AL")


def _respell(figure: Figure, shows: Callable[[str], bool]) -> bool:
    """Write as its code point each character that would not show, and say whether there was any."""
    is_changed = False

    def spelled(text: str) -> str:
        nonlocal is_changed
        code_points = {ord(c): f"<U+{ord(c):04X}>" for c in set(text) if not shows(c)}
        is_changed |= bool(code_points)
        return text.translate(code_points)

    for axis in figure.findobj(Axis):
        names = [label.get_text() for label in axis.get_ticklabels()]
        respelled = [spelled(name) for name in names]
        if respelled != names:
            axis.set_ticks(axis.get_ticklocs(), respelled)
    for text in figure.findobj(Text):  # Keep newlines here: the plot put them there, not a user.
        text.set_text("\n".join(map(spelled, text.get_text().split("\n"))))
    return is_changed


def as_shares(axes: Axes, label: str) -> None:
    """Give a plot a y axis from 0 to 100%, and whole numbers on its x axis."""
    axes.set(ylabel=label, ylim=(-0.02, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(axis="y", alpha=0.25)
