"""Measure the cadence and noise of the built-in surveys from the JLA light curves.

    python scripts/describe_surveys.py FOLDER_OF_LIGHT_CURVES FOLDER_OF_CALIBRATION

The numbers in src/sniafom/survey/designs.py come from this output.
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("light_curves")
    parser.add_argument("calibration")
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
            f"{name}: E(B-V) {mwebv.mean():.3f}, first phase {first.mean():.1f} ± {first.std():.1f} d"
        )


if __name__ == "__main__":
    main()
