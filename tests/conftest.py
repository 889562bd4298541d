from fixtures import no_network, shared

__all__ = ["no_network", "shared"]
