"""Rankings of many files and scores of many views. Time per item and working memory stay level.

Memory is in each case's ``extra_info`` (see ``--benchmark-json``).
"""

import tracemalloc

import numpy as np
import pytest
from batch_jobs import write_models

import sniafom


def measure(benchmark, work):
    """Time ``work``, and note the memory that its result keeps and the peak beyond that."""
    benchmark.pedantic(work, rounds=3, warmup_rounds=1)
    tracemalloc.start()
    result = work()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    benchmark.extra_info.update(kept_MB=kept / 1e6, working_MB=(peak - kept) / 1e6)
    return result


@pytest.mark.parametrize("n", [10, 1000, 10_000])
def test_small_files(benchmark, tmp_path, n):
    benchmark.group = "scale: light-curve files"
    paths = write_models(tmp_path, n)
    assert measure(benchmark, lambda: sniafom.rank(paths, workers=1))["rank"].count() == n


@pytest.mark.parametrize("n", [10, 100, 1000])
def test_files_of_spectra(benchmark, tmp_path, n):
    benchmark.group = "scale: files of spectra"
    model, path = sniafom.example(), tmp_path / "model.dat"
    time, wavelength = np.meshgrid(model.time, model.wavelength[::4], indexing="ij")
    rows = np.stack([time, wavelength, model.flux[0, :, ::4]], axis=-1).reshape(-1, 3)
    np.savetxt(path, rows, "%.6g", header="time wavelength flux")
    ranking = measure(benchmark, lambda: sniafom.rank([path] * n, workers=1, distance="10 pc"))
    assert ranking["rank"].count() == n


@pytest.mark.parametrize("n", [10, 100, 1000])
def test_views(benchmark, n):
    benchmark.group = "scale: views"
    model = sniafom.example()
    wavelength, tilt = model.wavelength[::4], np.linspace(-0.3, 0.6, n)[:, None, None]
    flux = model.flux[:, :, ::4] * (wavelength / 5000) ** tilt
    model = sniafom.Spectra(model.time, wavelength, flux)
    assert measure(benchmark, lambda: sniafom.rank(model, workers=1))["n_views"][0] == n
