"""Writes the Python half of the API reference.

python docs/reference/docstrings.py FOLDER
"""

import sys
from pathlib import Path
from types import GenericAlias
from unittest.mock import MagicMock

import numpy.typing
import pdoc
import pdoc.render

# pdoc would spell these aliases out in every signature, at hundreds of characters each. Classes of
# the same names keep them short.
for alias in "ArrayLike", "DTypeLike", "NDArray":
    members = {"__module__": "builtins", "__class_getitem__": classmethod(GenericAlias)}
    setattr(numpy.typing, alias, type(alias, (), members))

# reticle.torch needs only the names of PyTorch's classes to be read, and so not PyTorch itself.
torch = sys.modules["torch"] = MagicMock()
torch.Tensor = type("Tensor", (), {"__module__": "torch"})
torch.nn.Module = type("Module", (), {"__module__": "torch.nn"})
torch.autograd.Function = type("Function", (), {"__module__": "torch.autograd"})

pdoc.render.configure(docformat="google", show_source=False)
pdoc.pdoc("reticle", "reticle.torch", output_directory=Path(sys.argv[1]))
