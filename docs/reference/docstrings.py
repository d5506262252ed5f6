"""Writes the Python half of the API reference.

python docs/reference/docstrings.py FOLDER
"""

import sys
from pathlib import Path
from types import GenericAlias

import numpy.typing
import pdoc
import pdoc.render

# pdoc would spell these aliases out in every signature, at hundreds of characters each. Classes of
# the same names keep them short.
for alias in "ArrayLike", "DTypeLike", "NDArray":
    members = {"__module__": "builtins", "__class_getitem__": classmethod(GenericAlias)}
    setattr(numpy.typing, alias, type(alias, (), members))

pdoc.render.configure(docformat="google", show_source=False)
pdoc.pdoc("reticle", output_directory=Path(sys.argv[1]))
