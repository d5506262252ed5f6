"""SciPy's and pydata's sparse arrays are read as their dense forms would be."""

import pickle

import numpy as np
import pytest
import scipy.sparse
import sparse

import reticle
from reticle import ArgumentTypeError, InvalidArgumentError, ReticleSet
from support import assert_same_bits, peak_memory

SHAPE = 6, 8
FORMATS = "csr", "csc", "coo", "bsr", "dia", "lil", "dok"


@pytest.fixture
def frames(rng):
    return rng.standard_normal((5, *SHAPE))


@pytest.fixture
def masks(rng):
    return rng.standard_normal((4, *SHAPE)) * (rng.random((4, *SHAPE)) < 0.2)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("form", FORMATS)
def test_every_format_of_scipy(shared_client, frames, masks, form, kind):
    make = getattr(scipy.sparse, f"{form}_{kind}")
    options = {"blocksize": (2, 4)} if form == "bsr" else {}
    rows, each = make(masks.reshape(4, -1), **options), [make(mask, **options) for mask in masks]
    expected = shared_client.apply(frames, masks)
    assert_same_bits(shared_client.apply(frames, rows), expected)
    assert_same_bits(shared_client.apply(iter(frames), each), expected)
    assert_same_bits(shared_client.apply(frames, each[1]), expected[:, 1])
    assert_same_bits(shared_client.apply(frames, make((3, 48))), np.zeros((5, 3)))
    with shared_client.open(SHAPE) as session:
        assert_same_bits(session.process_stack(frames, session.attach(rows)), expected)


def test_other_numbers_of_axes(shared_client, frames, masks):
    small = masks.reshape(2, 2, *SHAPE)[..., :3, :5]
    found = shared_client.apply(frames, scipy.sparse.coo_array(small), dx=[0.5, -1])
    assert_same_bits(found, shared_client.apply(frames, small, dx=[0.5, -1]))
    for make in scipy.sparse.coo_array, scipy.sparse.csr_array, scipy.sparse.dok_array:
        found = shared_client.apply(frames, make(masks[0].ravel()))
        assert_same_bits(found, shared_client.apply(frames, masks[0]))


def as_gcxs(dense):
    """Compresses the last axis, with SciPy's help: pydata's own way compiles for seconds."""
    lines = scipy.sparse.csr_array(np.moveaxis(dense, -1, 0).reshape(dense.shape[-1], -1))
    parts = lines.data, lines.indices, lines.indptr
    return sparse.GCXS(parts, dense.shape, compressed_axes=(dense.ndim - 1,))


@pytest.mark.parametrize("make", [sparse.COO.from_numpy, sparse.DOK.from_numpy, as_gcxs])
def test_every_format_of_pydata(shared_client, frames, masks, make):
    for dense in masks, masks.reshape(2, 2, *SHAPE), masks[0], masks[0, :3, :5]:
        found = shared_client.apply(frames, make(dense))
        assert_same_bits(found, shared_client.apply(frames, dense))
    found = shared_client.apply(frames, make(masks.reshape(4, -1)))
    assert_same_bits(found, shared_client.apply(frames, masks))


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "u2", "i8", "f4", "f8", "g"])
def test_duplicates_add_as_in_scipy_and_the_matrix_is_not_changed(rng, dtype):
    values = (rng.standard_normal(300) * 2**60).astype(np.int64).astype(dtype)
    row, column = np.sort(rng.integers(3, size=300)), rng.integers(48, size=300)
    pointers = np.searchsorted(row, range(4))
    for matrix in (
        scipy.sparse.coo_array((values, (row, column)), (3, 48)),
        scipy.sparse.csr_array((values, column, pointers), (3, 48)),
        scipy.sparse.csc_array((values, column, pointers), (48, 3)).T,
    ):
        before = pickle.dumps(matrix)
        found = np.asarray(ReticleSet.from_array(matrix, SHAPE))
        assert pickle.dumps(matrix) == before
        assert np.array_equal(found, matrix.toarray().astype(np.float32).reshape(3, *SHAPE))


def test_the_padding_of_a_diagonal_is_not_a_pixel():
    matrix = scipy.sparse.dia_array((np.arange(1, 28).reshape(3, 9), [-2, 0, 5]), SHAPE)
    assert np.array_equal(np.asarray(ReticleSet.from_array(matrix)), [matrix.toarray()])


def test_the_frames_shape_comes_before_a_row_for_each_mask():
    line = np.arange(4).reshape(1, 4)
    assert reticle.apply(line, scipy.sparse.csr_array(line)).tolist() == 14
    assert reticle.apply(line, scipy.sparse.eye_array(4)).tolist() == [0, 1, 2, 3]


def test_no_frames_or_no_masks(frames):
    assert reticle.apply(frames, scipy.sparse.csr_array((0, 48))).shape == (5, 0)
    for nothing in frames[:0], iter([]):
        assert reticle.apply(nothing, scipy.sparse.csr_array((3, 48))).shape == (0, 3)


def test_a_matrix_is_never_made_dense():
    shape = 65536, 65536
    rows = scipy.sparse.coo_array(([1, 2], ([0, 59999], [5, 2**32 - 1])), (60000, 2**32))
    with peak_memory(1 << 20):
        found = ReticleSet.from_array(rows, shape)
    top = left = np.r_[np.zeros(59999), 65535]
    patches = [[[0] * 5 + [1]], *[np.zeros((1, 1))] * 59998, [[2]]]
    assert found.digest == ReticleSet.from_patches(patches, top, left, shape).digest


def damaged(form, part, index, value):
    matrix = scipy.sparse.eye_array(4, 48).asformat(form)
    getattr(matrix, part)[index] = value
    return matrix


def cut_short(form, part):
    matrix = scipy.sparse.eye_array(4, 48).asformat(form)
    setattr(matrix, part, getattr(matrix, part)[:-1])
    return matrix


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (damaged("csr", "indices", 2, 48), r"reticle 2: .* entry at \(2, 48\) is outside"),
        (damaged("csr", "indices", 3, -1), r"reticle 3: .* entry at \(3, -1\) is outside"),
        (damaged("csr", "indptr", 2, 2**30), "reticle 1: .* indptr is wrong"),
        (damaged("csr", "indptr", 3, 0), "reticle 2: .* indptr is wrong"),
        (damaged("csr", "indptr", 0, -5), "reticle 0: .* indptr is wrong"),
        (damaged("csc", "indices", 1, 4), r"entry at \(4, 1\) is outside"),
        (damaged("csc", "indptr", 9, 99), "^the sparse array is damaged: its indptr"),
        (damaged("coo", "col", 1, 2**31 - 1), "reticle 1: .* outside"),
        (damaged("bsr", "indices", 1, 99), "reticle 1: .* outside"),
        (damaged("lil", "rows", 2, [99]), "reticle 2: .* outside"),
        (damaged("csr", "data", 2, np.inf), r"reticle 2\b.*inf"),
        (damaged("coo", "data", 3, np.nan), r"reticle 3\b.*nan"),
        (cut_short("csr", "indptr"), "indptr is wrong"),
        (cut_short("csr", "data"), "reticle 3: .* indptr is wrong"),
        (cut_short("coo", "data"), "a whole index for each value"),
        (cut_short("dia", "offsets"), "an offset for each diagonal"),
        ([damaged("csr", "indices", 0, 0), damaged("csr", "indices", 1, 48)], "reticle 5: "),
        (sparse.COO.from_numpy(np.ones(SHAPE), fill_value=1), "fill_value of 1"),
        (sparse.COO.from_numpy(np.ones(SHAPE), fill_value=np.nan), "fill_value of nan"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_matrix_names_its_mask(frames, matrix, message):
    with pytest.raises(InvalidArgumentError, match=message):
        reticle.apply(frames, matrix)


def test_the_wrong_shape_or_kind_says_what_to_pass(frames, masks):
    one, rows = scipy.sparse.csr_array(masks[0]), scipy.sparse.csr_array(masks.reshape(4, -1))
    for call, message in [
        (lambda: reticle.apply(frames, one[:3, :5]), r"neither one mask of \(6, 8\) nor a row of"),
        (lambda: reticle.apply(frames, rows.T), r"pass its \.T"),
        (lambda: reticle.apply(frames, one * 1j), "real numbers, not complex128"),
        (lambda: reticle.apply(frames, [one, masks[1]]), "item 1 .* sparse array .* not ndarray"),
        (lambda: reticle.apply(frames, [one, rows]), r"item 1 .* not one of \(4, 48\)"),
        (lambda: reticle.apply(frames, [masks[1], one]), "the masks must be dense"),
        (lambda: reticle.apply(one, masks), "the frames must be dense"),
        (lambda: reticle.apply(iter([one]), masks), "frame 0 must be dense"),
        (lambda: reticle.apply(sparse.COO.from_numpy(frames), masks), "frames must be dense"),
        (lambda: ReticleSet.from_array(rows[0]), "needs the shape of its masks"),
    ]:
        with pytest.raises(ArgumentTypeError, match=message):
            call()
    with pytest.raises(InvalidArgumentError, match=r"do not have the shape \(8, 6\)"):
        ReticleSet.from_array(masks, (8, 6))


def test_a_dark_frame_and_a_gain_map_fold_into_the_masks(rng, frames, masks):
    dark, gain = rng.random(SHAPE), rng.uniform(0.9, 1.1, SHAPE)
    expected = reticle.apply((frames - dark) * gain, masks)
    for weights in masks * gain, scipy.sparse.csr_array(masks.reshape(4, -1)) * gain.ravel():
        found = reticle.apply(frames, weights) - reticle.apply(dark, weights)
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(5, 100), (144, 5)])
def test_flattened_masks_for_other_frames_are_not_taken_for_one_mask(shape):
    with pytest.raises(reticle.ArgumentTypeError, match="is neither one mask"):
        reticle.apply(np.ones((3, 12, 12)), sparse.COO(np.ones(shape)), edge="zero")
