"""Draw Fig. 4 of Diemer et al. (2013): real supernovae over the population's contours.

Usage: python diemer2013_figure4.py [DATA_FOLDER] [--figure figure4.png]

The SDSS light curves are a training sample that was already cut for quality and color, so they
have fewer outliers than the paper's. The nearby ones are CfA3's and those of Jha et al. (2007).
"""

import argparse
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from astropy.table import unique
from matplotlib.figure import Figure

import sniafom
from sniafom import survey

CFA = "kcor_PS1_CFA_COMBINED_v6_1.fits"
FOLDERS = {
    "SDSS": {"SDSS_SALT3TRAIN": "kcor_SDSS_v6_1.fits"},
    "nearby": {
        "CfA3_DJ20": CFA,
        "PS1_LOWZ_COMBINED_TEXT_DS17": CFA,
        "PS1s_LOWZ_JRK07_NOCFA_DS15": "kcor_Land2.fits",
    },
}

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("data", nargs="?", default="../shared", help="holds surveys/ and sncosmo/")
parser.add_argument("--figure", default="figure4.png")
args = parser.parse_args()
source = Path(args.data) / "surveys"
if not source.is_dir():
    parser.error(f"there is no folder {source}")
# The paper's training. SALT2.4 has smaller model errors, and its fits fail the χ² cut more often.
training = Path(args.data) / "sncosmo" / "models" / "salt2" / "salt2-2-0"

samples = {}
with tempfile.TemporaryDirectory() as unpacked:
    for name in ("snana_lightcurves.tar.gz", "snana_calibration.tar.gz"):
        with tarfile.open(source / name) as archive:
            archive.extractall(unpacked, filter="data")
    for label, folders in FOLDERS.items():
        tables = [
            table
            for folder, kcor in folders.items()
            for table in survey.read_light_curves(
                Path(unpacked, "snana_lightcurves", folder),
                calibration=Path(unpacked, "snana_calibration", kcor),
            )
            if "CFA4" not in table.meta.get("survey", "")  # Not in the paper's sample.
        ]
        passed = survey.apply_cuts(survey.fit_light_curves(tables, training))
        # Closer than z = 0.01, peculiar velocities blur M_B by more than 0.2 mag.
        distant = passed[passed["z"] > 0.01]
        samples[label] = unique(distant["name", "x1", "c", "M_B"], "name")
        removed = passed.meta["cuts"] | {
            "z below 0.01": len(passed) - len(distant),
            "repeated": len(distant) - len(samples[label]),
        }
        print(f"{label}: {len(samples[label])} of {len(tables)} light curves remain")
        for cut, count in removed.items():
            print(f"  {count:3d} {cut}")

figure = Figure(figsize=(11, 12), layout="constrained")
rows = (("SDSS", "basic"), ("nearby", "basic"), ("nearby", "extended"))
for panel, letter, (label, model) in zip(figure.subfigures(3), "abc", rows, strict=True):
    sample = samples[label]
    population = {"basic": "diemer2013-basic", "extended": "diemer2013"}[model]
    sniafom.plot.population(population=population, sample=sample, fig=panel)
    panel.suptitle(f"({letter}) The {label} sample and the {model} population")
    p = sniafom.p_value(sample["x1"], sample["c"], sample["M_B"], population=population)
    print(
        f"({letter}) {label}, {model}: {np.sum(p < 0.003)} lie outside the 99.7% surface, "
        f"where {0.003 * len(sample):.1f} are expected"
    )
figure.savefig(args.figure)
