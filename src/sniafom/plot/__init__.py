"""Figures for papers and reports. They need matplotlib."""

import importlib

import lazy_loader

# The public names are listed once, in __init__.pyi, and imported on first use.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name in __all__:
        importlib.import_module("._style", __name__)  # It says what to do without matplotlib.
    return _load(name)
