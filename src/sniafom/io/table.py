"""Magnitudes in any table with a header: wide (time, U, B, ...) or long (time, band, magnitude)."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import astropy.units as u
import numpy as np

from ..curves import LightCurves
from . import three_column
from .columns import Header, Rows, band_name, column, find_header
from .grids import GREY, scatter
from .options import AnyModel, Loaders, Options
from .text import TextFile


def recognises(file: TextFile) -> bool:
    return find_header(file) is not None and not three_column.recognises(file)


def read(file: TextFile, options: Options) -> AnyModel | Loaders:
    rows = magnitude_rows(file)
    if "model" not in rows:
        return light_curves(rows, options)
    names, model = rows.labels("model")
    order = np.argsort(model, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(model[order])) + 1)
    return {
        name: functools.partial(light_curves, rows, chosen=group)
        for name, group in zip(names, groups, strict=True)
    }


def magnitude_rows(file: TextFile) -> Rows:
    """The rows of a table whose header shows that it holds magnitudes."""
    header = find_header(file) or find_header(file, any_bands=True)
    if header is None:
        raise file.error(
            "no header above this row names a time column. "
            "Add one such as 'time U B V R' or 'time band magnitude'.",
            file.first_row(),
        )
    if problem := _problem(header):
        raise file.error(problem, header.line)
    return Rows(file, header)


def _problem(header: Header) -> str | None:
    if header.has("band", "magnitude") or (header.has_known_band and not header.has("band")):
        return None
    if header.has("wavelength"):
        return "it holds spectra, not magnitudes. Use format='three-column'."
    if header.has("band") or header.has("flux"):
        return "it has no column of magnitudes. Give 'time band magnitude', or a column per band."
    if header.has("luminosity"):
        return GREY
    if header.has("magnitude") or not header.has("curve"):
        return "it names no band. Add a 'band' column, or name each column after its band."
    return None


def light_curves(
    rows: Rows, options: Options, chosen: Any = slice(None), **metadata: Any
) -> LightCurves:
    """The light curves in the chosen rows."""
    time, epoch = np.unique(rows.finite("time")[chosen], return_inverse=True)
    view, views = rows.views(chosen)
    indices, shape = [view, epoch], [int(view.max()) + 1, time.size]
    if "band" in rows:
        names, band = rows.labels("band")
        bands = [band_name(name) for name in names]
        indices, shape = [*indices, band[chosen]], [*shape, len(bands)]
        values = rows["magnitude"][chosen]
        units = [next(c.unit for c in rows.columns if c.role == "magnitude")] * len(bands)
    else:
        bands = [curve.name for curve in rows.curves.values()]
        values = rows.values[chosen][:, list(rows.curves)]
        units = [curve.unit for curve in rows.curves.values()]
    rows.file.check_size(shape[0] * shape[1] * len(bands))
    _check_bands(rows.file, bands)
    grid, conflict = scatter(indices, shape, values)
    if conflict is not None:
        raise rows.error(
            "an earlier row gives other magnitudes for this time. "
            "Remove one, or tell them apart with a 'view' or 'model' column.",
            int(np.arange(len(rows.values))[chosen][conflict]),
        )
    return options.light_curves(
        time,
        {name: grid[:, :, i] for i, name in enumerate(bands) if column(name).role == "curve"},
        time_unit=rows.unit("time", u.day, options.time_unit),
        systems=_systems(rows, bands, units, chosen),
        **views,
        **metadata,
    )


def _check_bands(file: TextFile, bands: list[str]) -> None:
    if len(set(bands)) < len(bands):
        raise file.error(f"two of its bands, {' '.join(bands[:20])}, have one meaning. Rename one.")
    if {"b", "v"} & set(bands) and not {"B", "V"} & set(bands):
        raise file.error(
            "its bands b and v are in lower case, so u, r and i could be Bessell or SDSS bands. "
            "Write Bessell bands as U B V R I, and SDSS bands as u g r i z."
        )


def _systems(rows: Rows, bands: list[str], units: list[Any], chosen: Any) -> dict[str, str]:
    """The magnitude systems that the table states, in its metadata, units or a column."""
    stated = rows.meta.get("systems")
    systems = dict(stated) if isinstance(stated, Mapping) else {}
    systems = {band: name for band, name in systems.items() if isinstance(name, str)}
    for band, unit in zip(bands, units, strict=True):
        name = str(unit).lower().replace("mag", "").strip(" ()")
        if name in ("ab", "vega"):
            systems[band] = name
    if "system" in rows:
        names, system = rows.labels("system")
        if "band" in rows:
            pairs = set(zip(rows.labels("band")[1][chosen], system[chosen], strict=True))
        else:
            pairs = set(itertools.product(range(len(bands)), np.unique(system[chosen])[:2]))
        used = {bands[band]: names[code] for band, code in pairs}
        if len(used) < len(pairs):
            raise rows.file.error("a band is given in several magnitude systems. Use one.")
        systems |= used
    return systems
