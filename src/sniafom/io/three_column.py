"""Rows of time, wavelength and flux, as sncosmo and SNANA keep them."""

import numpy as np

from .options import AnyModel, Options
from .text import TextFile


def recognises(file: TextFile) -> bool:
    rows = [row.cells() for row in file.rows[:2]]
    return len(rows) == 2 and len(rows[0]) == 3 and rows[0][0] == rows[1][0]


def read(file: TextFile, options: Options) -> AnyModel:
    rows = file.numbers(3)
    time, wavelength = np.unique(rows[:, 0]), np.unique(rows[:, 1])
    grid = np.stack(np.meshgrid(time, wavelength, indexing="ij"), -1).reshape(-1, 2)
    if not np.array_equal(grid, rows[:, :2]):
        raise file.error("its rows do not form a grid of rising times and wavelengths.")
    return options.spectra(time, wavelength, rows[:, 2].reshape(time.size, -1).copy())
