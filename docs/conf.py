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
