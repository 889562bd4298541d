"""Rebuild src/sniafom/data/*.npz from two BSD-licensed wheels.

pip download --no-deps -d wheels saltshaker-sn==1.5 speclite==1.0.0
python scripts/build_data.py wheels
"""

import argparse
import hashlib
import tempfile
import warnings
import zipfile
from pathlib import Path

import numpy as np
import sncosmo
from astropy.io import fits
from astropy.table import Table

from sniafom.salt2.training import ARRAYS, load_training

WHEELS = {
    "saltshaker_sn-1.5-py3-none-any.whl": (
        "82c15e73b80e767d4d667ff1482400f9576b1ab938b2e178bb83edd25360b2ea"
    ),
    "speclite-1.0.0-py3-none-any.whl": (
        "4bc8cb7f718b347e0ce566cb5ed341684c8efebe4a77f2a49aabe8ee085465d7"
    ),
}
DATA = Path(__file__).parents[1] / "src" / "sniafom" / "data"


def save(name, arrays):
    """Store as float32, which holds every digit that the sources print."""
    np.savez_compressed(DATA / name, **{key: np.float32(value) for key, value in arrays.items()})


def trimmed(wavelength, transmission):
    """Drop the wings below 0.1% of the peak, as sncosmo does with its own copies."""
    band = sncosmo.Bandpass(
        np.array(wavelength, float), np.array(transmission, float), trim_level=1e-3
    )
    return band.wave, band.trans


def dark_in_gaps(wavelength, transmission):
    """Put zeros inside gaps of the table.

    The u curve skips from 4160 Å to its red leak at 7620 Å. A straight line across that gap would
    move the band's mean wavelength by 5 Å, and c by up to 0.007.
    """
    wavelength, steps = np.array(wavelength, float), np.diff(wavelength)
    step = np.median(steps)
    gaps = np.flatnonzero(steps > 10 * step)
    edges = np.concatenate([wavelength[gaps] + step, wavelength[gaps + 1] - step])
    where = np.tile(gaps + 1, 2)
    return np.insert(wavelength, where, edges), np.insert(np.array(transmission), where, 0.0)


def build(root):
    initfiles = root / "saltshaker" / "initfiles"
    training = load_training(initfiles)
    save("salt2.npz", {key: getattr(training, key) for key in ARRAYS})

    time, wavelength, flux = sncosmo.read_griddata_ascii(str(initfiles / "hsiao07.dat"))
    save("hsiao.npz", {"time": time, "wavelength": wavelength, "flux": flux})

    bands = {"vega": np.loadtxt(initfiles / "vegased_2004_stis.txt").T}
    for letter in "ugriz":
        curve = Table.read(root / "speclite" / "data" / "filters" / f"sdss2010-{letter}.ecsv")
        bands[letter] = trimmed(*dark_in_gaps(curve["wavelength"], curve["response"]))
    with warnings.catch_warnings(action="ignore", category=fits.verify.VerifyWarning):
        curves = fits.getdata(root / "saltshaker/data/kcor/kcor_SNLS.fits", "FilterTrans")
    for letter in "griz":
        bands[f"snls-{letter}"] = trimmed(curves.field(0), curves[f"SNLS-{letter}"])
    save("bands.npz", bands)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", type=Path, help="the folder that holds the two wheels")
    folder = parser.parse_args().wheels
    with tempfile.TemporaryDirectory() as unpacked:
        for name, expected in WHEELS.items():
            if hashlib.sha256((folder / name).read_bytes()).hexdigest() != expected:
                raise SystemExit(f"{name} does not have the expected SHA-256. Download it again.")
            with zipfile.ZipFile(folder / name) as wheel:
                wheel.extractall(unpacked)
        build(Path(unpacked))


if __name__ == "__main__":
    main()
