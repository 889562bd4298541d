"""Bandpasses and magnitude systems."""

BESSELL = ("U", "B", "V", "R", "I")
SDSS = ("u", "g", "r", "i", "z")
_SNCOSMO_NAMES = {
    **dict(
        zip(("bessellux", "bessellb", "bessellv", "bessellr", "besselli"), BESSELL, strict=True)
    ),
    **{f"sdss{band}": band for band in SDSS},
    **{f"sdss::{band}": band for band in SDSS},
}


def canonical_name(band: str) -> str:
    """The one-letter name of a built-in band; other names stay as they are."""
    return _SNCOSMO_NAMES.get(str(band).lower(), str(band))


def default_system(band: str) -> str:
    """AB for SDSS bands, Vega for the rest."""
    return "ab" if band in SDSS else "vega"
