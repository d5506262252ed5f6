"""The Reticle client: radiances behind moving masks, in this process or from a pool of servers.

    radiances = reticle.apply(frames, masks)

or, in a closed loop:

    with reticle.Client() as client, client.open(scene.shape, scene.dtype) as session:
        wheel = session.attach(masks)
        radiances = session.process(scene, wheel.spin(first, 40))

To recover a scene from its radiances, `adjoint` is the transpose of `apply`, an `Operator` gives
both to a solver, and `reticle.torch` gives them to PyTorch.

Failures of nodes are not errors. The library moves the session, with its sets, its scene and its
unanswered frames, to another node, and the radiances are the same to the bit.
"""

import importlib
from typing import TYPE_CHECKING

from ._apply import adjoint, apply
from ._client import Client
from ._layers import Layer
from ._linear import LinearMap
from ._node import (
    Limits,
    MemoryUse,
    Node,
    NodeLoad,
    ServerInfo,
    SessionInfo,
    SessionStatus,
    Timings,
)
from ._operator import Operator
from ._recipe import Recipe
from ._samples import AttachedSet, Samples
from ._session import Session
from ._sets import ReticleSet
from .errors import (
    ArgumentTypeError,
    AuthenticationError,
    FrameLostError,
    InvalidArgumentError,
    LimitError,
    LoaderError,
    LocalServerError,
    NodeError,
    ReticleError,
    StateError,
    UnavailableError,
)

__version__ = "0.1.0"

__all__ = [
    "ArgumentTypeError",
    "AttachedSet",
    "AuthenticationError",
    "Client",
    "FrameLostError",
    "InvalidArgumentError",
    "Layer",
    "LimitError",
    "Limits",
    "LinearMap",
    "LoaderError",
    "LocalServerError",
    "MemoryUse",
    "Node",
    "NodeError",
    "NodeLoad",
    "Operator",
    "Recipe",
    "ReticleError",
    "ReticleSet",
    "Samples",
    "ServerInfo",
    "Session",
    "SessionInfo",
    "SessionStatus",
    "StateError",
    "Timings",
    "UnavailableError",
    "__version__",
    "adjoint",
    "apply",
]

if not TYPE_CHECKING:  # A type checker would take this to mean that every name exists.

    def __getattr__(name: str) -> object:
        """Imports `reticle.torch`, and so PyTorch, only when it is asked for."""
        if name != "torch":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return importlib.import_module(".torch", __name__)
