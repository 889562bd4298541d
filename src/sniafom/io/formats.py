"""The formats that can be read. Each has a module of its name, with ``_`` for ``-``."""

FORMATS = (
    "standart",
    "three-column",
)
