"""Every public path of scoring, survey fitting and simulation, on a small and a large input."""

import io
import shutil
import subprocess
import sys
import tarfile

import astropy.units as u
import matplotlib.pyplot as plt
import numpy as np
import pytest
from astropy.table import Table, vstack
from distortions import distorted
from workloads import survey_tables

import sniafom
from sniafom import survey

SIZES = pytest.mark.parametrize("views", [1, 200])


def cube(views, **grid):
    example = sniafom.example()
    model = sniafom.Spectra(example.time + 20.5, example.wavelength, example.flux)
    return distorted(model, np.random.default_rng(7), views, **grid)


LAYOUTS = {
    "float64": lambda t, w, f: (t, w, f),
    "float32": lambda t, w, f: (t, w, f.astype("f4")),
    "falling": lambda t, w, f: (t, w[::-1], f[..., ::-1].copy()),
    "fortran": lambda t, w, f: (t, w, np.asfortranarray(f)),
    "views last": lambda t, w, f: (t, w, f.transpose(1, 2, 0).copy().transpose(2, 0, 1)),
    "strided": lambda t, w, f: (t[::2], w, f[:, ::2]),
    "quantities": lambda t, w, f: (
        (t * u.d).to(u.s),
        (w * u.AA).to(u.um),
        f * 1.2e44 * u.Unit("erg/(s um)"),
    ),
}


@SIZES
@pytest.mark.parametrize("layout", LAYOUTS)
def test_evaluate(benchmark, layout, views):
    model = cube(views)
    arguments = LAYOUTS[layout](model.time, model.wavelength, model.flux)
    assert 0 < benchmark(lambda: sniafom.evaluate(sniafom.Spectra(*arguments)).f) < 1


@pytest.mark.parametrize("grid", [{"n_wave": 100_000}, {"n_time": 5000, "n_wave": 200}], ids=str)
def test_evaluate_on_fine_grids(benchmark, grid):
    model = cube(2, **grid)
    assert 0 < benchmark(lambda: sniafom.evaluate(model).f) < 1


@SIZES
def test_evaluate_light_curves(benchmark, views):
    curves = sniafom.light_curves(cube(views))
    magnitudes = curves.magnitudes
    assert (
        0 < benchmark(lambda: sniafom.evaluate(sniafom.LightCurves(curves.time, magnitudes)).f) < 1
    )


def test_evaluate_with_a_new_recipe_and_population_each_time(benchmark):
    model, rng = cube(1), np.random.default_rng(0)

    def score():
        recipe = sniafom.Recipe(band_sets=["BVR", "gri"], windows=[(-12, rng.uniform(20, 45))])
        return sniafom.evaluate(
            model, recipe, sniafom.Population(c=(0, 0.05, rng.uniform(0.1, 0.2)))
        ).f

    assert 0 < benchmark(score) < 1


def png(drawn):
    drawn.figure.savefig(io.BytesIO(), format="png")
    plt.close(drawn.figure)


OUTPUTS = {
    "fits": lambda result, folder: result.to_table(),
    "views": lambda result, folder: result.rescore(None).views,
    "print": lambda result, folder: str(result),
    "write ecsv": lambda result, folder: result.write(folder / "new.ecsv"),
    "write fits": lambda result, folder: result.write(folder / "new.fits"),
    "load ecsv": lambda result, folder: sniafom.load(folder / "saved.ecsv"),
    "load fits": lambda result, folder: sniafom.load(folder / "saved.fits"),
    "plot.fit": lambda result, folder: png(sniafom.plot.fit(result)),
    "plot.population": lambda result, folder: png(sniafom.plot.population(result)),
    "plot.views": lambda result, folder: png(sniafom.plot.views(result)),
    "plot.phillips": lambda result, folder: png(sniafom.plot.phillips(result)),
    "plot.ranking": lambda result, folder: png(sniafom.plot.ranking(sniafom.rank(result))),
    "plot.report": lambda result, folder: sniafom.plot.report(
        sniafom.rank(result), folder / "r.pdf"
    ),
}


@SIZES
@pytest.mark.parametrize("output", OUTPUTS)
def test_outputs(benchmark, tmp_path, output, views):
    result = sniafom.evaluate(cube(views, n_wave=300))
    for suffix in ("ecsv", "fits"):
        result.write(tmp_path / f"saved.{suffix}")
    benchmark.pedantic(OUTPUTS[output], (result, tmp_path), rounds=3, warmup_rounds=1)
    assert sniafom.load(tmp_path / "saved.fits") == result


def long_table(tables):
    return vstack(
        [Table({**t.columns, **{k: [v] * len(t) for k, v in t.meta.items()}}) for t in tables]
    )


def with_covariance(tables):
    return [
        Table({**t.columns, "fluxcov": np.diag(t["fluxerr"] ** 2)}, meta=t.meta) for t in tables
    ]


@pytest.mark.parametrize("n", [1, 1000])
@pytest.mark.parametrize("form", [list, long_table, with_covariance])
def test_fit_light_curves(benchmark, shared, form, n):
    fits = benchmark(survey.fit_light_curves, form(survey_tables(n, seed=1)))
    assert set(fits["status"]) == {"ok"}


@pytest.mark.parametrize("n", [10, 10_000])
@pytest.mark.parametrize("name", survey.SURVEYS)
def test_simulate(benchmark, name, n):
    assert (
        len(
            benchmark.pedantic(
                survey.simulate, (name,), {"n": n, "rng": 0}, rounds=3, warmup_rounds=1
            )
        )
        == n
    )


@SIZES
def test_simulate_an_explosion(benchmark, views):
    options = {"source": cube(views), "n": 5000, "rng": 0}
    assert len(benchmark.pedantic(survey.simulate, ("SDSS",), options, rounds=1)) == 5000


@pytest.mark.parametrize("n", [300, 30_000])
def test_fit_population(benchmark, n):
    sample = survey.apply_cuts(survey.fit_light_curves(survey.simulate("SNLS", n=n, rng=0)))
    assert benchmark.pedantic(survey.fit_population, (sample, "SNLS"), rounds=1).fit.n_used > n / 2


LAYERS = {
    "light_curves": lambda model, fits: sniafom.light_curves(model),
    "fit_salt2": lambda model, fits: sniafom.fit_salt2(fits.light_curves),
    "figure_of_merit": lambda model, fits: sniafom.figure_of_merit(fits.xi2, 0.5),
}


@SIZES
@pytest.mark.parametrize("layer", LAYERS)
def test_layers(benchmark, layer, views):
    model = cube(views)
    assert benchmark(LAYERS[layer], model, sniafom.fit_salt2(model)) is not None


@pytest.mark.parametrize("n", [2, 2000])
@pytest.mark.parametrize("suffix", ["ecsv", "csv", "json", "tex"])
def test_write_a_ranking(benchmark, tmp_path, suffix, n):
    path = tmp_path / f"ranking.{suffix}"
    benchmark(sniafom.rank([sniafom.evaluate(cube(1))] * n).write, path)
    assert len(path.read_text("utf-8").splitlines()) > n


@pytest.mark.parametrize(("n", "report"), [(1, False), (1000, False), (1, True), (30, True)])
def test_command(benchmark, tmp_path, n, report):
    paths = [tmp_path / f"model{i}.csv" for i in range(n)]
    sniafom.light_curves(cube(1)).to_table().write(paths[0])
    for path in paths[1:]:
        shutil.copy(paths[0], path)
    options = ["--report", tmp_path / "report.pdf"] * report
    command = [sys.executable, "-m", "sniafom", "score", *paths, *options]
    done = benchmark.pedantic(
        subprocess.run, [command], {"capture_output": True}, rounds=2, warmup_rounds=1
    )
    assert done.returncode == 0


@pytest.fixture(scope="module")
def many_curves():
    return survey.simulate("SNLS", n=100_000, rng=1)


@pytest.mark.parametrize("n", [1000, 10_000, 100_000])
def test_fitting_grows_with_the_sample(benchmark, many_curves, n):
    assert (
        len(
            benchmark.pedantic(
                survey.fit_light_curves, [many_curves[:n]], rounds=3, warmup_rounds=1
            )
        )
        == n
    )


ANALYSES = {
    "apply_cuts": lambda fits, hubble: survey.apply_cuts(fits),
    "color_budget": lambda fits, hubble: survey.color_budget(fits),
    "color_slopes": lambda fits, hubble: survey.color_slopes(hubble),
    "distance_modulus": lambda fits, hubble: survey.distance_modulus(hubble.z),
    "plot hubble_diagram": lambda fits, hubble: png(sniafom.plot.survey.hubble_diagram(hubble)),
    "plot residuals": lambda fits, hubble: png(sniafom.plot.survey.residuals_against_color(hubble)),
    "plot beta": lambda fits, hubble: png(sniafom.plot.survey.beta_against_color_share([hubble])),
    "plot contours": lambda fits, hubble: png(
        sniafom.plot.survey.cosmology_contours(survey.fit_cosmology(hubble))
    ),
}


@pytest.fixture(scope="module", params=[300, 100_000])
def analysed(request, many_curves):
    fits = survey.fit_light_curves(many_curves[: request.param])
    return fits, survey.salt2mu(survey.apply_cuts(fits))


@pytest.mark.parametrize("analysis", ANALYSES)
def test_analyses(benchmark, analysed, analysis):
    benchmark.pedantic(ANALYSES[analysis], analysed, rounds=3, warmup_rounds=1)
    assert 2 < analysed[1].beta < 4


@pytest.mark.parametrize("name", ["Jha2006", "SDSS"])
def test_read_simlib(benchmark, shared, tmp_path, name):
    with tarfile.open(shared / "surveys/simlib.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    bands = {letter: letter for letter in ("gri" if name == "SDSS" else "BVR")}
    assert benchmark(survey.read_simlib, tmp_path / f"simlib/{name}.SIMLIB", bands).mwebv.size > 10
