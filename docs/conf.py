import doctest
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from sphinxcontrib.bibtex.plugin import register_plugin
from sphinxcontrib.bibtex.style.referencing import BracketStyle
from sphinxcontrib.bibtex.style.referencing.author_year import AuthorYearReferenceStyle

import psycat
from psycat.scoring.results import VARIABLES

project = "psycat"
author = "The psycat developers"
copyright = "the psycat developers"
release = psycat.__version__

extensions = [
    "matplotlib.sphinxext.plot_directive",
    "myst_nb",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.doctest",
    "sphinx.ext.intersphinx",
    "sphinx.ext.mathjax",
    "sphinxcontrib.bibtex",
]
exclude_patterns = ["_build", "jupyter_execute"]
templates_path = ["templates"]
default_role = "literal"
html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["wide.css"]
html_title = f"psycat {release}"

autodoc_typehints = "none"
numpydoc_show_class_members = False
myst_enable_extensions = ["dollarmath"]
nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 600
nb_output_stderr = "remove"


@dataclass
class RoundBrackets(AuthorYearReferenceStyle):
    bracket_parenthetical: BracketStyle = field(default_factory=lambda: BracketStyle("(", ")"))
    bracket_textual: BracketStyle = field(default_factory=lambda: BracketStyle("(", ")"))


register_plugin("sphinxcontrib.bibtex.style.referencing", "author_year_round", RoundBrackets)
bibtex_bibfiles = ["references.bib"]
bibtex_default_style = "plain"
bibtex_reference_style = "author_year_round"

plot_formats = [("png", 110)]
plot_html_show_formats = plot_html_show_source_link = False
plot_rcparams = {"figure.figsize": (7, 3.6), "figure.constrained_layout.use": True}
plot_apply_rcparams = True

# Fetching the inventories needs a network, which the checks must not.
if not tags.has("offline"):  # noqa: F821 (Sphinx defines it)
    intersphinx_mapping = {
        "matplotlib": ("https://matplotlib.org/stable/", None),
        "numpy": ("https://numpy.org/doc/stable/", None),
        "pandas": ("https://pandas.pydata.org/docs/", None),
        "python": ("https://docs.python.org/3/", None),
        "scipy": ("https://docs.scipy.org/doc/scipy/", None),
        "xarray": ("https://docs.xarray.dev/en/stable/", None),
    }
    numpydoc_xref_param_type = True
    numpydoc_xref_aliases = {
        alias: f":obj:`{alias} <{name}>`"
        for name in (
            *("pandas.DataFrame", "pandas.Series", "pandas.Index", "xarray.Dataset"),
            *("numpy.ndarray", "numpy.random.Generator", "matplotlib.axes.Axes", "pathlib.Path"),
            "psycat.ItemBank",
        )
        for alias in (name, name.rpartition(".")[2])
    }
    numpydoc_xref_ignore = "all"

doctest_default_flags = (
    doctest.ELLIPSIS | doctest.IGNORE_EXCEPTION_DETAIL | doctest.NORMALIZE_WHITESPACE
)
# Examples write files, so each page runs in an empty folder.
doctest_global_setup = """
import os, tempfile, matplotlib
matplotlib.use("Agg")
_folder = tempfile.TemporaryDirectory()
os.chdir(_folder.name)
"""
doctest_global_cleanup = f"""
import matplotlib.pyplot
matplotlib.pyplot.close("all")
os.chdir({os.getcwd()!r})
_folder.cleanup()
"""

# Sphinx reads only what lies below this folder.
_here = Path(__file__).parent
(_here / "generated").mkdir(exist_ok=True)
for _notebook in (_here.parent / "examples").glob("*.ipynb"):
    shutil.copy2(_notebook, _here / "generated" / f"example_{_notebook.name}")

_rows = "".join(
    f"   * - ``{name}``\n     - {', '.join(variable.dims)}\n     - {variable.description}\n"
    for name, variable in VARIABLES.items()
)
(_here / "generated" / "variables.inc").write_text(
    ".. list-table::\n   :header-rows: 1\n\n   * - Name\n     - Also by\n     - Meaning\n" + _rows
)
