"""Arrange a file's rows on the axes of a model."""

import numpy as np

from .._arrays import Floats
from .text import Line, TextFile


def check_axis(file: TextFile, values: Floats, name: str, start: Line | None = None) -> None:
    """Refuse a column of times or wavelengths that has a gap or a repeat, naming its line."""
    check_finite(file, values, name, start)
    if (values[1:] > values[:-1]).all():
        return
    order = np.argsort(values, kind="stable")
    repeats = order[1:][values[order[1:]] == values[order[:-1]]]
    if repeats.size:
        row = int(repeats.min())
        message = f"the {name} {values[row]:g} is repeated. Remove or average the repeated rows."
        raise file.error(message, file.row(row, start))


def check_finite(file: TextFile, values: Floats, name: str, start: Line | None = None) -> None:
    """Refuse a column, or a block of them, that has a gap, naming its line."""
    finite = np.isfinite(values)
    if not finite.all():
        row = int(np.argwhere(~finite)[0, 0])
        message = f"a {name} is missing or not finite. Correct or remove the row."
        raise file.error(message, file.row(row, start))
