"""Read an SNANA SIMLIB: a log of visits, with their sky, seeing and zero points."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._files import PathLike
from ..bands import Band, default_system, get_band, zero_point_flux
from ..errors import InputError
from ..io.text import MAX_VALUES, Line, TextFile
from .schedules import ObservingLog, Visits

_KEY_AND_VALUE = re.compile(r"\b([A-Z_]+):\s*(\S+)")
_FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
_PSF_UNITS = ("PIXEL_SIGMA", "SIGMA_PIXELS", "ARCSEC_FWHM", "NEA_PIXEL")
_SKY_UNITS = ("ADU_PER_PIXEL", "ADU_PER_SQARCSEC")


def read_simlib(
    path: PathLike, bands: Mapping[str, Any], *, max_values: int = MAX_VALUES
) -> ObservingLog:
    """Read an SNANA SIMLIB as the ``schedule`` of a `Survey`.

    A field's MWEBV and PEAKMJD are used where it has them; redshifts come from the survey's rate.

    Parameters
    ----------
    path : path
    bands : mapping of letter to band
        A SIMLIB's letters are private to it, so say what each is: a built-in name, an sncosmo name
        or a Bandpass. Visits in other letters are left out, and counted in ``left_out``. Zero
        points are taken as Vega for the built-in UBVRI, and as AB for every other band.
    max_values : int
        A file with more numbers than this is refused.
    """
    if not isinstance(bands, Mapping) or not bands:
        raise InputError("bands must map the SIMLIB's letters to bands, as in {'g': 'sdssg'}.")
    curves = {letter: get_band(band) for letter, band in bands.items()}
    distinct = list(dict.fromkeys(curves.values()))
    known = {letter: (distinct.index(band), _to_ab(band)) for letter, band in curves.items()}
    header: dict[str, str] = {}
    entries: list[dict[str, str]] = []
    rows, left_out = [], Counter[str]()
    with TextFile(path, max_values) as file:
        for line in file.lines(Line(1, "")):
            words = line.text.partition("#")[0].split()
            if words and words[0].upper() == "S:":
                if not entries:
                    raise file.error("a visit comes before the first LIBID:.", line)
                if len(words) > 3 and words[3] not in known:
                    left_out[words[3]] += 1
                    continue
                visit = _visit(file, line, words, header | entries[-1], known)
                rows.append((len(entries) - 1, *visit))
                file.check_size(12 * len(rows), line)
                continue
            keys = dict(_KEY_AND_VALUE.findall(" ".join(words).upper()))
            file.parse([keys.get(key, "0") for key in ("MWEBV", "PEAKMJD", "PIXSIZE")], line)
            if "LIBID" in keys:
                entries.append({})
            (entries[-1] if entries else header).update(keys)
        if not rows:
            letters = f"only in the letters {' '.join(left_out)}" if left_out else "no 'S:' rows"
            raise file.error(f"it has no visit in {' '.join(known)} ({letters}). Check bands.")
        if "END_LIBID" in entries[0] and "END_LIBID" not in entries[-1]:
            raise file.error("its last LIBID has no END_LIBID. Is the file cut short?")
        owner, time, band, *noise = np.transpose(rows)
        used, owner = np.unique(owner.astype(int), return_inverse=True)
        mwebv, peak = (
            np.array(file.parse([entries[i].get(key, "0") for i in used], Line(1, "")))
            for key in ("MWEBV", "PEAKMJD")
        )
    log = Visits(owner, time, band.astype(np.int64), *noise).take(np.lexsort((time, owner)))
    # SNANA writes zero or −9 for what it does not know.
    mwebv, peak = np.where(mwebv > 0, mwebv, 0), np.where(peak > 0, peak, np.nan)
    return ObservingLog(tuple(distinct), log, mwebv, peak, dict(left_out))


def _to_ab(band: Band) -> float:
    return (
        1.0
        if band.bandpass or len(band.name) > 1
        else zero_point_flux(band, default_system(band.name))
    )


def _visit(
    file: TextFile,
    line: Line,
    words: list[str],
    keys: dict[str, str],
    known: dict[str, tuple[int, float]],
) -> tuple[float, int, float, float, float]:
    """The date, band, sky noise, flux per photoelectron and error floor of one row."""
    psf_unit, sky_unit = keys.get("PSF_UNIT", _PSF_UNITS[0]), keys.get("SKYSIG_UNIT", _SKY_UNITS[0])
    if psf_unit not in _PSF_UNITS or sky_unit not in _SKY_UNITS:
        raise file.error(f"PSF_UNIT must be one of {_PSF_UNITS}, and SKYSIG_UNIT of {_SKY_UNITS}.")
    width = 10 if psf_unit == "NEA_PIXEL" else 12
    if len(words) < width:
        raise file.error(f"a visit needs {width - 1} values, but has {len(words) - 1}.", line)
    time, gain, read_noise, sky, *psf, zero_point, floor = file.parse(
        [words[1], *words[4:width]], line
    )
    per_arcsec = psf_unit == "ARCSEC_FWHM" or sky_unit == "ADU_PER_SQARCSEC"
    (pixel,) = file.parse([keys.get("PIXSIZE", "0")], line)
    if per_arcsec and not 1e-3 < pixel < 1e3:
        raise file.error("its units are per arcsecond, so the LIBID needs a PIXSIZE:.", line)
    sizes = (gain, read_noise, sky, *psf, zero_point, floor, abs(time))
    if not (
        all(0 <= size < 1e9 for size in sizes) and min(gain, psf[0]) > 1e-9 and zero_point < 99
    ):
        raise file.error(
            "a visit needs a positive gain and PSF, and no negative or NaN value.", line
        )
    area = psf[0] if psf_unit == "NEA_PIXEL" else _noise_equivalent_area(*psf)
    if psf_unit == "ARCSEC_FWHM":
        area /= (_FWHM_PER_SIGMA * pixel) ** 2
    if sky_unit == "ADU_PER_SQARCSEC":
        sky *= pixel
    band, to_ab = known[words[3]]
    count = 10 ** (-0.4 * zero_point) * to_ab
    noise = count * math.sqrt(area) * math.hypot(sky, read_noise / gain)
    return time, band, noise, count / gain, 0.4 * math.log(10) * floor


def _noise_equivalent_area(inner: float, outer: float, ratio: float) -> float:
    """1 / ∫ PSF² for two Gaussians whose central heights are 1 and ``ratio``."""
    a, b = inner**2, outer**2
    return 4 * math.pi * (a + ratio * b) ** 2 / (a + ratio**2 * b + 4 * ratio * a * b / (a + b))
