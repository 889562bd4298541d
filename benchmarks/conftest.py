"""The benchmarks use the tests' fixtures: the validation data, and no network."""

from fixtures import no_network, shared

__all__ = ["no_network", "shared"]
