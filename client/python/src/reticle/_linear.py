"""`LinearMap`: what solvers expect of a matrix, for one that is known only by its products."""

from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._inputs.arrays import read_pixels, shape_of
from ._inputs.dlpack import on_gpu
from ._inputs.gpu_arrays import in_float64, transposed
from ._inputs.kinds import NotAnArray
from .errors import InvalidArgumentError

_Array = NDArray[np.float64]


class LinearMap(NotAnArray):
    """A matrix that is never formed: an `Operator`, or its transpose, product, sum or multiple.

    It has the interface that SciPy's and PyLops's solvers use. Arrays may be of any real type, and
    results are float64. An array of PyTorch, CuPy or JAX on a GPU gives such an array.
    """

    shape: tuple[int, int]
    """The matrix's rows and columns."""
    dtype: ClassVar[np.dtype[np.float64]] = np.dtype(np.float64)
    """The type of every result, float64."""
    ndim: ClassVar[int] = 2
    """A matrix has two axes."""

    __array_ufunc__ = None  # NumPy then leaves `array @ self` to `__rmatmul__`.

    def matvec(self, x: ArrayLike) -> _Array:
        """The matrix times a vector of (columns,) or (columns, 1). The result has as many axes."""
        return self._times(self._operand(x, 1, "vector"))

    def rmatvec(self, y: ArrayLike) -> _Array:
        """The transpose times a vector of (rows,) or (rows, 1)."""
        return self._transpose_times(self._operand(y, 0, "vector"))

    def matmat(self, x: ArrayLike) -> _Array:
        """The matrix times another, of (columns, k). Each column has the bits of `matvec`."""
        return self._times(self._operand(x, 1, "matrix"))

    def rmatmat(self, y: ArrayLike) -> _Array:
        """The transpose times a matrix of (rows, k). Each column has the bits of `rmatvec`."""
        return self._transpose_times(self._operand(y, 0, "matrix"))

    @property
    def T(self) -> "LinearMap":
        """The transpose. It shares this one's masks and session."""
        return _Transpose(self)

    @property
    def H(self) -> "LinearMap":
        """The conjugate transpose, which for a real matrix is `T`."""
        return self.T

    def dot(self, other: Any) -> Any:
        """The product with a vector, a matrix, a number or another operator, as are `@` and `*`.

        The other operator may be SciPy's or PyLops's, such as a transform to a sparse basis.
        """
        if isinstance(other, Real):
            return _Multiple(self, float(other))
        if _is_operator(other):
            return _Product(self, _as_map(other))
        return self._times(self._operand(other, 1, "vector or matrix"))

    def __matmul__(self, other: Any) -> Any:
        return NotImplemented if isinstance(other, Real) else self.dot(other)

    def __rmatmul__(self, other: Any) -> Any:
        return NotImplemented if isinstance(other, Real) else self.__rmul__(other)

    def __mul__(self, other: Any) -> Any:
        return self.dot(other)

    def __rmul__(self, other: Any) -> Any:
        if isinstance(other, Real):
            return self.dot(other)
        if _is_operator(other):
            return _Product(_as_map(other), self)
        return transposed(self.T.dot(transposed(as_array(other, "the matrix"))))

    def __truediv__(self, divisor: float) -> "LinearMap":
        return _Multiple(self, 1 / float(divisor))

    def __neg__(self) -> "LinearMap":
        return _Multiple(self, -1.0)

    def __add__(self, other: Any) -> "LinearMap":
        return _Sum(self, _as_map(other)) if _is_operator(other) else NotImplemented

    def __radd__(self, other: Any) -> "LinearMap":
        return self.__add__(other)

    def __sub__(self, other: Any) -> "LinearMap":
        return _Sum(self, -_as_map(other)) if _is_operator(other) else NotImplemented

    def __repr__(self) -> str:
        return f"<reticle.LinearMap: {self.shape[0]} x {self.shape[1]}>"

    def eigs(
        self, neigs: int = 1, symmetric: bool = False, niter: int | None = None, **options: Any
    ) -> NDArray[Any]:
        """The largest eigenvalues, or singular values if it is not square, as PyLops finds them.

        PyLops's `ista` and `fista` call this to choose their step. It alone needs PyLops.
        """
        import pylops

        values: NDArray[Any] = pylops.aslinearoperator(self).eigs(
            neigs, symmetric, niter, **options
        )
        return values

    def _times(self, columns: Any) -> _Array:
        """Takes what `as_array` gives, of a checked shape with one axis or two."""
        raise NotImplementedError

    def _transpose_times(self, columns: Any) -> _Array:
        raise NotImplementedError

    def _operand(self, values: Any, axis: int, kind: str) -> Any:
        """Checks a "vector", a "matrix" or either, whose length is that of this matrix's `axis`."""
        what, length = f"the {kind.split()[0]}", self.shape[axis]
        shape = shape_of(values, what)
        fits = len(shape) == 2 and "matrix" in kind
        fits = fits or (shape[1:] in ((), (1,)) and "vector" in kind)
        if fits and shape[:1] == (length,):
            return as_array(values, what)
        if not shape:
            read_pixels(values, what)  # Anything that is no array has this shape too.
        wanted = {"vector": f"({length},) or ({length}, 1)", "matrix": f"({length}, k)"}
        raise InvalidArgumentError(
            f"an operator of {self.shape} {'' if axis else 'transposed '}takes a {kind} of "
            f"{wanted.get(kind, f'({length},) or ({length}, k)')}, not {shape}; "
            "an Operator's forward and adjoint take images and signals in their own shapes"
        )

    # PyLops reads these of an operator that it wraps, stacks or regularises. It takes the type of
    # `data` to say whether the matrix is complex.
    _matvec = matvec
    _rmatvec = rmatvec
    data: ClassVar[float] = 0.0
    """@private"""

    @property
    def dims(self) -> tuple[int]:
        """@private"""
        return (self.shape[1],)


def as_array(values: Any, what: str) -> Any:
    """Returns a NumPy array, or else the caller's own if results can go back to it on a GPU."""
    if type(values) is not np.ndarray and (view := on_gpu(values)) and view.home:
        return values
    return read_pixels(values, what)


def _is_operator(value: object) -> bool:
    return hasattr(value, "matvec") and hasattr(value, "shape")


def _as_map(operator: Any) -> LinearMap:
    return operator if isinstance(operator, LinearMap) else _Foreign(operator)


class _Foreign(LinearMap):
    """Another library's operator."""

    def __init__(self, operator: Any) -> None:
        if np.dtype(getattr(operator, "dtype", None)).kind == "c":
            raise InvalidArgumentError(f"the other operator must be real, not {operator.dtype}")
        self._operator = operator
        self.shape = int(operator.shape[0]), int(operator.shape[1])

    def _times(self, columns: Any) -> Any:
        return (self._operator.matvec if columns.ndim == 1 else self._operator.matmat)(columns)

    def _transpose_times(self, columns: Any) -> Any:
        return (self._operator.rmatvec if columns.ndim == 1 else self._operator.rmatmat)(columns)


class _Transpose(LinearMap):
    def __init__(self, original: LinearMap) -> None:
        self._original = original
        self.shape = original.shape[1], original.shape[0]

    @property
    def T(self) -> LinearMap:
        return self._original

    def _times(self, columns: Any) -> _Array:
        return self._original._transpose_times(columns)

    def _transpose_times(self, columns: Any) -> _Array:
        return self._original._times(columns)


class _Product(LinearMap):
    def __init__(self, left: LinearMap, right: LinearMap) -> None:
        if left.shape[1] != right.shape[0]:
            raise InvalidArgumentError(
                f"operators of {left.shape} and {right.shape} do not multiply"
            )
        self._left, self._right = left, right
        self.shape = left.shape[0], right.shape[1]

    def _times(self, columns: Any) -> Any:
        return self._left.dot(self._right._times(columns))

    def _transpose_times(self, columns: Any) -> Any:
        return _Product(self._right.T, self._left.T)._times(columns)


class _Sum(LinearMap):
    def __init__(self, first: LinearMap, second: LinearMap) -> None:
        if first.shape != second.shape:
            raise InvalidArgumentError(f"operators of {first.shape} and {second.shape} do not add")
        self._first, self._second = first, second
        self.shape = first.shape

    def _times(self, columns: Any) -> _Array:
        with in_float64(columns):
            return self._first._times(columns) + self._second._times(columns)

    def _transpose_times(self, columns: Any) -> _Array:
        return _Sum(self._first.T, self._second.T)._times(columns)


class _Multiple(LinearMap):
    def __init__(self, original: LinearMap, factor: float) -> None:
        self._original, self._factor = original, factor
        self.shape = original.shape

    def _times(self, columns: Any) -> _Array:
        with in_float64(columns):
            return self._factor * self._original._times(columns)

    def _transpose_times(self, columns: Any) -> _Array:
        return _Multiple(self._original.T, self._factor)._times(columns)
