"""The adjoint, and a whole solver, beside their peers. It needs the wheel and SciPy.

The part `on_card` needs a GPU and PyTorch. Unless a part says otherwise, there are 4,096 masks of
128², which are attached beforehand, and a peer has them as a matrix in whichever order is quicker.
"""

from inputs import SIDE, Array, flat, floats, patterns, rng  # isort: split

from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import LinearOperator, lsqr

import reticle
from harness import Job, at_most, command_line, compare, fastest, median_ms, race, report

MASKS = 4096


def one_core() -> reticle.Client:
    return reticle.Client(backend="cpu", threads=1)


def back_projection(client: reticle.Client, weights: Any, masks: Any, side: int = SIDE) -> Job:
    session = client.open((side, side), "float64")
    return partial(session.adjoint, weights, session.attach(masks))


def quickest_product(weights: Array, masks: Array, dtype: Any) -> Job:
    left = weights.astype(dtype)
    shape = (*weights.shape[:-1], *masks.shape[1:])

    def product(matrix: Array) -> Array:
        return np.matmul(left, matrix).reshape(shape)  # type: ignore[no-any-return]

    jobs: list[Job] = [partial(product, flat(masks).astype(dtype, order)) for order in ("C", "F")]
    return jobs[fastest(jobs)]


def one_row() -> None:
    weights = rng.random(MASKS)
    for kind, masks, limit in ("0 and 1", patterns(MASKS), 0.5), ("floats", floats(MASKS), 1.25):
        with one_core() as client:
            ours = back_projection(client, weights, masks)
            peer = quickest_product(weights, masks, np.float32)
            race(
                f"one core: one row, masks of {kind}", ours, "NumPy, float32", peer, at_most(limit)
            )


def many_rows() -> None:
    weights = rng.random((64, MASKS))
    for kind, masks in ("0 and 1", patterns(MASKS)), ("floats", floats(MASKS)):
        with one_core() as client:
            ours = back_projection(client, weights, masks)
            peer = quickest_product(weights, masks, np.float64)
            race(
                f"one core: 64 rows, masks of {kind}", ours, "dgemm", peer, at_most(1.3), rtol=1e-12
            )


def solver() -> None:
    """20 iterations of LSQR. A matrix of float32 is NumPy at its quickest, though less exact."""
    masks = np.where(patterns(MASKS), np.int8(1), np.int8(-1))
    wide, narrow = flat(masks).astype(np.float64), flat(masks).astype(np.float32)
    signal = wide @ rng.random(SIDE * SIDE)
    in_float32 = LinearOperator(
        wide.shape,
        matvec=lambda x: narrow @ x.astype(np.float32),
        rmatvec=lambda y: y.astype(np.float32) @ narrow,
        dtype=np.float64,
    )

    def solve(operator: Any) -> Any:
        # The 10 keeps every pixel far from 0, so that they can be compared by their ratios.
        return lsqr(operator, signal, atol=0, btol=0, conlim=0, iter_lim=20)[0] + 10

    with one_core() as client, reticle.Operator(masks, client=client) as operator:
        for name, peer in ("NumPy, float64", wide), ("NumPy, float32", in_float32):
            ours = partial(solve, operator)
            race("one core: LSQR, masks of ±1", ours, name, partial(solve, peer), at_most(0.5))


def angles() -> None:
    """A template of 128² that is dark outside a disc, so that both sides agree at its corners."""
    radii = np.hypot(*(np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2))
    template = np.where(radii < SIDE / 2 - 2, floats(1)[0], np.float32(0))
    degrees, weights = np.arange(720) / 2, rng.random(720)

    def by_scipy() -> Array:
        image = np.zeros((SIDE, SIDE))
        for angle, weight in zip(degrees, weights, strict=True):
            image += weight * ndimage.rotate(template, angle, reshape=False, order=1)
        return image + 1

    with one_core() as client, client.open((SIDE, SIDE), "float64") as session:
        wheel = session.attach(reticle.Recipe(template, count=0, interpolation="bilinear"))
        samples = wheel.at_angles(degrees)
        name = "one core: a template at 720 angles"
        race(name, lambda: session.adjoint(weights, samples) + 1, "SciPy", by_scipy, at_most(0.15))


def sparse_masks() -> None:
    """Masks of 512² with 200 open pixels each, and then ten times as many masks."""
    side, taken = 512, []
    for count in 2_000, 20_000:
        corners = rng.integers(0, side - 20, (count, 2)) @ [side, 1]
        box = (np.arange(10)[:, None] * side + np.arange(20)).ravel()
        places = np.repeat(np.arange(count), len(box)), np.add.outer(corners, box).ravel()
        values = rng.random(len(places[0]), np.float32)
        matrix = sparse.csr_array((values, places), (count, side * side))
        weights, columns = rng.random(count), matrix.astype(np.float64).T
        peers: list[Job] = [partial(form.dot, weights) for form in (columns, columns.tocsr())]
        with one_core() as client:
            ours, peer = back_projection(client, weights, matrix, side), peers[fastest(peers)]
            np.testing.assert_allclose(ours().ravel(), peer(), rtol=1e-12)
            our_ms, peer_ms = median_ms(ours, peer)
            compare(f"one core: {count:,} sparse masks, ms", our_ms, "scipy.sparse", peer_ms)
            taken.append(our_ms)
    report("ten times the masks take, times as long", taken[1] / taken[0])


def on_card() -> None:
    import torch

    def product(weights: Any, matrix: Any) -> Any:
        images = weights @ matrix
        torch.cuda.synchronize()
        return images

    for kind, masks in ("0 and 1", patterns(MASKS)), ("floats", floats(MASKS)):
        matrix = torch.from_numpy(flat(masks)).cuda().double()
        forms = matrix, matrix.T.contiguous().T
        for name, shape, limit in ("one row", (MASKS,), 1.0), ("64 rows", (64, MASKS), 1.5):
            weights = torch.from_numpy(rng.random(shape)).cuda()
            peers: list[Job] = [partial(product, weights, form) for form in forms]
            with reticle.Client(backend="cuda") as client:
                ours = back_projection(client, weights, masks)
                torch.testing.assert_close(ours().flatten(-2), peers[0](), rtol=1e-12, atol=0)
                peer = peers[
                    fastest([partial(median_ms, job, calls=20, rounds=1) for job in peers])
                ]
                our_ms, peer_ms = median_ms(ours, peer, calls=50)
                name = f"on the card: {name}, masks of {kind}, ms"
                compare(name, our_ms, "PyTorch, float64", peer_ms, at_most(limit))


PARTS = one_row, many_rows, solver, angles, sparse_masks, on_card

if __name__ == "__main__":
    for part in command_line(__doc__, PARTS).parts:
        part()
