"""SALT2's own spectra as a model, built straight from the shipped surfaces."""

import numpy as np

import sniafom
from sniafom.salt2 import load_training


def salt2_model(x1=0.0, c=0.0, delta=0.0, dimming=None, **options):
    """A view for each x1, c and offset from the default population's magnitude.

    ``dimming`` maps wavelengths to (view, wavelength) magnitudes.
    """
    training = load_training()
    x1, c, delta = (np.reshape(value, (-1, 1, 1)) for value in (x1, c, delta))
    magnitude = -19.095 - 0.13 * x1 + 3.2 * c + delta - 10.635 + c * training.color_law
    if dimming is not None:
        magnitude = magnitude + dimming(training.wavelength)[:, None]
    flux = (training.templates[0] + x1 * training.templates[1]) * 10 ** (-0.4 * magnitude)
    return sniafom.Spectra(training.phase, training.wavelength, flux, **options)


def without(model, bands):
    """The light curves of a model, less some bands."""
    curves = sniafom.light_curves(model)
    return sniafom.light_curves(curves, [band for band in curves.bands if band not in bands])
