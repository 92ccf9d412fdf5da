"""Settings of the site that `make docs` builds from the README, docs/ and vignettes/."""

import re

project = "ssanova"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_copy_source = "furo", project, False

root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "vignettes/*", "ssanova/datasets/*.md"]
myst_heading_anchors = 2

nb_custom_formats = {".py": ["jupytext.reads", {"fmt": "py:percent"}]}
nb_execution_mode, nb_execution_in_temp, nb_execution_timeout = "force", True, 300
nb_execution_raise_on_error, nb_merge_streams, nb_output_stderr = True, True, "remove"
nb_mime_priority_overrides = [("html", "text/plain", None)]  # such as <Axes: >
suppress_warnings = ["mystnb.mime_priority"]

autodoc_default_options = {"members": True, "inherited-members": "object, Mapping, BaseEstimator"}
autodoc_member_order, autodoc_typehints, default_role = "bysource", "none", "py:obj"
napoleon_use_ivar = True


def _add_contents(app, name, source):
    """Make the pages that an index links to its table of contents."""
    if name.endswith("README"):
        pattern = r"\]\((docs/\S+\.md|vignettes/README\.md|\w+\.py|\S*[A-Z]{5}\.md)\)"
        pages = "\n".join(dict.fromkeys(re.findall(pattern, source[0])))
        source[0] += f"\n```{{toctree}}\n:hidden:\n{pages}\n```\n"


def setup(app):
    """Register with Sphinx."""
    app.connect("source-read", _add_contents)
