"""Sphinx's settings for the manual, which `make docs` builds."""

import os
import sys
from pathlib import Path

import fastcrf

sys.path.append(str(Path(__file__).parent / "extensions"))
os.environ["KERAS_BACKEND"] = "jax"  # Keras cannot be imported without one

project = "fastcrf"
release = fastcrf.__version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "commands",
    "completeness",
    "formulas",
    "name_links",
    "signatures",
    "training_options",
]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes = False  # it would make one dash of the two that start an option

default_role = "py:obj"
autodoc_default_options = {"member-order": "bysource"}
autodoc_inherit_docstrings = False
autodoc_typehints = "none"  # the docstrings give shapes, which say more
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]  # as one short list
napoleon_use_param = napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"fastcrf {release}"
html_show_copyright = False
html_static_path = ["manual.css"]
html_css_files = ["manual.css"]
copybutton_exclude = ".linenos, .gp, .go"  # prompts and output
