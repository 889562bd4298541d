"""Observed supernovae: light-curve fits, samples, and the analyses of Scolnic et al. (2014)."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
