"""The presets' residual scatter, derived again from the two spectral scatter models."""

import numpy as np
import pytest
from salt2_spectra import salt2_model

import sniafom
from sniafom.population import PRESETS


def c11():
    sigma = np.array([0.59, 0.06001, 0.040034, 0.050014, 0.040017, 0.080007])
    correlation = np.eye(6) / 2
    correlation[1, 2:] = -0.118516, -0.768635, -0.908202, -0.219447
    correlation[2, 3:] = 0.570333, -0.238470, -0.888611
    correlation[3, 4:] = 0.530320, -0.399538
    correlation[4, 5] = 0.490134
    covariance = 1.3 * (correlation + correlation.T) * np.outer(sigma, sigma)
    return [2500, 3560, 4390, 5490, 6545, 8045], covariance


def g10():
    sigma = np.array(
        [1.3089, 0.2597, 0.0784, 0.0354, 0.0239, 0.0242, 0.0368, 0.0838, 0.2863, 1.4682]
    )
    return np.arange(2000, 9201, 800), np.diag(sigma**2) + 0.106**2


@pytest.mark.parametrize(("name", "scatter"), [("scolnic2016-c11", c11), ("scolnic2016-g10", g10)])
def test_residual_scatter_is_what_the_fits_make_of_the_spectral_model(name, scatter):
    nodes, covariance = scatter()
    step, n = 0.01, len(nodes)

    def dimming(wavelength):
        """No change, then each node in turn, joined to its neighbors by half a sine wave."""
        ramps = np.array([np.interp(wavelength, nodes, row) for row in np.eye(n + 1, n, -1)])
        return step * np.sin(np.pi / 2 * ramps) ** 2

    fits = sniafom.fit_salt2(salt2_model(dimming=dimming))
    preset = PRESETS[name]
    means = np.array([fits.c, fits.M_B + preset.alpha * fits.x1, fits.x1]).mean(axis=2)
    response = (means[:, 1:] - means[:, :1]) / step
    (cc, cm, _), (_, mm, _), (_, _, xx) = response @ covariance @ response.T
    assert np.sqrt(cc) == pytest.approx(preset.color_scatter, abs=0.001)
    assert cm / cc == pytest.approx(preset.scatter_slope, abs=0.02)
    assert np.sqrt(mm - cm**2 / cc) == pytest.approx(preset.delta.std, abs=0.001)
    assert np.sqrt(xx) < 0.01
