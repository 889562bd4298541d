"""The selection cuts of Diemer et al. (2013), Appendix A.3."""

import numpy as np
from astropy.table import Table

from .sample import OK, column_names, float_columns, text_column


def apply_cuts(
    fits: Table,
    *,
    min_bands: int = 3,
    first_phase: float = 0.0,
    last_phase: float = 10.0,
    min_points: int = 12,
    min_probability: float = 0.01,
) -> Table:
    """Keep the confirmed Type Ia supernovae with reliable fits.

    Only the points that a fit used are counted.

    Parameters
    ----------
    fits : Table
        From `fit_light_curves`.
    min_bands : int
        Bands that must each have a point with a signal-to-noise ratio above 5.
    first_phase, last_phase : float
        There must be a point before the first and one after the second, in rest-frame days.
    min_points : int
    min_probability : float
        Of the fit's χ².

    Returns
    -------
    Table
        The rows that pass. ``meta["cuts"]`` maps each cut to the number of rows that it removed
        from those left by the cuts before it.
    """
    needed = ("n_bands_detected", "first_phase", "last_phase", "n_points", "fit_probability")
    bands, first, last, points, probability = float_columns(fits, needed).values()
    typed = "confirmed_ia" in column_names(fits)
    passes = {
        "no fit": text_column(fits, "status", len(fits), OK) == OK,
        f"fewer than {min_bands} bands with S/N > 5": bands >= min_bands,
        f"no point before {first_phase:+g} d": first < first_phase,
        f"no point after {last_phase:+g} d": last > last_phase,
        f"fewer than {min_points} points": points >= min_points,
        f"fit probability below {min_probability:g}": probability >= min_probability,
        "not a confirmed Type Ia": np.asarray(fits["confirmed_ia"], bool) if typed else True,
    }
    kept, removed = np.ones(len(fits), dtype=bool), {}
    for cut, passed in passes.items():
        removed[cut] = int(kept.sum() - (kept & passed).sum())
        kept &= passed
    sample = fits[kept]
    sample.meta = {**fits.meta, "cuts": removed}
    return sample
