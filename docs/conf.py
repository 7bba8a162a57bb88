"""The documentation site: `tox -e docs`. Its source folder is the repository's root."""

from hgbench import __version__

project, release = "hgbench", __version__
copyright = "The hgbench developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "index"
include_patterns = ["*.md", "docs/**.md", "datasets/*/README.md", "leaderboards/*.md"]
default_role = "literal"
myst_heading_anchors = 3
smartquotes = False  # it would print --method with a dash
autodoc_member_order = "bysource"
autodoc_typehints = "none"
html_theme = "furo"
html_title = f"hgbench {release}"
html_static_path = ["static"]
html_css_files = ["tables.css"]
