"""Use the figure of merit as the objective of an optimiser.

Usage: python tune_model.py

The explosion is a toy: Arnett's one-zone light curve, radiated as a blackbody that iron lines
blanket in the blue as it cools. Its nickel is off center, so the near side is brighter and faster.
"""

import astropy.constants as const
import astropy.units as u
import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.optimize import differential_evolution

import sniafom
from sniafom.errors import UnscorableError

DAYS = np.arange(0.0, 70.1, 0.5)
WAVELENGTH = np.linspace(2800, 9400, 60)  # Å
SIGMA = const.sigma_sb.cgs.value
HC_OVER_K = (const.h * const.c / const.k_B).to_value(u.AA * u.K)

BOUNDS = {
    "nickel": (0.2, 1.2),  # solar masses
    "diffusion_time": (8, 22),  # days
    "escape_time": (15, 60),  # days, for gamma rays
    "velocity": (5000, 14000),  # km/s, at the photosphere
    "coolest": (4000, 8000),  # K, at which the photosphere recedes instead of cooling
    "blanketing": (0, 4),  # optical depth at 3500 Å and 6000 K
}
START = (0.4, 12, 35, 9000, 6000, 1)


def explosion(parameters, offset=0.08, n_views=5, name="toy"):
    """Spectra in views of equal solid angle, from the values of `BOUNDS` in their order."""
    nickel, diffusion_time, escape_time, velocity, coolest, blanketing = parameters
    cos_theta = (2 * np.arange(n_views) + 1) / n_views - 1
    nearness = 1 + offset * cos_theta[:, None]

    heating = nickel * (6.45e43 * np.exp(-DAYS / 8.8) + 1.45e43 * np.exp(-DAYS / 111.3))  # erg/s
    x2 = (DAYS * nearness / diffusion_time) ** 2
    diffused = (np.exp(-x2) * cumulative_trapezoid(heating * np.exp(x2), x2, initial=0))[:, 2::2]
    days = DAYS[2::2]
    luminosity = nearness * diffused * -np.expm1(-((escape_time / days) ** 2))

    area = 4 * np.pi * (1e5 * velocity * 86400 * days) ** 2
    temperature = (luminosity / (area * SIGMA) + coolest**4)[..., None] ** 0.25
    x = HC_OVER_K / (WAVELENGTH * temperature)
    blackbody = 15 / np.pi**4 * x**4 / np.expm1(x) / WAVELENGTH
    depth = blanketing * (3500 / WAVELENGTH) ** 5 * (6000 / temperature) ** 2
    spectra = luminosity[..., None] * blackbody * np.exp(-depth) * (u.erg / u.s / u.AA)
    return sniafom.Spectra(
        days, WAVELENGTH, spectra, name=name, cos_theta=cos_theta, explosion_time=0
    )


def loss(parameters):
    try:
        return 1 - sniafom.evaluate(explosion(parameters), workers=1).f
    except UnscorableError:
        return 1.0


def tune():
    # f is flat wherever all fits fail, so a global method does better than a gradient.
    options = {"x0": START, "popsize": 8, "maxiter": 30, "polish": False, "seed": 1}
    return differential_evolution(loss, list(BOUNDS.values()), **options)


if __name__ == "__main__":
    print(sniafom.evaluate(explosion(START, name="first guess")), end="\n\n")
    best = tune()
    print(f"After {best.nfev} evaluations:")
    for key, value in zip(BOUNDS, best.x, strict=True):
        print(f"  {key} = {value:.4g}")
    print()
    print(sniafom.evaluate(explosion(best.x, name="tuned")).explain())
