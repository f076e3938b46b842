"""Sphinx configuration."""

from tools.website.project import PROJECT

project = "sparsekit"
release = PROJECT["version"]
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
    "tools.website.api",
    "tools.website.mathml",
]

nb_execution_mode = "off"  # the lessons are saved with their outputs
nb_render_markdown_format = "myst"  # so that links in an output lead to pages
myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 3

autodoc_typehints = "none"  # the docstrings give types and shapes
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "sparsekit"
html_math_renderer = "mathml"
html_static_path = ["_static"]
html_css_files = ["course.css"]
html_js_files = ["sliders.js"]
html_copy_source = html_show_copyright = False
