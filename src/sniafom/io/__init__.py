"""Read the output of radiative-transfer codes, and tables of light curves."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
