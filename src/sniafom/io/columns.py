"""Tables whose header names their columns: what each column is, and the views that they hold."""

import collections
import dataclasses
import functools
import itertools
import re
import unicodedata
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np

from .._arrays import Floats, Ints
from ..bands import BESSELL, SDSS, canonical_name
from ..errors import InputError
from .grids import check_finite, observers
from .text import Line, TextFile, is_number, to_number
from .units import as_unit

_NAMES = {
    "time": "time times t phase epoch day days age mjd jd texp trest tdays timedays",
    "wavelength": "wavelength wavelengths wave lambda lam wl λ frequency freq nu",
    "flux": "flux flam flambda fnu llambda lnu",
    "luminosity": "luminosity lum l lbol loglbol bol mbol bolometric uvoir",
    "band": "band filter bandpass passband flt",
    "magnitude": "magnitude mag m absmag absolutemagnitude mabs",
    "system": "system magsys zpsys",
    "view": "view viewingangle angle direction los observer dirbin",
    "cos_theta": "costheta cosangle cos mu cosθ",
    "theta": "theta θ inclination",
    "phi": "phi φ",
    "weight": "weight weights solidangle",
    "model": "model",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_LONGEST = 10_000  # Characters in a header.
_LABELS = ("band", "system", "view", "model")
_SDSS_ALIASES = {f"{band}{mark}": band for band in SDSS for mark in ("s", "'", "_sdss")} | {
    f"sdss_{band}": band for band in SDSS
}
_BRACKETED_UNIT = re.compile(r"(.*?)\s*(?:\[([^\[\]]*)\]|\((?!theta|θ)(.*)\))")
_UNIT_WORD = re.compile(r"d|days?|s|sec|seconds?|h|hr|hours?|nm|um|microns?|cm|hz|deg|rad")
_MAGNITUDE_OF = re.compile(r"(?:(?:abs_?)?mag[_ ]?|m_)(.+)|(.+?)[_ ]?mag|(.+)[-_ ]band", re.I)
_ERROR = re.compile(r"err|sig|unc|^e_|^d[A-Z]$|^unnamed|^index$|^$", re.I)


class Column(NamedTuple):
    """``role`` is a key of `_NAMES`, "curve" for a band's magnitudes, or None."""

    name: str
    role: str | None
    unit: Any = None


@dataclasses.dataclass
class Header:
    """The line that names a table's columns, and the first row below it."""

    line: Line
    columns: list[Column]
    start: Line | None
    meta: dict[str, Any] = dataclasses.field(default_factory=dict)

    def has(self, *roles: str) -> bool:
        """Whether there is a column for each of these roles."""
        return set(roles) <= {column.role for column in self.columns}

    @property
    def has_known_band(self) -> bool:
        """Whether a column holds Bessell or SDSS magnitudes."""
        return any(c.role == "curve" and c.name in BESSELL + SDSS for c in self.columns)


def band_name(text: str) -> str:
    """A band's name without the marks of a magnitude around it, as in ``M_B`` or ``Bmag``."""
    if match := _MAGNITUDE_OF.fullmatch(text):
        text = match[1] or match[2] or match[3]
    return canonical_name(_SDSS_ALIASES.get(text if "'" in text else text.lower(), text))


@functools.lru_cache(maxsize=1024)
def column(cell: str) -> Column:
    """What a cell of a header says."""
    name, unit = cell[:100].strip(), None
    if match := _BRACKETED_UNIT.fullmatch(name):
        name, unit = match[1], (match[2] or match[3] or None)
    words = re.findall(r"[^\W_]+", name.lower()) or [""]
    if (
        len(words) > 1
        and _UNIT_WORD.fullmatch(words[-1])
        and words[0] in _ROLES
        and words[0] != "m"
    ):
        unit, words = unit or words[-1], words[:-1]
    band = band_name(name)
    if band in BESSELL + SDSS:
        return Column(band, "curve", unit)
    if (role := _ROLES.get("".join(words))) is None and _ERROR.search(name):
        return Column(name, None)
    # "days since explosion", "rest wavelength"
    for word in () if role else (words[0], words[-1]):
        if len(word) > 2 and _ROLES.get(word) in ("time", "wavelength", "flux", "luminosity"):
            role = role or _ROLES[word]
    if role is None and words[0] == "t" and len(words) > 1:
        role = "time"
    if role == "view" and str(unit).lower() in ("deg", "degrees", "rad"):
        role = "theta"
    return Column(name if role else band, role or "curve", unit)


def find_header(file: TextFile, any_bands: bool = False) -> Header | None:
    """The last line above the numbers that names a time and something measured at it."""
    fallback = None
    first_row = (
        file.rows[0]._replace(text=file.rows[0].text[: 10 * _LONGEST]) if file.rows else None
    )
    # Rows that are mostly text count as preamble, so the header may be near either end of it.
    positions = range(len(file.preamble))
    for position in sorted({*positions[:100], *positions[-100:]}, reverse=True):
        line = file.preamble[position]
        if len(line.text) > _LONGEST:
            continue
        header = Header(line, [column(cell) for cell in line.cells()], None)
        measured = any(map(header.has, ("magnitude", "flux", "luminosity")))
        if not header.has("time") or not (measured or header.has_known_band or any_bands):
            continue
        width = len(header.columns)
        if first_row and len(first_row.cells(width)) == width:
            return _complete(file, header, position)
        if not line.is_comment and fallback is None:
            fallback = header, position
    return fallback and _complete(file, *fallback)


def _complete(file: TextFile, header: Header, position: int) -> Header:
    """Add the first row, and the units that ECSV or a line below the names gives."""
    width = len(header.columns)
    for line in file.preamble[position + 1 :] + file.rows[:1]:
        cells = line.cells(width)
        is_units = not any(map(is_number, cells)) and any(
            _UNIT_WORD.fullmatch(cell.strip("[]()")) for cell in cells
        )
        if not line.is_comment and not is_units and any(map(str.isalnum, line.text)):
            header.start = line
            break
        if is_units and len(cells) == width:
            header.columns = [
                old._replace(unit=old.unit or cell.strip("[]()-") or None)
                for old, cell in zip(header.columns, cells, strict=True)
            ]
    if file.preamble[0].text.lstrip().startswith("%ECSV"):
        _add_ecsv(file, header, file.preamble[:position])
    return header


def _add_ecsv(file: TextFile, header: Header, comments: list[Line]) -> None:
    from astropy.table import meta

    try:
        described = meta.get_header_from_yaml([line.text for line in comments[1:]])
        header.columns = [
            old._replace(unit=entry["unit"]) if isinstance(entry.get("unit"), str) else old
            for old, entry in zip(header.columns, described["datatype"], strict=True)
        ]
        header.meta = dict(described.get("meta", {}))
    except (meta.YamlParseError, ValueError, TypeError, KeyError, AttributeError):
        raise file.error(
            "its ECSV header is damaged or lists other columns.", comments[0]
        ) from None


class Rows:
    """The numbers below a header. Labels are stored as codes."""

    def __init__(self, file: TextFile, header: Header) -> None:
        self.file, self.columns, self.meta = file, header.columns, header.meta
        self.start = header.start or file.first_row()
        names = [c.name if c.role == "curve" else c.role for c in self.columns]
        for name, count in collections.Counter(names).items():
            if count > 1 and name not in (None, "luminosity"):
                message = f"{count} columns give the {name}. Remove or rename all but one."
                raise file.error(message, header.line)
        self._codes: dict[int, dict[str, int]] = {}
        self.curves: dict[int, Column] = {}
        cells = file.cells(self.start, len(self.columns))
        for i, (one, cell) in enumerate(zip(self.columns, cells, strict=True)):
            is_remark = (
                one.role == "curve" and one.name not in BESSELL + SDSS and not is_number(cell)
            )
            if one.role in (None, *_LABELS) or is_remark:
                self._codes[i] = collections.defaultdict(itertools.count().__next__)
            elif one.role == "curve":
                self.curves[i] = one
        converters = {i: codes.__getitem__ for i, codes in self._codes.items()}
        self.values = file.numbers(len(self.columns), self.start, converters)
        # A table of many models asks for the same columns once for each.
        self._finite: set[str] = set()
        self._labels: dict[str, tuple[list[str], Ints]] = {}
        self._index = {one.role: i for i, one in enumerate(self.columns)}

    def __contains__(self, role: str) -> bool:
        return role in self._index

    def __getitem__(self, role: str) -> Floats:
        return self.values[:, self._index[role]]

    def finite(self, role: str) -> Floats:
        """A column that may have no gaps."""
        if role not in self._finite:
            check_finite(self.file, self[role], role, self.start)
            self._finite.add(role)
        return self[role]

    def unit(self, role: str, default: Any, override: Any = None) -> Any:
        """The unit that the header states for a column, unless the caller has overridden it."""
        stated = self.columns[self._index[role]].unit
        if override is not None or stated is None:
            return override or default
        try:
            return as_unit(stated, f"the unit of the {role}")
        except InputError as error:
            if role == "time" and re.match(r"(days?|d|mjd|jd)\b|rest", str(stated), re.I):
                return u.day
            raise self.file.error(f"{error} Correct the header, or pass {role}_unit=.") from None

    def labels(self, role: str) -> tuple[list[str], Ints]:
        """The distinct labels of a column, and each row's place among them."""
        if role not in self._labels:
            self._labels[role] = self._decode(role)
        return self._labels[role]

    def _decode(self, role: str) -> tuple[list[str], Ints]:
        spellings = [text.strip().strip('"') for text in self._codes[self._index[role]]]
        codes = self[role].astype(int)
        used = np.bincount(codes) > 0
        inverse = (np.cumsum(used) - 1)[codes]
        found = list(itertools.compress(spellings, used))
        if "" in found:
            row = int((inverse == found.index("")).argmax())
            raise self.error(f"the {role} is missing. Correct or remove the row.", row)
        if all(map(is_number, found)):
            found = keys = [f"{to_number(text):.12g}" for text in found]
            distinct = sorted(set(keys), key=float)
        else:
            keys = [unicodedata.normalize("NFKC", text).rstrip(".") for text in found]
            keys = keys if role == "band" else [key.casefold() for key in keys]
            distinct = list(dict.fromkeys(keys))
        places = {key: place for place, key in enumerate(distinct)}
        first_spelling = dict(zip(reversed(keys), reversed(found), strict=True))
        return [first_spelling[key] for key in distinct], np.array([places[k] for k in keys])[
            inverse
        ]

    def error(self, message: str, row: int) -> InputError:
        """An error to raise about one row."""
        return self.file.error(message, self.file.row(row, self.start))

    def views(self, chosen: Any = slice(None)) -> tuple[Ints, dict[str, Any]]:
        """The view of each chosen row, and the views' directions and weights."""
        keys = self._view_keys
        view = np.zeros(self["time"][chosen].size, int)
        if not keys:
            return view, {}
        for key in keys.values():
            distinct, inverse = np.unique(key[chosen], return_inverse=True)
            _, first, view = np.unique(
                view * distinct.size + inverse, return_index=True, return_inverse=True
            )
        metadata = {name: key[chosen][first] for name, key in keys.items() if name != "view"}
        if "weight" in self:
            weights = self.finite("weight")[chosen]
            metadata["weights"] = weights[first]
            if (differs := weights != weights[first][view]).any():
                row = np.arange(len(self.values))[chosen][differs.argmax()]
                raise self.error("the weight changes within a view. Give each view one.", int(row))
        elif "cos_theta" in metadata:
            scattered = np.unique(metadata["cos_theta"]).size == first.size and (
                np.unique(metadata.get("phi", 0)).size > 1
            )
            # Directions scattered over the sphere do not stand for rings.
            metadata |= {} if scattered else observers(metadata["cos_theta"])
        return view, metadata

    @functools.cached_property
    def _view_keys(self) -> dict[str, Any]:
        """The columns that tell views apart."""
        keys: dict[str, Any] = {}
        if "view" in self:
            keys["view"] = self.labels("view")[1]
        if "cos_theta" in self:
            keys["cos_theta"] = self.finite("cos_theta")
        elif "theta" in self:
            keys["cos_theta"] = np.cos(self._radians("theta", np.pi))
        if "phi" in self:
            keys["phi"] = self._radians("phi", 2 * np.pi)
        return keys

    def _radians(self, role: str, largest: float) -> Floats:
        angles = self.finite(role)
        unit = self.unit(role, u.deg if np.abs(angles).max() > 1.01 * largest else u.rad)
        return np.asarray(unit.to(u.rad, angles))
