"""Seeded distortions of real models, for the tests and the benchmarks."""

import extinction
import numpy as np
from scipy.interpolate import PchipInterpolator

import sniafom


def real_models(shared):
    """The twelve SEDs of the reference fits."""
    codes = ("artis", "sedona", "stella", "supernu")
    folder = shared / "models"
    paths = [
        folder / f"standart/{m}/spectra_{m}_{c}.txt.gz" for m in ("toy06", "ddc10") for c in codes
    ]
    return [sniafom.read(path) for path in paths + sorted(folder.glob("sncosmo_dat/cmfgen_*"))]


def distorted(model, rng, n_views, n_time=43, n_wave=2499, name=None):
    """Views with a stretch of 0.6–1.6, reddening, a U excess and up to 10% Monte Carlo noise."""
    wavelength = np.linspace(2000, 11000, n_wave)
    time = np.linspace(2.5, 65.5, n_time)
    on_grid = [np.interp(wavelength, model.wavelength, spectrum) for spectrum in model.flux[0]]
    with np.errstate(over="ignore"):
        at = PchipInterpolator(model.time, on_grid)
    dust = extinction.ccm89(wavelength, 3.1, 3.1)
    bump = np.exp(-0.5 * ((wavelength - 3500) / 400) ** 2)
    flux = np.empty((n_views, n_time, n_wave))
    for view in flux:
        age = time / rng.uniform(0.6, 1.6)
        # Before the model's first epoch, let it rise as a fireball.
        view[:] = (
            at(age.clip(*model.time[[0, -1]])) * np.minimum(age / model.time[0], 1)[:, None] ** 2
        )
        view *= 10 ** (-0.4 * (rng.uniform(0, 0.4) * dust + rng.normal(0, 0.2)))
        view *= 1 + rng.uniform(0, 1) * bump
        view *= 1 + rng.uniform(0, 0.1) * rng.standard_normal(view.shape)
    return sniafom.Spectra(time, wavelength, flux, name=name)
