"""p-values against the density that they are looked up from; the target is at most 3×."""

import pytest

from sniafom.population import Population, _levels, as_population, joint


@pytest.mark.parametrize("method", ["pdf", "p_value"])
@pytest.mark.parametrize("name", ["diemer2013", "scolnic2014"])
@pytest.mark.parametrize("n", [12, 100_000])
def test_points(benchmark, n, name, method):
    benchmark.group = f"population: {n} points of {name}"
    population = as_population(name)
    points = population.sample(n, rng=0)
    population.p_value(*points)
    assert (benchmark(getattr(population, method), *points) > 0).all()


@pytest.mark.parametrize("name", ["diemer2013", "scolnic2014"])
def test_first_p_value(benchmark, name):
    benchmark.group = "population: the one-off integration"
    parameters = as_population(name).to_dict()

    def integrate():
        joint._integrate.cache_clear()
        _levels.tally_line.cache_clear()
        return Population.from_dict(parameters).p_value(0, 0, -19.1)

    integrate()
    assert benchmark(integrate) > 0.5
