"""Draw overview.png from the toy explosion of examples/tune_model.py."""

import runpy
from pathlib import Path

from matplotlib.figure import Figure

import sniafom

HERE = Path(__file__).parent
toy = runpy.run_path(str(HERE.parents[1] / "examples" / "tune_model.py"))
tuned = sniafom.evaluate(toy["explosion"](toy["tune"]().x, name="Toy explosion, tuned"))
start = sniafom.evaluate(toy["explosion"](toy["START"], name="Toy explosion, first guess"))

figure = Figure((10, 7.4), dpi=100, layout="constrained")
top, bottom = figure.subfigures(2, 1, height_ratios=(1.1, 1))
sniafom.plot.fit(tuned, fig=top)
sniafom.plot.population([tuned, start, sniafom.example()], fig=bottom)
figure.savefig(HERE / "overview.png")
