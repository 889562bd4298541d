"""Text tables as codes and people save them: compression, separators, titles and a size limit."""

import csv
import importlib
import io
import itertools
import lzma
import math
import os
import re
import stat
import sys
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import numpy as np

from .._arrays import Floats
from .._files import PathLike
from ..errors import ReadError

MAX_VALUES = 10**9
COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
HDF5, FITS = b"\x89HDF\r\n\x1a\n", b"SIMPLE  "

_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_CODECS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma", b"\x28\xb5\x2f\xfd": _ZSTD}
_FORMAT_SUFFIX = re.compile(
    r"(?<=.)\.(txt|dat|e?csv|tsv|tab|out|mag|sed|json|h5|hdf5|fits?)$", re.I
)
_CHUNK = 2**17
_MAX_LINE = 2**24
_MAX_HEAD = 10_000
_MAX_BYTES_PER_VALUE = 64

_GAPS = frozenset({"", "-", "--", "---", "...", "na", "n/a", "#n/a", "null", "none"})
# Fortran writes 1.5D0, and drops the letter from a three-digit exponent: 1.5-100.
_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])(?:[dD](?=[-+]?\d)|(?=[-+]\d{3}$))")
# A spreadsheet's error is a bad cell, not the start of a comment.
_ERRORS = r"N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?"
_SPREADSHEET_ERROR = re.compile(f"#(?:{_ERRORS})")
_COMMENT = re.compile(f'"?#(?!{_ERRORS})')
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_QUOTED = re.compile(r'"[^"]*"')
_WORD = re.compile(r'"[^"]*"|\S+(?: (?:\[[^\[\]]*\]|\([^()]*\))(?!\S))?')
_FILLER = " \t\xa0,;|\x1a"

Converters = Mapping[Any, Callable[[str], float]]


class Line(NamedTuple):
    """A line that is not blank. ``text`` is without the ``#`` of a comment."""

    number: int
    text: str
    is_comment: bool = False

    def cells(self, width: int | None = None) -> list[str]:
        """Split at the separator that the line uses; ``width`` settles what tabs leave open."""
        text = _COMMENT.split(self.text, 1)[0] if "#" in self.text else self.text
        bare = _QUOTED.sub("", text) if '"' in text else text
        separator = _separator(bare)
        if separator in (None, "\t"):
            if "[" in text or "(" in text or '"' in text:
                words = [word.strip('"') for word in _WORD.findall(text)]
            else:
                words = text.split()
            if separator is None or len(words) == width:
                return self._with_decimal_points(words)
        if '"' in text and len(text) < csv.field_size_limit():
            parts = next(csv.reader([text], delimiter=str(separator), skipinitialspace=True))
        else:
            parts = text.split(separator)
        cells = [part.strip() for part in parts]
        if separator == "\t" and width is None:
            cells = [word for cell in cells for word in _split_numbers(cell)]
        while len(cells) > (width or 0) and not cells[-1]:
            cells.pop()
        if separator == "," and ('"' not in text or any(map(_THOUSANDS.fullmatch, cells))):
            return cells
        return self._with_decimal_points(cells)

    def _with_decimal_points(self, cells: list[str]) -> list[str]:
        # Beside a decimal point, a comma may group thousands, so it is left to be refused.
        if "," not in self.text or any("." in cell and is_number(cell) for cell in cells):
            return cells
        pointed = [cell.replace(",", ".") for cell in cells]
        return [new if is_number(new) else old for old, new in zip(cells, pointed, strict=True)]


def _separator(text: str) -> str | None:
    return next((mark for mark in ";|\t," if mark in text), None)


def _split_numbers(cell: str) -> list[str]:
    words = cell.split()
    return words if all(map(is_number, words)) else [cell]


def to_number(cell: str) -> float:
    """The value of a cell, NaN for a gap. Raises `ValueError` for anything else."""
    try:
        if "_" not in cell:
            return float(cell)
    except ValueError:
        if cell.lower() in _GAPS:
            return math.nan
        return float(_FORTRAN_EXPONENT.sub("e", cell.replace("−", "-")))
    raise ValueError(cell)


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, as opposed to text or nothing."""
    try:
        to_number(cell)
    except ValueError:
        return False
    return cell.lower() not in _GAPS


def plain_name(path: Path) -> str:
    """The file's name without a compression suffix."""
    return path.stem if path.suffix.lower() in COMPRESSION_SUFFIXES else path.name


def model_name(path: Path) -> str:
    """The file's name without the suffixes of its compression and format."""
    return _FORMAT_SUFFIX.sub("", plain_name(path))


def find(folder: Path, name: str) -> Path | None:
    """The file of this name in a folder, plain or compressed."""
    base = os.path.join(folder, name)
    paths = (base + suffix for suffix in ("", *COMPRESSION_SUFFIXES))
    return next((Path(path) for path in paths if os.path.isfile(path)), None)


class TextFile:
    """A plain or compressed UTF-8 file, read in pieces. Use it in a ``with`` block.

    Every failure is a `ReadError` that names the file and, where there is one, the line.

    Attributes
    ----------
    path : Path
    signature : bytes
        The first eight bytes, decompressed. HDF5 and FITS files are left to `binary`.
    preamble : list of Line
        Comments, titles and headers above the first row of numbers.
    rows : list of Line
        The first few rows from there on.
    """

    def __init__(self, path: PathLike, max_values: int = MAX_VALUES) -> None:
        self.path = Path(path)
        self.max_values = max_values
        self.signature = b""
        self.preamble: list[Line] = []
        self.rows: list[Line] = []
        self._counted = False
        self._compressed = False
        self._size = 0
        self._rest = self._stream()
        self._start: list[str] | None = []
        try:
            self._read_head(self._start)
        except BaseException:
            self._rest.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._rest.close()

    def error(self, message: str, line: Line | None = None) -> ReadError:
        """An error to raise about this file."""
        where = "" if line is None else f", line {line.number}"
        return ReadError(f"{self.path}{where}: {message}")

    def sibling(self, name: str) -> "TextFile":
        """Open the file of this name in the same folder, plain or compressed."""
        return TextFile(find(self.path.parent, name) or self.path.with_name(name), self.max_values)

    def check_size(self, n_values: float, line: Line | None = None) -> None:
        """Refuse a count of values that is past the limit."""
        if n_values > self.max_values:
            raise self.error(
                f"it holds more than the limit of {self.max_values:,} values. "
                "Raise max_values if you have the memory.",
                line,
            )

    def first_row(self) -> Line:
        """The first row of numbers, which must exist."""
        if self.rows:
            return self.rows[0]
        if self.signature in (HDF5, FITS):
            raise self.error("it is an HDF5 or FITS file, not text. Check the format.")
        raise self.error("it has no rows of numbers. Is it cut short, or another kind of file?")

    def lines(self, start: Line | None = None) -> Iterator[Line]:
        """Each line from ``start`` on that is neither blank nor a comment."""
        for number, text in self._blocks(start):
            yield from _data_lines(text.split("\n"), number)

    def row(self, index: int, start: Line | None = None) -> Line | None:
        """The line behind row ``index`` of `numbers`, for an error message."""
        return next(itertools.islice(self.lines(start or self.first_row()), index, None), None)

    def cells(self, line: Line, width: int) -> list[str]:
        """The cells of a line that must have ``width`` of them."""
        cells = line.cells(width)
        if len(cells) != width:
            raise self.error(
                f"expected {width} columns but found {len(cells)}. "
                "Is the file cut short, or a value missing?",
                line,
            )
        return cells

    def parse(self, cells: Iterable[str], line: Line) -> list[float]:
        """The numbers in these cells of a line, with NaN for gaps."""
        values = []
        for cell in cells:
            try:
                values.append(to_number(cell))
            except ValueError:
                message = f"{cell[:40]!r} is not a number. Correct it, or start the line with #."
                raise self.error(message, line) from None
        return values

    def numbers(
        self,
        width: int,
        start: Line | None = None,
        converters: Converters | None = None,
    ) -> Floats:
        """All rows from ``start`` (by default the first) on, as an (n_row, width) array.

        ``converters`` turn the text in the columns of their keys into numbers.
        """
        start = start or self.first_row()
        separator = _separator(start.text.partition("#")[0].replace("\t", " "))
        buffer = bytearray()  # Grows in place, where joining blocks would need twice the memory.
        for number, text in self._blocks(start):
            block = _parse_quickly(text, width, separator, converters)
            if block is None:
                lines = _data_lines(text.split("\n"), number)
                block = np.array([self._parse_row(line, width, converters) for line in lines])
            self.check_size(len(buffer) // 8 + block.size)
            buffer += block.data
        return np.frombuffer(buffer).reshape(-1, width)

    def text(self) -> str:
        """The whole file."""
        return "".join(self._chunks())

    def binary(self) -> Path | IO[bytes]:
        """The file as h5py and astropy can open it."""
        if not self._compressed:
            return self.path
        with self._open() as stream:
            size = 0
            while block := stream.read(_CHUNK):
                size += len(block)
                # Beside the fluxes there may be packet counts and headers.
                self.check_size((size - 2**20) / 16)
        with self._open() as stream:
            return io.BytesIO(stream.read())

    def _parse_row(self, line: Line, width: int, converters: Converters | None) -> list[float]:
        cells = self.cells(line, width)
        for i, convert in (converters or {}).items():
            cells[i] = str(convert(cells[i]))
        return self.parse(cells, line)

    @contextmanager
    def _open(self) -> Iterator[io.BufferedReader]:
        failures: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error, lzma.LZMAError)
        try:
            status = self.path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise self.error("it is not a regular file. Give the path of one.")
            self._size = status.st_size
            with ExitStack() as stack:
                stream = stack.enter_context(open(self.path, "rb"))
                start = stream.peek(8)
                name = next((_CODECS[key] for key in _CODECS if start.startswith(key)), None)
                if name:
                    self._compressed = True
                    codec = importlib.import_module(name)
                    failures += (getattr(codec, "ZstdError", OSError),)
                    stream = stack.enter_context(codec.open(stream))
                yield stream
        except FileNotFoundError:
            raise self.error("there is no such file. Check the path.") from None
        except ImportError:
            raise self.error(f"decompress it first, or install {name}.") from None
        except failures as error:
            hint = " Is it damaged or cut short?" if self._compressed else ""
            raise self.error(f"it cannot be read ({error}).{hint}") from None

    def _stream(self) -> Generator[str, None, None]:
        with self._open() as stream:
            self.signature = stream.peek(8)[:8]
            if self.signature in (HDF5, FITS):
                return
            # A value takes two characters or more, so a short plain file needs no counting.
            is_short = not self._compressed and self._size <= 2 * self.max_values
            allowance = self._size if is_short else self.max_values // 100
            with io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace") as text:
                while chunk := text.read(_CHUNK):
                    if "\0" in chunk:
                        raise self.error("it is binary, or not UTF-8. Save it as UTF-8 text.")
                    allowance -= len(chunk)
                    if allowance < 0:
                        self._count_values()
                    end = text.readline(_MAX_LINE)
                    allowance -= len(end)
                    yield chunk + end

    def _count_values(self) -> None:
        """Refuse a file past the limit, in one pass that keeps nothing."""
        if self._counted:
            return
        size = words = fields = 0
        with self._open() as stream:
            while block := stream.read(_CHUNK):
                codes = np.frombuffer(block, np.uint8)
                blank = codes <= ord(" ")
                size += len(block)
                words += int(np.count_nonzero(blank[:-1] > blank[1:]))
                fields += sum(int(np.count_nonzero(codes == mark)) for mark in b",;|\n")
                self.check_size(max(words, fields, size / _MAX_BYTES_PER_VALUE))
        self._counted = True

    def _chunks(self) -> Iterator[str]:
        """The text from its start. The first call goes on from where the head ended."""
        start, self._start = self._start, None
        if start is None:
            self._rest.close()
            self._rest = self._stream()
        return itertools.chain(start or (), self._rest)

    def _blocks(self, start: Line | None) -> Iterator[tuple[int, str]]:
        """Runs of whole lines from ``start`` on, each with the number of its first."""
        number, first = 1, start.number if start else 1
        for chunk in self._chunks():
            n_lines = int(np.count_nonzero(np.frombuffer(chunk.encode(), np.uint8) == ord("\n")))
            if len(chunk) - chunk.rfind("\n") > _MAX_LINE:
                message = f"the line is longer than {_MAX_LINE:,} characters."
                raise self.error(message, Line(number + n_lines, ""))
            if first <= number:
                yield number, chunk
            elif first <= number + n_lines:
                yield first, chunk.split("\n", first - number)[-1]
            number += n_lines

    def _read_head(self, kept: list[str]) -> None:
        number = 0
        for chunk in self._rest:
            kept.append(chunk)
            if len(kept) == 1 and chunk.lstrip().startswith("{"):  # JSON has no rows.
                self.signature = b"{"
                return
            for text in _lazy_split(chunk):
                number += 1
                bare = text.strip(_FILLER)
                if _COMMENT.match(bare):
                    if not self.rows:
                        self.preamble.append(Line(number, bare.strip('"').lstrip("#"), True))
                elif bare:
                    line = Line(number, text)
                    (self.rows if self.rows or _is_row(text) else self.preamble).append(line)
                if len(self.rows) == 4 or number == _MAX_HEAD:
                    return
            if len(chunk) > _MAX_LINE or sum(map(len, kept)) > _MAX_LINE:
                return
        if not (self.rows or self.preamble or self.signature in (HDF5, FITS)):
            raise self.error("the file is empty.")


def _parse_quickly(
    text: str, width: int, separator: str | None, converters: Converters | None
) -> Floats | None:
    """The numbers in tidy text; None if it has to be read line by line."""
    from ._scan import scan

    if "#" in text and _SPREADSHEET_ERROR.search(text):
        return None
    if not converters and (block := scan(text, width, separator)) is not None:
        return block
    texts = text.split("\n")
    # NumPy warns about text with no rows.
    if any(line.partition("#")[0].strip() for line in texts):
        with suppress(ValueError):
            block = np.loadtxt(texts, delimiter=separator, ndmin=2, converters=converters or None)
            return block if block.shape[1] == width else None
    return None


def _lazy_split(chunk: str) -> Iterator[str]:
    position = 0
    while position < len(chunk):
        end = chunk.find("\n", position)
        end = len(chunk) if end < 0 else end
        yield chunk[position:end]
        position = end + 1


def _data_lines(texts: list[str], first_number: int) -> Iterator[Line]:
    for number, text in enumerate(texts, first_number):
        bare = text.lstrip(_FILLER)
        if bare and not bare.isspace() and not _COMMENT.match(bare):
            yield Line(number, text)


def _is_row(text: str) -> bool:
    """Whether a line is mostly numbers. A damaged row must count, or it would pass for a title."""
    cells = [cell for cell in Line(0, text[:256]).cells()[:8] if cell.lower() not in _GAPS]
    count = sum(map(is_number, cells))
    return count > 0 and (count == len(cells) or (count > 1 and 2 * count >= len(cells)))
