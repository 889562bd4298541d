"""The analyses of a fitted sample, beside the cost of fitting its light curves."""

import numpy as np
import pytest
from astropy.table import Table

from sniafom import survey

SIZES = (1_000, 10_000, 100_000)


@pytest.fixture(scope="module")
def sample(shared):
    """JLA, resampled with a little jitter to the largest size."""
    rng = np.random.default_rng(0)
    jla = survey.read_sample(shared / "surveys" / "jla_lcparams.txt.gz")
    rows = jla[rng.integers(len(jla), size=max(SIZES))]
    rows["mB"] += rng.normal(0, 0.01, len(rows))
    return rows


@pytest.mark.parametrize("scatter", ["luminosity", "color"])
@pytest.mark.parametrize("n", SIZES)
def test_salt2mu(benchmark, sample, n, scatter):
    fit = benchmark(survey.salt2mu, sample[:n], scatter)
    assert fit.chi2 == pytest.approx(fit.ndof)


@pytest.mark.parametrize("n", SIZES)
def test_balt(benchmark, sample, n):
    assert benchmark(survey.balt, sample[:n])["c"].min() > -0.1


@pytest.mark.parametrize("n", SIZES)
def test_fit_cosmology(benchmark, sample, n):
    assert -1.3 < benchmark(survey.fit_cosmology, survey.salt2mu(sample[:n])).w < -0.7


@pytest.mark.parametrize("n", SIZES)
def test_read_sample(benchmark, sample, n, tmp_path):
    Table(sample[:n]).write(tmp_path / "sample.csv")
    assert len(benchmark.pedantic(survey.read_sample, [tmp_path / "sample.csv"], rounds=3)) == n
