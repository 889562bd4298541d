"""What the caller says about a file, and the step from a reader's arrays to a model."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import astropy.units as u
import numpy as np

from .._arrays import Floats
from ..curves import LightCurves
from ..errors import InputError
from ..spectra import FLAM, Spectra, flux_conversion
from .text import MAX_VALUES

AnyModel = Spectra | LightCurves
# A file with several models gives a loader for each name, so that they are read one at a time.
Loaders = dict[str, Callable[["Options"], AnyModel]]

# No code steps by this many days, and none by fewer seconds.
LONGEST_STEP = 1000.0
NO_SCALE = (
    "it has no absolute scale. Pass peak_magnitude= (its absolute peak B), "
    "or distance= and flux_unit= if you know them."
)
_GAP_MAGNITUDE = 90.0


@dataclasses.dataclass(frozen=True)
class Options:
    """The arguments of `read`, parsed. A unit or distance here overrides the format's own."""

    name: str
    distance: Any = None
    time_unit: Any = None
    wavelength_unit: Any = None
    flux_unit: Any = None
    system: str | Mapping[str, str] | None = None
    peak_magnitude: float | None = None
    max_values: int = MAX_VALUES

    @property
    def sets_scale(self) -> bool:
        """Whether the caller has said how bright a model without an absolute scale is."""
        given = (self.distance, self.flux_unit, self.peak_magnitude)
        return any(value is not None for value in given)

    def spectra(
        self,
        time: Any,
        wavelength: Any,
        flux: Any,
        *,
        time_unit: Any = u.day,
        wavelength_unit: Any = u.AA,
        flux_unit: Any = FLAM,
        distance: Any = None,
        **metadata: Any,
    ) -> Spectra:
        """Spectra from plain arrays in the format's units. ``flux`` is not copied."""
        wavelength_unit = self.wavelength_unit or wavelength_unit
        flux_unit = self.flux_unit or flux_unit
        # A format's own distance does not apply once the caller has said that it holds luminosities.
        if self.distance is not None or flux_conversion(flux_unit).is_luminosity:
            distance = self.distance
        return Spectra(
            self._days(time, time_unit),
            wavelength if wavelength_unit is u.AA else wavelength << wavelength_unit,
            flux if flux_unit is FLAM else flux << flux_unit,
            distance,
            name=self.name,
            **metadata,
        )

    def light_curves(
        self,
        time: Floats,
        magnitudes: Mapping[str, Floats],
        *,
        time_unit: Any = u.day,
        systems: Mapping[str, str] | None = None,
        **metadata: Any,
    ) -> LightCurves:
        """Light curves from magnitudes whose gaps may be written as 99.999 or 0.0."""
        values = np.array(list(magnitudes.values()))
        size = np.abs(values)
        values[size >= _GAP_MAGNITUDE] = np.nan
        # Only in a curve normalised to its peak is 0.0 a magnitude.
        if ((size > 10) & (size < _GAP_MAGNITUDE)).sum() >= ((size > 0) & (size < 5)).sum():
            values[size == 0] = np.nan
        if np.isnan(values).all():
            raise InputError("every magnitude in it is a gap.")
        if self.distance is not None:
            values -= 5 * np.log10(self.distance.to_value(u.pc) / 10)
        system = self.system
        if not isinstance(system, str):
            stated = {band: name for band, name in (systems or {}).items() if band in magnitudes}
            system = {**stated, **(system or {})}
        return LightCurves(
            self._days(time, time_unit),
            dict(zip(magnitudes, values, strict=True)),
            system,
            name=self.name,
            **metadata,
        )

    def _days(self, time: Any, unit: Any) -> Floats:
        unit = self.time_unit or unit
        days = np.asarray(time, dtype=float)
        if unit is not u.day:
            return np.asarray(unit.to(u.day, days))
        if (
            self.time_unit is None
            and days.size > 1
            and LONGEST_STEP < np.ptp(days) / days.size < np.inf
        ):
            raise InputError(
                f"its times run to {days.max():g}, which cannot be days. "
                "If they are seconds, pass time_unit='s'."
            )
        return days
