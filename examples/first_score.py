"""Score a model and ask where it lost points.

Usage: python first_score.py

This scores the shipped template. For your own model, replace ``sniafom.example()`` by
``sniafom.read(path)`` or ``sniafom.Spectra(time, wavelength, flux)``.
"""

import sniafom

model = sniafom.example()
result = sniafom.evaluate(model)

print(result, end="\n\n")
print(result.explain(), end="\n\n")
print(sniafom.observables(model)["peak_B", "dm15_B", "dm40_B", "B-V", "s_BV"], end="\n\n")
print(result.fits["bands", "phase_min", "phase_max", "x1", "c", "M_B", "xi2", "p"])
