"""Handles other libraries' arrays that `np.asarray` would misread, or read all at once.

They are known by their attributes, so that none of those libraries is imported.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentTypeError


def is_dask(values: Any) -> bool:
    return hasattr(type(values), "__dask_graph__") and values.__dask_graph__() is not None


def unwrapped(values: Any) -> Any:
    """Returns the Dask array inside an xarray or a lazy HyperSpy signal, or else `values`."""
    # Without Dask, an xarray's `data` would read its whole file, so it is not touched.
    if hasattr(type(values), "__array__") and (is_dask(values) or not hasattr(values, "shape")):
        inner = getattr(values, "data", None)
        return inner if is_dask(inner) else values
    return values


def computed(values: Any) -> Any:
    """Computes a Dask array, whose own `__array__` would drop a mask. Others are unchanged."""
    values = unwrapped(values)
    return values.compute() if is_dask(values) else values


def sparse_library(values: object) -> str:
    """Returns "scipy" or "sparse" for a sparse array of that library, and otherwise ""."""
    kind: type = type(values)
    return _sparse_library(kind)


@functools.lru_cache(maxsize=64)
def _sparse_library(kind: type) -> str:
    for base in kind.__mro__:
        if base.__module__.startswith("scipy.sparse.") and hasattr(base, "tocoo"):
            return "scipy"
        if base.__module__.startswith("sparse.") and base.__name__ == "SparseArray":
            return "sparse"
    return ""


def refuse_sparse(values: object, what: str) -> None:
    if sparse_library(values):
        raise ArgumentTypeError(
            f"{what} must be dense; pass .todense(). Only a whole set of masks may be sparse"
        )


def is_aperture_mask(values: object) -> bool:
    """Whether `values` is photutils's ApertureMask, which has pixels and a box for them."""
    return hasattr(type(values), "to_image") and hasattr(values, "bbox")


def refuse_aperture(values: object, what: str) -> None:
    if hasattr(type(values), "to_mask") and hasattr(type(values), "bbox"):
        raise ArgumentTypeError(f"{what} cannot be an aperture; pass its .to_mask() as the masks")
    if is_aperture_mask(values):
        raise ArgumentTypeError(
            f"{what} cannot be an aperture's mask, which lies at its own box and would be centred; "
            "pass mask.to_image(frame.shape)"
        )


def has_pages(values: Any) -> bool:
    """Whether `values` is a Pillow image of several pages, of which NumPy would see only one."""
    return hasattr(type(values), "__array_interface__") and getattr(values, "n_frames", 1) > 1


class Pages:
    """All the pages of a Pillow image, as a Sliceable. The image's current page is restored."""

    def __init__(self, image: Any) -> None:
        current = np.asarray(image)
        self._image = image
        self.shape = image.n_frames, *current.shape
        self.dtype = current.dtype

    def __getitem__(self, index: tuple[slice, ...]) -> NDArray[Any]:
        current, pages = self._image.tell(), []
        try:
            for number in range(self.shape[0])[index[0]]:
                self._image.seek(number)
                pages.append(np.asarray(self._image))
                if pages[-1].shape != self.shape[1:]:
                    raise ArgumentTypeError(
                        f"page {number} of the image is {pages[-1].shape}, not {self.shape[1:]}"
                    )
        finally:
            self._image.seek(current)
        return np.array(pages)[(slice(None), *index[1:])]

    def __array__(self, dtype: Any = None, copy: object = None) -> NDArray[Any]:
        return np.asarray(self[(slice(None),)], dtype)
