"""Sphinx settings. The build needs no network."""

import sniafom

project = "sniafom"
author = "The sniafom developers"
copyright = author
release = sniafom.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
default_role = "py:obj"
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_typehints = "none"  # The docstrings give types, with units and shapes.
napoleon_google_docstring = False
napoleon_use_ivar = True
exclude_patterns = ["_build"]
html_theme_options = {"page_width": "1150px"}


def keep_colons_from_napoleon(app, what, name, obj, options, lines):
    """It would take all that stands before a property's first colon for its type."""
    if what == "property" and lines:
        lines[0] = lines[0].replace(": ", " — ")


def setup(app):
    app.connect("autodoc-process-docstring", keep_colons_from_napoleon, priority=400)
