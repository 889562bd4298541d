"""Units as files and command lines spell them."""

import functools
import re
from typing import Any

import astropy.units as u

from ..errors import InputError

L_LAMBDA = u.erg / u.s / u.AA
L_NU = u.erg / u.s / u.Hz
F_NU = L_NU / u.cm**2

_SPELLINGS = {
    **dict.fromkeys(("a", "å", "aa", "ang", "angstrom", "angstroms"), "Angstrom"),
    **dict.fromkeys(("d", "day", "days"), "d"),
    **dict.fromkeys(("s", "sec", "second", "seconds"), "s"),
    **dict.fromkeys(("h", "hr", "hour", "hours"), "h"),
    **dict.fromkeys(("um", "micron", "microns"), "um"),
    **{name.lower(): name for name in ("erg", "cm", "nm", "Hz", "Jy", "pc", "kpc", "Mpc", "deg")},
    "ergs": "erg",
    "degrees": "deg",
}
_NAME = re.compile(r"[^\W\d_²³¹]+")
_QUANTITY = re.compile(r"\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*(.*)")


def as_unit(unit: Any, name: str) -> Any:
    """An astropy unit from a unit or its spelling. ``A`` is Å, not ampere."""
    try:
        return _parse(unit) if isinstance(unit, str) else u.Unit(unit)
    except (TypeError, ValueError, ArithmeticError, RecursionError):
        raise InputError(
            f"{name} {str(unit)[:60]!r} is not a unit. "
            "Write it like 'd', 'nm' or 'erg/s/cm2/Angstrom'."
        ) from None


@functools.lru_cache(maxsize=128)
def _parse(text: str) -> Any:
    if len(text) > 200 or re.search(r"\d{4}", text):  # astropy would work out 10**9999999999.
        raise ValueError(text)
    text = _NAME.sub(lambda word: _SPELLINGS.get(word[0].lower(), word[0]), text)
    # astropy warns about a second slash, which is how this field writes its units.
    first, *divisors = re.split(r"/(?![^()]*\))", text)
    unit = functools.reduce(lambda unit, part: unit / u.Unit(part), divisors, u.Unit(first))
    unit.decompose()  # Overflows here, if it is going to.
    return unit


def as_distance(distance: Any) -> Any:
    """A positive length, from a Quantity or a string such as ``"1 Mpc"``."""
    length = distance
    try:
        if isinstance(distance, str) and (match := _QUANTITY.fullmatch(distance)):
            length = float(match[1]) * _parse(match[2])
        if length.isscalar and 0 < length.to_value(u.pc) < float("inf"):
            return length
    except (AttributeError, TypeError, ValueError, ArithmeticError):
        pass
    raise InputError(f"distance must be one positive length such as '1 Mpc', got {distance!r}.")
