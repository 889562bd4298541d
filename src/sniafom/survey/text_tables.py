"""Text tables with named columns of both text and numbers, as survey releases write them."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import itemgetter

import numpy as np

from .._arrays import Floats
from ..io.text import Line, TextFile, to_number

MAX_VALUES = 10**8
_MAX_TITLE_LINES = 300


def header_cells(line: Line) -> list[str]:
    """A header's column names in lower case, without units."""
    return [cell.lower().split(" [")[0].split(" (")[0].strip() for cell in line.cells()]


def find_header(
    lines: Iterable[Line], comments: Sequence[Line], is_header: Callable[[list[str]], bool]
) -> Line | None:
    """The first line that names the columns, or else the last comment that does."""
    candidates = itertools.chain(itertools.islice(lines, _MAX_TITLE_LINES), comments[::-1])
    return next((line for line in candidates if is_header(header_cells(line))), None)


class TextTable:
    """The wanted columns of some lines. Faulty lines become gaps, and are noted in `faults`.

    ``wanted`` gives the lower-case spellings of each column, the preferred one first.
    """

    def __init__(
        self,
        file: TextFile,
        header: Sequence[str],
        lines: Iterable[Line],
        wanted: Mapping[str, Sequence[str]],
    ) -> None:
        positions = {}
        for name, spellings in wanted.items():
            spelling = next((word for word in spellings if word in header), None)
            if spelling is None:
                continue
            if header.count(spelling) > 1:
                raise file.error(f"two columns are named {spelling}. Rename or remove one.")
            positions[name] = header.index(spelling)
        width = len(header)
        pick = itemgetter(*positions.values(), 0, 0)  # Two or more, to always get a tuple.
        self.faults: dict[int, str] = {}
        self._line_numbers: list[int] = []
        rows: list[tuple[str, ...]] = []
        for line in lines:
            cells = line.cells(width)
            if len(cells) != width:
                self.faults[len(rows)] = f"line {line.number} has {len(cells)} columns, not {width}"
                cells = [*cells[:2], *[""] * width]
            rows.append(pick(cells))
            self._line_numbers.append(line.number)
        if not rows:
            raise file.error("it has a header but no rows. Is it cut short?")
        self._cells = dict(zip(positions, zip(*rows, strict=True), strict=False))

    def __contains__(self, name: str) -> bool:
        return name in self._cells

    def __len__(self) -> int:
        return len(self._line_numbers)

    def text(self, name: str) -> list[str]:
        # The cap keeps one endless cell from widening a whole array of strings.
        return [cell[:200] for cell in self._cells[name]]

    def numbers(self, name: str) -> Floats:
        """A column as floats, with NaN for gaps and faults."""
        cells = self._cells[name]
        try:
            return np.fromiter(map(to_number, cells), float, len(cells))
        except ValueError:
            return np.array([self._number(cell, row, name) for row, cell in enumerate(cells)])

    def refuse_faults(self, file: TextFile) -> None:
        """Raise an error for the first fault in the columns that were read."""
        if self.faults:
            raise file.error(f"{self.faults[min(self.faults)]}. Correct it, or start it with #.")

    def _number(self, cell: str, row: int, name: str) -> float:
        try:
            return to_number(cell)
        except ValueError:
            fault = f"line {self._line_numbers[row]} has {cell[:40]!r} for {name}, not a number"
            self.faults.setdefault(row, fault)
            return np.nan
