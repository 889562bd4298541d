"""Colors and helpers that all plots share. Nothing here touches matplotlib's global settings."""

from typing import Any

try:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError("Plots need matplotlib. Run: pip install 'sniafom[plot]'") from error

# Okabe and Ito's palette, which readers with any common color blindness can tell apart.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, BLACK, GRAY = "#E69F00", "#56B4E9", "#000000", "#777777"
COLORS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")

# Keyword arguments that make a user's text appear as it was typed.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def series_style(index: int) -> dict[str, Any]:
    """A color and a marker for the n-th series. The first 56 pairs all differ."""
    return {"color": COLORS[index % len(COLORS)], "marker": MARKERS[index % len(MARKERS)]}


def figure_or_new(fig: Figure | None, size: tuple[float, float]) -> Figure:
    """``fig``, or a new pyplot figure of ``size`` inches."""
    if fig is not None:
        return fig
    import matplotlib.pyplot as plt

    return plt.figure(figsize=size, layout="constrained")


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6, 4.5)) -> Axes:
    """``ax``, or the only axes of a new figure."""
    return figure_or_new(None, size).add_subplot() if ax is None else ax


def bright_up(ax: Axes) -> None:
    """Make a magnitude axis run bright-up, however often it is drawn on."""
    ax.yaxis.set_inverted(True)


def plain_legend(
    owner: Axes | Figure, handles: list[Any], labels: list[str], **options: Any
) -> Any:
    """A legend whose labels appear as typed, even with dollar signs or a leading underscore."""
    options.setdefault("frameon", False)
    options.setdefault("fontsize", "small")
    legend = owner.legend(handles, [" "] * len(labels), **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **PLAIN)
    return legend
