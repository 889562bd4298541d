"""Measure the built-in surveys: cadence and noise from JLA, and selection from redshifts.

    python scripts/describe_surveys.py FOLDER_OF_LIGHT_CURVES FOLDER_OF_CALIBRATION SNLS3_TABLE

The numbers in src/sniafom/survey/designs.py come from this output. The spectroscopic limits have
a Monte Carlo noise of 0.1 mag, and a zero point that the data leave open is set to 35.
"""

import argparse
from collections import defaultdict

import numpy as np
from scipy.optimize import least_squares

from sniafom import survey


def noise_model(flux, error):
    """The 5σ depth, zero point and floor that best give the errors, and the scatter about them."""

    def residual(p):
        variance = (10 ** (-0.4 * p[0]) / 5) ** 2 + flux * 10 ** (-0.4 * p[1]) + (p[2] * flux) ** 2
        return 2.5 * np.log10(error / np.sqrt(variance))

    depth = -2.5 * np.log10(5 * np.median(error))
    fit = least_squares(residual, [depth, depth + 7, 0.01], bounds=([0, 0, 0], [40, 40, 1]))
    return (*fit.x, fit.fun.std())


def spectroscopic_limit(design, observed):
    """The magnitude and width for which the conventional model has the observed redshifts."""
    band, *start = design.spectroscopy
    model, percentiles = survey.COLOR_MODELS["conventional"], [10, 25, 50, 75, 90]

    def residual(p):
        trial = design.replace(spectroscopy=(band, start[0] + p[0] - 1, p[1]))
        curves = survey.simulate(trial, model.population, model.scatter, n=8000, rng=0)
        z = survey.apply_cuts(survey.fit_light_curves(curves))["z"]
        return np.log(np.percentile(z, percentiles) / np.percentile(observed, percentiles))

    fit = least_squares(
        residual, [1, start[1]], diff_step=0.2, bounds=([-3, 0.05], [5, 1.5]), max_nfev=6
    )
    return start[0] + fit.x[0] - 1, fit.x[1], np.abs(fit.fun).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("light_curves")
    parser.add_argument("calibration")
    parser.add_argument("redshifts")
    args = parser.parse_args()
    tables = survey.read_light_curves(args.light_curves, calibration=args.calibration)
    fits = survey.fit_light_curves(tables, dust_law="ccm89")
    points, rates, others = defaultdict(list), defaultdict(list), defaultdict(list)
    for table, fit in zip(tables, fits, strict=True):
        if fit["status"] != "ok" or fit["z"] < 0.01:
            continue
        name = {"SNLS3_LC": "SNLS", "SDSS": "SDSS"}.get(fit["survey"], "nearby")
        phase = (table["time"] - fit["t0"]) / (1 + fit["z"])
        others[name].append((fit["mwebv"], fit["first_phase"]))
        for band in set(table["band"]):
            rows = table[(table["band"] == band) & (phase > -15) & (phase < 45)]
            if len(rows) < 2:
                continue
            key, scale = (name, band.split("::")[-1][0]), 10 ** (-0.4 * rows["zp"])
            start = max(fit["first_phase"], -15) if name == "nearby" else -15
            rates[key].append((45 - start) * (1 + fit["z"]) / len(rows))
            points[key].append(np.array([(rows["flux"] * scale).clip(0), rows["fluxerr"] * scale]))
    print("survey band  cadence  depth  zero point  floor  scatter")
    for key in sorted(points):
        noise = noise_model(*np.hstack(points[key]))
        print(
            "{:6} {:4} {:8.1f} {:6.2f} {:11.1f} {:6.3f} {:8.2f}".format(
                *key, np.median(rates[key]), *noise
            )
        )
    for name, values in others.items():
        mwebv, first = np.transpose(values)
        print(
            f"{name}: E(B-V) {mwebv.mean():.3f}, first at {first.mean():.1f} ± {first.std():.1f} d"
        )
    sample = survey.read_sample(args.redshifts)
    for name, design in survey.SURVEYS.items():
        z = sample["z"][sample["survey"] == {"nearby": "low-z"}.get(name, name)]
        limit, width, worst = spectroscopic_limit(design, z)
        print(
            f"{name}: spectra to {limit:.1f} mag, width {width:.2f}; redshifts within {worst:.0%}"
        )


if __name__ == "__main__":
    main()
