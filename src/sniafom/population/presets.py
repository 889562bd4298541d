"""Published populations, by name."""

import os
from pathlib import Path
from types import MappingProxyType
from typing import Any

from .._arrays import Floats
from .._files import PathLike
from ..errors import InputError
from .joint import Population

_D13 = Population(
    name="diemer2013", citation="Diemer et al. 2013, ApJ 773, 119, Table 1", training="salt2-2.0"
)
_ALL = [
    _D13,
    _D13.replace(name="diemer2013-basic", c=_D13.c[0], delta=_D13.delta[0]),
]

PRESETS = MappingProxyType({population.name: population for population in _ALL})


def as_population(population: Population | PathLike | None = None) -> Population:
    """The population that an argument stands for.

    Parameters
    ----------
    population : Population, str, path or None
        A name in `PRESETS`, or a file that `Population.save` wrote. None and "default" give D13's
        extended model.
    """
    if isinstance(population, Population):
        return population
    if population is None:
        return _D13
    if isinstance(population, str):
        name = population.strip().lower().replace("_", "-")
        if name == "default" or name in PRESETS:
            return PRESETS.get(name, _D13)
    if isinstance(population, str | os.PathLike) and os.path.isfile(Path(population).expanduser()):
        return Population.load(population)
    raise InputError(
        f"The population {population!r} is neither a preset nor a file. Give a Population, "
        f"a file that Population.save wrote, or one of {', '.join(PRESETS)}."
    )


def p_value(x1: Any, c: Any, M_B: Any, population: Population | PathLike | None = None) -> Floats:
    """The share of real supernovae that are less typical than the given ones (D13 eq. 10).

    Parameters
    ----------
    x1, c, M_B : float or array
        SALT2 stretch, color and peak absolute B magnitude. They broadcast; NaN gives NaN.
    population : Population, str or path, optional
        By default D13's extended model.
    """
    return as_population(population).p_value(x1, c, M_B)
