"""How a wrong assumption about intrinsic scatter biases β and w (Scolnic et al. 2014, §4.1)."""

from collections.abc import Mapping
from concurrent.futures import BrokenExecutor, Executor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Integral
from types import MappingProxyType
from typing import Any

import numpy as np
from astropy.table import Table
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

from .._arrays import Floats
from .._parallel import chunks, progress_bar, run_tasks
from ..errors import InputError, WorkerError, reason
from ..population import Population, as_population
from ..salt2.training import SHIPPED, is_training_name, load_training
from .cosmology import CosmologyFit, fit_cosmology
from .cuts import apply_cuts
from .designs import Survey, as_surveys
from .distances import distance_modulus
from .fitting import fit_light_curves
from .hubble import HubbleFit, salt2mu
from .sample import PARAMETERS, UNCERTAINTIES
from .scatter import Scatter, as_scatter
from .simulation import simulate

ALL = "all"
_PER_TASK = 2000
_X1_RANGE, _C_RANGE = (-3.0, 3.0), (-0.3, 0.3)
_CORRECTION_DEGREE = 3
_BIAS_BINS = 5


@dataclass(frozen=True)
class ColorModel:
    """A hypothesis about supernovae: their population, with its α and β, and their scatter."""

    population: Population
    scatter: Scatter

    def __post_init__(self) -> None:
        object.__setattr__(self, "population", as_population(self.population))
        object.__setattr__(self, "scatter", as_scatter(self.scatter))


COLOR_MODELS = MappingProxyType(
    {
        "milky-way": ColorModel(as_population("scolnic2014"), as_scatter("C11_0")),
        "conventional": ColorModel(
            as_population("diemer2013-basic").replace(beta=3.1), as_scatter("G10")
        ),
    }
)


def simulate_fits(
    survey: Survey | str,
    model: ColorModel,
    n: int,
    rng: Any = None,
    *,
    training: Any = SHIPPED,
    omega_m: float = 0.3,
    w: float = -1.0,
    fit_options: Mapping[str, Any] | None = None,
    workers: int | None = None,
) -> dict[str, NDArray[Any]]:
    """Simulate, fit and cut. The columns are a sample's, with mB_true, x1_true and c_true."""
    curves = simulate(
        survey,
        model.population,
        model.scatter,
        n,
        rng,
        training=training,
        omega_m=omega_m,
        w=w,
        workers=workers,
    )
    fits = fit_light_curves(curves, training, workers=workers, **(fit_options or {}))
    assert curves.truth is not None
    for key in PARAMETERS:
        fits[f"{key}_true"] = curves.truth[key]
    kept = apply_cuts(fits)
    names = ("survey", "z", *PARAMETERS, *UNCERTAINTIES, *(f"{key}_true" for key in PARAMETERS))
    return {key: np.asarray(kept[key]) for key in names}


def join(parts: list[dict[str, NDArray[Any]]]) -> Table:
    """The results of `simulate_fits` as one table."""
    return Table(
        {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}, copy=False
    )


@dataclass(frozen=True, eq=False, repr=False)
class BiasStudy:
    """Simulated samples, and what an analysis makes of them. See `bias_study`.

    Attributes
    ----------
    models : dict of ColorModel
    samples : dict of list of Table
        For each model, the fits of each sample that pass the cuts, with their true parameters.
    corrections : dict of list of Table, or None
        Independent samples that give each of those its Malmquist correction.
    assume
        Where the analysis puts the scatter.
    problems : tuple of str
        Why any sample was lost.
    """

    models: dict[str, ColorModel]
    surveys: tuple[Survey, ...]
    samples: dict[str, list[Table]]
    corrections: dict[str, list[Table]] | None
    assume: Any = "luminosity"
    omega_m: float = 0.3
    w: float = -1.0
    problems: tuple[str, ...] = ()
    _trends: dict[tuple[int, str], dict[str, Polynomial]] = field(default_factory=dict, init=False)

    def replace(self, **changes: Any) -> "BiasStudy":
        """The same samples, analysed with another ``assume`` or other ``corrections``."""
        return replace(self, **changes)

    def hubble_fit(
        self, model: str, sample: int = 0, survey: str = ALL, **options: Any
    ) -> HubbleFit:
        """SALT2mu on one sample after its Malmquist correction, with any options of `salt2mu`."""
        table = self._rows(self.samples[model][sample], survey)
        if self.corrections is not None:
            mB = np.array(table["mB"])
            for name, trend in self._malmquist(self.corrections[model][sample], survey).items():
                rows = np.asarray(table["survey"]) == name
                mB[rows] -= trend(np.clip(table["z"][rows], *trend.domain))
            table.replace_column("mB", mB)
        return self._standardise(table, **options)

    def cosmology_fit(self, fit: HubbleFit) -> CosmologyFit:
        """w and Ωm, with the BAO and CMB priors centered on the simulated cosmology."""
        return fit_cosmology(fit, center=(self.omega_m, self.w))

    @property
    def biases(self) -> Table:
        """Δβ and Δw for each model, from all surveys and from each, with Monte Carlo errors."""
        return self._analysis[0]

    @property
    def distance_bias(self) -> Table:
        """The mean of fitted minus true distance modulus in bins of redshift, less its overall mean."""
        return self._analysis[1]

    @cached_property
    def _analysis(self) -> tuple[Table, Table]:
        names = [survey.name for survey in self.surveys]
        biases, distances = [], []
        for model, samples in self.samples.items():
            beta = self.models[model].population.beta
            for survey in [ALL, *names] if len(names) > 1 else [ALL]:
                fits = [self.hubble_fit(model, i, survey) for i in range(len(samples))]
                offsets = [(fit.beta - beta, self.cosmology_fit(fit).w - self.w) for fit in fits]
                (d_beta, d_w), (beta_err, w_err) = _mean_and_error(offsets)
                scatter = np.mean([fit.scatter for fit in fits])
                biases.append((model, survey, d_beta, beta_err, d_w, w_err, scatter))
                if survey == ALL:
                    distances += [
                        (model, *row) for name in names for row in self._binned(fits, name)
                    ]
        tables = (
            Table(
                rows=biases,
                names=["model", "survey", "delta_beta", "delta_beta_err", "delta_w", "delta_w_err", "scatter"],
            ),
            Table(rows=distances, names=["model", "survey", "z", "delta_mu", "delta_mu_err"]),
        )
        for table in tables:
            for column in table.colnames[2:]:
                table[column].format = ".4f"
        return tables

    def _binned(self, fits: list[HubbleFit], survey: str) -> list[tuple[str, float, float, float]]:
        edges = np.quantile(
            fits[0].z[fits[0].survey == survey], np.arange(1, _BIAS_BINS) / _BIAS_BINS
        )
        means = []
        for fit in fits:
            rows, weight = fit.survey == survey, fit.mu_err**-2
            offset = self._offsets(fit)
            offset -= np.average(offset, weights=weight)
            bins = np.digitize(fit.z[rows], edges)
            sums = [np.bincount(bins, (weight * v)[rows], _BIAS_BINS) for v in (1, fit.z, offset)]
            means.append(np.array(sums[1:]) / sums[0])
        (z, bias), (_, error) = _mean_and_error(means)
        return [(survey, *row) for row in zip(z, bias, error, strict=True)]

    def _offsets(self, fit: HubbleFit) -> Floats:
        return fit.mu - distance_modulus(fit.z, self.omega_m, self.w)

    def _rows(self, sample: Table, survey: str) -> Table:
        if survey != ALL and survey not in (names := [one.name for one in self.surveys]):
            raise InputError(f"survey must be '{ALL}' or one of {names}, got {survey!r}.")
        return sample.copy(copy_data=False) if survey == ALL else sample[sample["survey"] == survey]

    def _malmquist(self, sample: Table, survey: str) -> dict[str, Polynomial]:
        """Each survey's mean error in distance against redshift, under the same analysis."""
        if (id(sample), survey) not in self._trends:
            fit = self._standardise(self._rows(sample, survey))
            offsets, weight = self._offsets(fit), 1 / fit.mu_err
            self._trends[id(sample), survey] = {
                name: Polynomial.fit(fit.z[rows], offsets[rows], _CORRECTION_DEGREE, w=weight[rows])
                for name in (one.name for one in self.surveys)
                if (rows := fit.survey == name).any()
            }
        return self._trends[id(sample), survey]

    def _standardise(self, sample: Table, **options: Any) -> HubbleFit:
        simulated = isinstance(self.assume, str) and self.assume == "simulated"
        settings = {
            "scatter": _simulated_scatter(sample) if simulated else self.assume,
            "x1_range": _X1_RANGE,
            "c_range": _C_RANGE,
            # Velocities matter in the nearest survey alone.
            "velocity_error": min(self.surveys, key=lambda survey: survey.z_range[0]).velocity,
            "lensing": 0.0,
            "omega_m": self.omega_m,
            "w": self.w,
        }
        return salt2mu(sample, **(settings | options))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_trends": {}}  # Its keys mean nothing in another process.

    def __repr__(self) -> str:
        lines = self.biases.pformat(max_lines=-1, max_width=-1)
        return "\n".join([*lines, *self.problems])


def _simulated_scatter(sample: Table) -> Floats:
    """The covariance of fitted minus true (mB, x1, c) that the fits' own errors do not explain."""
    offsets = np.array([sample[key] - sample[f"{key}_true"] for key in PARAMETERS])
    m, x, c, mx, mc, xc = (np.asarray(sample[key]) for key in UNCERTAINTIES)
    stated = np.array([[m * m, mx, mc], [mx, x * x, xc], [mc, xc, c * c]])
    # Poor fits would add more noise than information.
    weight = 1 / (c * c + np.median(c * c)) ** 2
    excess = np.cov(offsets, aweights=weight) - np.average(stated, axis=2, weights=weight)
    # Negative variances are dropped in the units in which the three enter a distance.
    scale = np.outer(*[[1, 0.13, 3.1]] * 2)
    values, vectors = np.linalg.eigh(excess * scale)
    return np.asarray((vectors * values.clip(0)) @ vectors.T / scale)


def _mean_and_error(values: Any) -> tuple[Floats, Floats]:
    values = np.asarray(values)
    if len(values) < 2:
        return values[0], np.full_like(values[0], np.nan)
    return values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(len(values))


def as_color_model(model: Any) -> ColorModel:
    """A color model, or the one of that name."""
    if isinstance(model, ColorModel):
        return model
    if not isinstance(model, str) or model.lower() not in COLOR_MODELS:
        raise InputError(
            f"A model must be a ColorModel or one of {list(COLOR_MODELS)}, got {model!r}."
        )
    return COLOR_MODELS[model.lower()]


def _named_models(models: Any) -> dict[str, ColorModel]:
    if not isinstance(models, Mapping):
        listed = [models] if isinstance(models, str | ColorModel) else list(models)
        models = {m if isinstance(m, str) else f"model {i}": m for i, m in enumerate(listed)}
    return {str(name): as_color_model(model) for name, model in models.items()}


def bias_study(
    models: Any = ("milky-way", "conventional"),
    surveys: Any = ("nearby", "SDSS", "SNLS"),
    *,
    assume: Any = "luminosity",
    correction: ColorModel | str | None = "conventional",
    n: int = 5000,
    samples: int = 10,
    rng: Any = None,
    training: Any = SHIPPED,
    omega_m: float = 0.3,
    w: float = -1.0,
    fit_options: Mapping[str, Any] | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> BiasStudy:
    """Simulate, fit, cut, correct for Malmquist bias, standardise and fit w, over many samples.

    The defaults are the study of Scolnic et al. (2014). The cuts are those of `apply_cuts`, with
    |x1| < 3 and |c| < 0.3.

    Parameters
    ----------
    models : "milky-way", "conventional", ColorModel, or a sequence or mapping of these
        What is simulated.
    surveys : Survey, name, or a sequence of these
    assume : "luminosity", "simulated", or any ``scatter`` of `salt2mu`
        Where the analysis puts the scatter. "simulated" measures the true scatter matrix.
    correction : ColorModel, name, "own" or None
        The model that the analyst simulates for the Malmquist correction. Every sample gets an
        independent one, so its noise is in the errors. "own" uses each model's truth.
    n : int
        Supernovae in each survey of each sample, before the cuts.
    samples : int
    rng : int or Generator, optional
        The same seed gives the same study for any workers or executor.
    training, omega_m, w : optional
        As for `simulate`.
    fit_options : mapping, optional
        Keywords for `fit_light_curves`, such as ``model_covariance``.
    workers, executor, progress : optional
        As for `sniafom.rank`.
    """
    models, surveys = _named_models(models), as_surveys(surveys)
    if not all(
        isinstance(v, Integral) and v >= least
        for v, least in ((n, 100), (samples, 1), (len(models), 1))
    ):
        raise InputError(
            f"A study needs a model, n ≥ 100 and samples ≥ 1; got n={n!r}, samples={samples!r}."
        )
    training = training if is_training_name(training) else load_training(training)
    correctors = {
        name: model if correction == "own" else as_color_model(correction)
        for name, model in models.items()
        if correction is not None
    }
    # A stream is a series of samples: one for each model, then one for each distinct corrector.
    distinct = list(dict.fromkeys(correctors.values()))
    streams = [*models.values(), *distinct]
    run = partial(
        _run_task, {"training": training, "omega_m": omega_m, "w": w, "fit_options": fit_options}
    )
    for model in streams:  # A mistake in the call should not wait for the workers.
        for survey in surveys:
            run((survey, model, 1, 0))
    plan = [
        (sample, stream, survey, piece.stop - piece.start)
        for sample in range(samples)
        for stream in range(len(streams))
        for survey in surveys
        for piece in chunks(n, _PER_TASK)
    ]
    seeds = np.random.default_rng(rng).spawn(len(plan))
    tasks = [
        (survey, streams[stream], size, seed)
        for (_, stream, survey, size), seed in zip(plan, seeds, strict=True)
    ]
    parts: dict[tuple[int, int], list[Any]] = {}
    lost: dict[int, Exception] = {}
    with progress_bar(progress, sum(size for *_, size in plan), "SN") as advance:
        for (sample, stream, _, size), part in zip(
            plan, run_tasks(run, tasks, workers, executor), strict=True
        ):
            if isinstance(part, Exception):
                lost.setdefault(sample, part)
            parts.setdefault((sample, stream), []).append(part)
            advance(size)
    whole = [sample for sample in range(samples) if sample not in lost]
    tables = [
        [join(parts.pop((sample, stream))) for sample in whole] for stream in range(len(streams))
    ]
    study = BiasStudy(
        models,
        tuple(surveys),
        dict(zip(models, tables, strict=False)),
        {name: tables[len(models) + distinct.index(model)] for name, model in correctors.items()}
        or None,
        assume,
        omega_m,
        w,
        tuple(f"Sample {sample} was lost: {reason(error)}" for sample, error in lost.items()),
    )
    for error in lost.values():
        if isinstance(error, BrokenExecutor):
            raise WorkerError(reason(error), study if whole else None) from error
    if not whole:
        raise lost[0]
    return study


def _run_task(
    options: dict[str, Any], task: tuple[Survey, ColorModel, int, Any]
) -> dict[str, NDArray[Any]]:
    return simulate_fits(*task, workers=1, **options)
