"""Rows of time, wavelength and flux, as sncosmo and SNANA keep them."""

from typing import Any

import astropy.units as u
import numpy as np

from .._arrays import Floats
from ..spectra import FLAM, Spectra
from .columns import Column, Header, Rows, column, find_header
from .grids import check_axis, scatter
from .options import Options
from .text import TextFile

_ORDER = ("time", "wavelength", "flux")


def recognises(file: TextFile) -> bool:
    if header := find_header(file):
        if header.has("wavelength"):
            return True
        if not header.has("flux") or header.has("band"):
            return False
    rows = [row.cells() for row in file.rows[:2]]
    if len(rows) < 2 or not len(rows[0]) == len(rows[1]) == 3:
        return False
    return rows[0][0] == rows[1][0] or rows[0][1] == rows[1][1]


def read(file: TextFile, options: Options, *, error_column: bool = False) -> Spectra:
    rows = Rows(file, _header(file, error_column))
    time, wavelength, flux, views = _in_order(rows) or _in_any_order(rows)
    return options.spectra(
        time,
        wavelength,
        flux,
        time_unit=rows.unit("time", u.day, options.time_unit),
        wavelength_unit=rows.unit("wavelength", u.AA, options.wavelength_unit),
        flux_unit=rows.unit("flux", FLAM, options.flux_unit),
        **views,
    )


def _header(file: TextFile, error_column: bool) -> Header:
    """The file's own header, or else the usual order with any units that a comment gives."""
    header = find_header(file)
    if header and header.has("wavelength"):
        if not header.has("flux"):
            header.columns = [
                c._replace(role="flux") if c.role == "luminosity" else c for c in header.columns
            ]
        if header.has("flux"):
            return header
    first = file.first_row()
    stated = [[column(cell) for cell in line.cells()[:4]] for line in file.preamble[-3:]]
    units = next(
        (
            [c.unit for c in line]
            for line in reversed(stated)
            if len(line) == 3 and line[0].role == "time"
        ),
        [None] * 3,
    )
    columns = [Column(role, role, unit) for role, unit in zip(_ORDER, units, strict=True)]
    return Header(first, columns + [Column("error", None)] * error_column, first)


def _in_order(rows: Rows) -> tuple[Floats, Floats, Floats, dict[str, Any]] | None:
    """The usual layout, in which wavelength changes fastest on one grid, needs no sorting."""
    time, wavelength = rows["time"], rows["wavelength"]
    length = int((time != time[0]).argmax()) or time.size
    if time.size % length or any(role in rows for role in ("view", "cos_theta", "theta", "phi")):
        return None
    time, wavelength = time.reshape(-1, length), wavelength.reshape(-1, length)
    epochs = time[:, 0]
    if (time != time[:, :1]).any() or (wavelength != wavelength[0]).any():
        return None
    if not (epochs[1:] > epochs[:-1]).all():
        return None
    check_axis(rows.file, wavelength[0], "wavelength", rows.start)
    return epochs, wavelength[0], rows["flux"].reshape(-1, length).copy(), {}


def _in_any_order(rows: Rows) -> tuple[Floats, Floats, Floats, dict[str, Any]]:
    view, views = rows.views()
    time, epoch = np.unique(rows.finite("time"), return_inverse=True)
    wavelength, point = np.unique(rows.finite("wavelength"), return_inverse=True)
    shape = (int(view.max()) + 1, time.size, wavelength.size)
    spectrum = view * time.size + epoch
    cells = np.unique(spectrum * wavelength.size + point)
    if cells.size < shape[0] * shape[1] * shape[2]:
        spectra, lengths = np.unique(cells // wavelength.size, return_counts=True)
        row = int(np.flatnonzero(spectrum == spectra[lengths.argmin()])[-1])
        problem = (
            f"time {rows['time'][row]:g} has {lengths.min()} of the {wavelength.size} wavelengths"
            if lengths.min() < wavelength.size
            else "the views have different times"
        )
        raise rows.error(
            f"{problem}. Rows of time, wavelength and flux must fill one grid. "
            "Is the file cut short?",
            row,
        )
    flux, conflict = scatter([view, epoch, point], shape, rows["flux"])
    if conflict is not None:
        message = "an earlier row gives another flux for this time and wavelength. Remove one."
        raise rows.error(message, conflict)
    return time, wavelength, flux, views
