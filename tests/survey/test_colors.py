import numpy as np
import pytest
from astropy.table import Table
from scipy.integrate import quad
from scipy.stats import linregress
from survey.mock_samples import mock_sample

from sniafom import survey
from sniafom.errors import InputError


@pytest.mark.parametrize("color", [-30, -1.0, -0.6, -0.3, -0.1, 0.0, 0.4, 3])
def test_balt_matches_quadrature(color):
    noise = 0.03**2 + 0.04**2

    def log_posterior(c):
        return -((c - color) ** 2) / (2 * noise) - (c + 0.1) ** 2 / (2 * 0.11**2)

    grid = -0.1 + np.geomspace(1e-9, 5, 4000)
    peak = log_posterior(grid).max()
    low, high = grid[log_posterior(grid) > peak - 50][[0, -1]] + 0.1
    moments = [
        quad(lambda e, k=k: e**k * np.exp(log_posterior(e - 0.1) - peak), low, high, epsabs=0)[0]
        for k in range(3)
    ]
    mean, square = moments[1] / moments[0], moments[2] / moments[0]
    row = survey.balt({"c": [color], "c_err": [0.03]})[0]
    assert row["c"] + 0.1 == pytest.approx(mean, rel=1e-4)
    assert row["c_posterior_std"] == pytest.approx(np.sqrt(square - mean**2), rel=1e-4)


def test_balt_is_monotonic_and_above_the_cutoff_far_into_the_blue():
    color = -np.geomspace(1e8, 1e-3, 2000)
    result = survey.balt({"c": color, "c_err": np.full(2000, 0.01)}, cutoff=0)
    assert result["c"][0] > 0
    assert (np.diff(result["c"]) > 0).all()
    assert (np.diff(result["c_posterior_std"]) > 0).all()


def test_tau_by_survey_and_redshift():
    sample = mock_sample(50)
    sample["status"][0] = "failed"
    before = sample["c"].copy()
    result = survey.balt(sample, {"near": 0.1, "far": lambda z: 0.12 - 0.05 * z})
    widths = np.where(sample["survey"] == "near", 0.1, 0.12 - 0.05 * sample["z"])
    np.testing.assert_array_equal(result["c"], survey.balt(sample, widths)["c"])
    np.testing.assert_array_equal(result["c"], survey.balt(result, widths)["c"])
    np.testing.assert_array_equal(sample["c"], before)
    assert (result["c"] == before).tolist() == [True] + [False] * 49
    assert result.meta == sample.meta
    with pytest.raises(InputError, match="no entry for the survey 'far'"):
        survey.balt(sample, {"near": 0.1})
    with pytest.raises(InputError, match="positive"):
        survey.balt(sample, lambda z: 0.1 - z)


def test_color_budget_gives_the_papers_table_1():
    sample = Table(
        {
            "survey": np.repeat(["SNLS3", "SDSS", "Nearby"], 3),
            "c": np.outer([0.087, 0.076, 0.094], [-1, 0, 1]).ravel(),
            "c_err": np.repeat([0.043, 0.039, 0.032], 3),
        }
    )
    for scatter, expected in ((0, [0.088, 0.065, 0.076]), (0.04, [0.079, 0.051, 0.064])):
        budget = survey.color_budget(sample, scatter)
        np.testing.assert_allclose(budget["sigma_model"], expected, atol=0.0006)


def test_diluted_beta():
    assert survey.diluted_beta(4.1, 0.12, 0.03, 0.04) == pytest.approx(4.1 * 12 / 13)


def test_color_slopes_match_scipy():
    fit = survey.salt2mu(mock_sample(300))
    slopes = survey.color_slopes(fit, 0.02)
    for row, side in zip(slopes.to_table(), (fit.c < 0.02, fit.c > 0.02), strict=True):
        line = linregress(fit.c[side], fit.residuals[side])
        assert tuple(row)[1:] == pytest.approx(
            (side.sum(), line.slope, line.stderr, line.intercept)
        )
    with pytest.raises(InputError, match="Move the split"):
        survey.color_slopes(fit, 1)
