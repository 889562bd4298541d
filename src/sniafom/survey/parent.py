"""Find the parent distributions of x1 and c behind an observed sample (Kessler et al. 2013)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import Table
from scipy.optimize import least_squares
from scipy.special import xlogy

from .._arrays import Floats, Ints
from .._files import PathLike
from .._parallel import chunks, run_all
from ..errors import InputError
from ..population import Mixture, Population, as_population
from ..salt2.training import SHIPPED, load_training
from .designs import Survey, as_surveys, plain_survey_name
from .sample import Selection, text_column
from .scatter import Scatter, as_scatter
from .study import ColorModel, join, simulate_fits

NAMES = tuple(
    f"{key}_{part}" for key in ("x1", "c") for part in ("mode", "sigma_below", "sigma_above")
)
# The simulation is drawn wider than any published population, so that it can be reweighted to all.
_PROPOSAL = {"x1": (0.3, 2.0, 1.3), "c": (0.0, 0.13, 0.2)}
_START = (0.5, 1.2, 0.6, -0.03, 0.06, 0.1)
_BOUNDS = ((-2, 0.05, 0.05, -0.25, 0.005, 0.005), (2, 4, 3, 0.2, 0.25, 0.35))
_REDSHIFT_BINS = 3
_PER_TASK = 2000
_FEWEST = 30


class FittedPopulation(Population):
    """A `Population` from `fit_population`. Changing or saving it gives a plain population.

    Attributes
    ----------
    fit : PopulationFit
    """

    fit: "PopulationFit"

    def __reduce__(self) -> tuple[Any, ...]:
        return _with_fit, (Population.from_dict(self.to_dict()), self.fit)


@dataclass(frozen=True, eq=False)
class PopulationFit:
    """The fitted parameters and their uncertainties.

    Attributes
    ----------
    values, errors : dict
        For x1_mode, x1_sigma_below, x1_sigma_above, and likewise for c.
    covariance : ndarray, shape (6, 6)
        From the Fisher matrix, with the simulation's own noise.
    at_limit : tuple of str
        Parameters that ended at a limit of the fit. Their errors are only indicative.
    deviance : float
        Of the histograms. A good fit has about ``ndof``.
    ndof, n_used : int
    left_out : dict
        The number of other rows, by reason.
    """

    values: dict[str, float]
    errors: dict[str, float]
    covariance: Floats
    at_limit: tuple[str, ...]
    deviance: float
    ndof: int
    n_used: int
    left_out: dict[str, int]

    def to_table(self) -> Table:
        """One row for each parameter."""
        rows = [
            (name, self.values[name], self.errors[name], name in self.at_limit) for name in NAMES
        ]
        meta = {key: getattr(self, key) for key in ("deviance", "ndof", "n_used", "left_out")}
        table = Table(rows=rows, names=("parameter", "value", "error", "at_limit"), meta=meta)
        table["value"].format = table["error"].format = ".3f"
        return table

    def __repr__(self) -> str:
        return f"{self.to_table()}\n{self.n_used} supernovae, deviance {self.deviance:.1f} for {self.ndof} dof"


def _with_fit(population: Population, fit: PopulationFit) -> FittedPopulation:
    fitted = FittedPopulation(**population.to_dict())
    object.__setattr__(fitted, "fit", fit)
    return fitted


def fit_population(
    sample: Any,
    survey: Any,
    scatter: Scatter | str | None = "G10",
    *,
    population: Population | PathLike | None = None,
    x1_range: tuple[float, float] = (-3.0, 3.0),
    c_range: tuple[float, float] = (-0.3, 0.3),
    n: int = 60_000,
    rng: Any = 0,
    training: Any = SHIPPED,
    workers: int | None = None,
) -> FittedPopulation:
    """Fit split normals in x1 and c to a sample, through its noise, scatter and selection.

    One simulation is reweighted until its histograms of fitted x1 and c, in three redshift bins of
    each survey, match the sample's. Each redshift bin is normalised to the sample, so the rate
    does not matter.

    Parameters
    ----------
    sample : Table
        With z, x1 and c, from `read_sample` or `fit_light_curves`. If it holds several surveys,
        its ``survey`` column says which rows to use.
    survey : Survey, name, or a sequence of these
        How the sample was observed.
    scatter : Scatter or name
        The intrinsic scatter to assume.
    population : Population, preset name or path, optional
        Gives everything that is not fitted: α, β, M0 and the scatter used in scoring.
    x1_range, c_range : (float, float)
        Cuts on the fitted values, for sample and simulation alike. They must be no wider than any
        that the sample has had.
    n : int
        Supernovae to simulate for each survey.
    rng : int or Generator
    training, workers : optional
        As for `simulate`.

    Returns
    -------
    FittedPopulation
        Which `sniafom.evaluate` accepts. Its ``fit`` holds the uncertainties.
    """
    surveys, base = as_surveys(survey), as_population(population)
    ranges = {"x1": x1_range, "c": c_range}
    data, of_survey, left_out = _select(sample, surveys, ranges)
    model = ColorModel(base.replace(**_PROPOSAL), as_scatter(scatter))
    if n < 1000:
        raise InputError(f"n={n} is too few to reweight. Simulate at least 1000 supernovae.")
    plan = [(one, piece.stop - piece.start) for one in surveys for piece in chunks(n, _PER_TASK)]
    tasks = list(zip(plan, np.random.default_rng(rng).spawn(len(plan)), strict=True))
    parts = run_all(
        lambda t: simulate_fits(t[0][0], model, t[0][1], t[1], training=training, workers=1),
        tasks,
        workers,
    )
    simulated, simulated_survey, _ = _select(join(parts), surveys, ranges, ("x1_true", "c_true"))

    cells = [
        _cells(data, of_survey, rows, index)
        for rows, index in ((data, of_survey), (simulated, simulated_survey))
    ]
    n_groups = len(surveys) * _REDSHIFT_BINS
    n_bins = _bin_count(of_survey)

    def histogram(cell: Ints, weights: Floats | None = None) -> Floats:
        return np.bincount(cell, weights, n_groups * n_bins).reshape(n_groups, n_bins)

    observed = np.array([histogram(cell) for cell in cells[0]])
    if ((observed[0].sum(axis=1) > 0) & (histogram(cells[1][0]).sum(axis=1) < 50)).any():
        raise InputError(
            "The simulated survey hardly reaches the sample's redshifts. Check it, or raise n."
        )
    true_x1, true_c = simulated["x1_true"], simulated["c_true"]
    log_proposal = model.population.x1.logpdf(true_x1) + model.population.c.logpdf(true_c)

    def weights(theta: Floats) -> Floats:
        return np.exp(
            Mixture([theta[:3]]).logpdf(true_x1)
            + Mixture([theta[3:]]).logpdf(true_c)
            - log_proposal
        )

    def expected(theta: Floats) -> Floats:
        w = weights(theta)
        counts = np.array([histogram(cell, w) for cell in cells[1]])
        counts += (
            1e-6 * counts.mean()
        )  # A bin that no simulated supernova reached is not impossible.
        return counts * observed.sum(axis=2, keepdims=True) / counts.sum(axis=2, keepdims=True)

    filled = np.broadcast_to(observed.sum(axis=2, keepdims=True) > 0, observed.shape)

    def deviance_residuals(theta: Floats) -> Floats:
        mean, count = expected(theta)[filled], observed[filled]
        return np.sign(count - mean) * np.sqrt(
            2 * np.abs(mean - count + xlogy(count, count / mean))
        )

    best = least_squares(deviance_residuals, _START, bounds=_BOUNDS, x_scale=np.abs(_START))
    if not best.success:
        raise InputError(
            f"The fit did not converge ({best.message}). Check that the survey suits the sample."
        )
    steps = np.diag(1e-4 * np.abs(_START))
    slopes = [
        (expected(best.x + step) - expected(best.x - step))[filled] / (2 * step.sum())
        for step in steps
    ]
    fisher = (slopes / expected(best.x)[filled]) @ np.transpose(slopes)
    w = weights(best.x)
    covariance = np.linalg.inv(fisher) * (1 + of_survey.size * (w**2).sum() / w.sum() ** 2)
    limits = np.isclose(best.x, _BOUNDS, rtol=0.02).any(axis=0)
    fit = PopulationFit(
        dict(zip(NAMES, best.x.tolist(), strict=True)),
        dict(zip(NAMES, np.sqrt(covariance.diagonal()).tolist(), strict=True)),
        covariance,
        tuple(name for name, reached in zip(NAMES, limits, strict=True) if reached),
        2 * best.cost,
        int(filled.sum() // n_bins * (n_bins - 1) - len(NAMES)),
        of_survey.size,
        left_out,
    )
    name = f"fitted to {' + '.join(one.name for one in surveys)}"
    shapes = {"x1": tuple(best.x[:3]), "c": tuple(best.x[3:])}
    return _with_fit(
        base.replace(**shapes, name=name, citation="", training=load_training(training).name), fit
    )


def _select(
    sample: Any, surveys: list[Survey], ranges: dict[str, Any], more: tuple[str, ...] = ()
) -> tuple[dict[str, Floats], Ints, dict[str, int]]:
    """The usable rows, each one's place in ``surveys``, and a count of the others by reason."""
    selection = Selection(sample, ["z", "x1", "c", *more])
    labels, of_label = np.unique(
        text_column(sample, "survey", selection.used.size, ""), return_inverse=True
    )
    names = [plain_survey_name(survey.name) for survey in surveys]
    places = [names.index(name) if name in names else -1 for name in map(plain_survey_name, labels)]
    index = np.array([0] if len(labels) == len(names) == 1 else places, dtype=np.int64)[of_label]
    selection.require(
        index >= 0, f"its survey is not {' or '.join(survey.name for survey in surveys)}"
    )
    low, high = np.array([survey.z_range for survey in surveys])[index].T
    z = selection.columns["z"]
    selection.require((z >= low) & (z <= high), "z is outside the survey's z_range")
    for key, (least, most) in ranges.items():
        values = selection.columns[key]
        selection.require(
            (values > least) & (values < most), f"{key} is outside {least:g} to {most:g}"
        )
    return selection.rows(at_least=_FEWEST), index[selection.used], selection.left_out


def _bin_count(of_survey: Ints) -> int:
    return int(np.clip(np.sqrt(of_survey.size / (of_survey.max() + 1)) / 1.5, 8, 30))


def _cells(
    data: dict[str, Floats], of_survey: Ints, rows: dict[str, Floats], index: Ints
) -> list[Ints]:
    """Each row's cell in the histograms of x1 and of c, with bins set by the quantiles of ``data``."""
    group, n_bins = index * _REDSHIFT_BINS, _bin_count(of_survey)
    for survey in np.unique(of_survey):
        edges = np.quantile(
            data["z"][of_survey == survey], np.arange(1, _REDSHIFT_BINS) / _REDSHIFT_BINS
        )
        group[index == survey] += np.digitize(rows["z"][index == survey], edges)
    # Narrower bins in the tails, which are what tell the two widths apart.
    shares = np.sin(np.pi / 2 * np.arange(1, n_bins) / n_bins) ** 2
    return [
        group * n_bins + np.digitize(rows[key], np.quantile(data[key], shares))
        for key in ("x1", "c")
    ]
