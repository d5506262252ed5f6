"""Stacks and frames on the card, and on their way there, beside PyTorch. It needs the wheel.

Each time runs from the user's call until the result is complete: on the card if the frames are
there, and otherwise on the host. Masks are attached beforehand, except by `apply`. TF32 is off.
"""

from inputs import (  # isort: split
    RETICLES,
    SAMPLES,
    SCENES,
    Array,
    counts,
    flat,
    floats,
    patterns,
    spin_scan,
)

from functools import partial
from typing import Any

import numpy as np
import torch

import reticle
from harness import Job, Target, at_most, command_line, compare, fastest, median_ms

# Each thread block takes four frames, so that a mask's pixel is loaded once for them all.
FUSED_SOURCE = r"""
extern "C" __global__ void fused(const ushort4* frames, const float4* masks, float* radiances) {
  constexpr int kQuads = 128 * 128 / 4, kFrames = 4, kMasks = 8;
  float sums[kFrames * kMasks] = {};
  for (int i = threadIdx.x; i < kQuads; i += blockDim.x) {
    ushort4 pixels[kFrames];
    for (int f = 0; f < kFrames; ++f) pixels[f] = frames[(blockIdx.x * kFrames + f) * kQuads + i];
    for (int m = 0; m < kMasks; ++m) {
      const float4 mask = masks[m * kQuads + i];
      for (int f = 0; f < kFrames; ++f) {
        float& sum = sums[f * kMasks + m];
        sum = sum + mask.x * pixels[f].x + mask.y * pixels[f].y + mask.z * pixels[f].z +
              mask.w * pixels[f].w;
      }
    }
  }
  for (int k = 0; k < kFrames * kMasks; ++k) {
    for (int d = 16; d > 0; d /= 2) sums[k] += __shfl_down_sync(~0u, sums[k], d);
    if (threadIdx.x % 32 == 0) atomicAdd(&radiances[blockIdx.x * kFrames * kMasks + k], sums[k]);
  }
}
"""


def on_card(array: Array) -> Any:
    return torch.from_numpy(array).cuda()


def finished(job: Job) -> Job:
    """Returns a job that also waits for the card, as Reticle's calls do."""

    def run() -> Any:
        result = job()
        torch.cuda.synchronize()
        return result

    return run


def race_on_card(
    name: str, ours: Job, peers: dict[str, list[Job]], target: Target | None, calls: int = 1
) -> None:
    """Compares with the quickest form of each peer. The target is for the first."""
    for peer_name, forms in peers.items():
        jobs = [finished(form) for form in forms]
        for _ in range(calls):
            expected = torch.as_tensor(ours()).cpu().numpy()
            for job in jobs:
                np.testing.assert_allclose(torch.as_tensor(job()).cpu().numpy(), expected, 1e-3)
        peer = jobs[fastest([partial(median_ms, job, calls=calls, rounds=3) for job in jobs])]
        our_ms, peer_ms = median_ms(ours, peer, calls=calls, duration=0.03)
        compare(f"{name}, ms", our_ms, peer_name, peer_ms, target)
        target = None


def attached(client: reticle.Client, frames: Any, masks: Array) -> Job:
    session = client.open(frames.shape[1:], frames.dtype)
    return partial(session.process_stack, frames, session.attach(masks).spin())


def products(frames: Any, masks: Array, dtype: Any) -> list[Job]:
    """PyTorch's product, with resident masks in either order of storage."""
    rows, weights = frames.flatten(1), on_card(flat(masks)).to(dtype)
    return [
        lambda right=right: rows.to(dtype) @ right  # type: ignore[misc]
        for right in (weights.T, weights.T.contiguous())
    ]


def fused_kernel(frames: Any, masks: Any) -> list[Job]:
    import cupy

    kernel = cupy.RawKernel(FUSED_SOURCE, "fused")
    operands = cupy.from_dlpack(frames), cupy.from_dlpack(masks)

    def run(threads: int) -> Any:
        radiances = cupy.zeros((len(frames), len(masks)), np.float32)
        kernel((len(frames) // 4,), (threads,), (*operands, radiances))
        return radiances

    return [partial(run, threads) for threads in (64, 128, 256)]


def few_masks() -> None:
    frames, masks = on_card(counts(4000)), floats(8)
    lent = on_card(masks)
    peers = {
        "PyTorch, float32": products(frames, masks, torch.float32),
        "a fused CuPy kernel": fused_kernel(frames, lent),
    }
    name = "on the card: 4,000 frames, 8 masks"
    with reticle.Client(backend="cuda") as client:
        race_on_card(name, attached(client, frames, masks), peers, at_most(0.7))
        del peers["a fused CuPy kernel"]
        race_on_card(f"{name}, apply", lambda: client.apply(frames, lent), peers, None)


def in_integers(frames: Any, masks: Array) -> Job:
    """Two int8 products, of each pixel's bytes less 128. It gives Reticle's bits."""
    weights = on_card(flat(masks)).to(torch.int8).T
    offset = 128.0 * 257 * weights.sum(0, dtype=torch.float64)

    def run() -> Any:
        both = (frames.view(torch.int8) ^ -128).view(len(frames), -1, 2)
        low, high = (torch._int_mm(both[..., i].contiguous(), weights) for i in (0, 1))
        return torch.add(offset + low, high, alpha=256)

    return run


def many_masks() -> None:
    frames, masks = on_card(counts(4096)), patterns(4096)
    lent = on_card(masks)
    peers = {
        "PyTorch, float32": products(frames, masks, torch.float32),
        "torch._int_mm": [in_integers(frames, masks)],
    }
    name = "on the card: 4,096 frames, 4,096 masks of 0 and 1"
    with reticle.Client(backend="cuda") as client:
        race_on_card(name, attached(client, frames, masks), peers, at_most(0.3))
        del peers["torch._int_mm"]
        race_on_card(f"{name}, apply", lambda: client.apply(frames, lent), peers, None)

        frames, greys = on_card(floats(256)), floats(4096)
        peers = {"PyTorch, float64": products(frames, greys, torch.float64)}
        name = "on the card: 256 float frames, 4,096 float masks"
        race_on_card(name, attached(client, frames, greys), peers, at_most(1.25))


def one_frame() -> None:
    masks, scenes = floats(RETICLES, 512), list(on_card(floats(SCENES, 512)))
    weights, rows = on_card(flat(masks)), [scene.flatten() for scene in scenes]
    # Neither side is timed in choosing its masks.
    parts = {first: weights[first : first + SAMPLES] for first in range(0, 80, 20)}
    with reticle.Client(backend="cuda") as client, client.open((512, 512), np.float32) as session:
        wheel = session.attach(masks)
        samples = {first: wheel.spin(first, SAMPLES) for first in parts}
        ours = spin_scan(lambda i, first: session.process(scenes[i], samples[first]))
        peer = spin_scan(lambda i, first: torch.mv(parts[first], rows[i]))
        name = "on the card: one frame of 512², 40 samples"
        race_on_card(name, ours, {"PyTorch, float32": [peer]}, at_most(1), SCENES)


def from_host() -> None:
    for count, masks, targets in (4000, floats(8), (1.2, 2.5)), (4096, patterns(4096), ()):
        pageable = torch.from_numpy(counts(count))
        pinned, room = pageable.pin_memory(), pageable.cuda()
        weights = on_card(flat(masks)).float().T
        result = torch.empty(count, len(masks), pin_memory=True)
        bus = finished(partial(room.copy_, pinned, non_blocking=True))

        def peer(frames: Any, weights: Any = weights, result: Any = result) -> Any:
            rows = frames.cuda(non_blocking=True).flatten(1)
            return result.copy_(rows.float() @ weights, non_blocking=True)

        with reticle.Client(backend="cuda") as client:
            for i, (kind, frames) in enumerate({"pinned": pinned, "pageable": pageable}.items()):
                name = f"from {kind} memory: {count:,} frames, {len(masks):,} masks"
                ours = attached(client, frames.numpy(), masks)
                target = at_most(1) if targets and kind == "pageable" else None
                race_on_card(name, ours, {"PyTorch, float32": [partial(peer, frames)]}, target)
                if targets:
                    our_ms, bus_ms = median_ms(ours, bus, duration=0.03)
                    compare(f"{name}, ms", our_ms, "the bus alone", bus_ms, at_most(targets[i]))


def masks_from_host() -> None:
    """`apply` packs and uploads its masks in every call, while the peer keeps its own."""
    frames, masks = counts(256), patterns(4096)
    weights, rows = on_card(flat(masks)).float().T, flat(frames)
    peers: dict[str, list[Job]] = {
        "PyTorch, float32": [lambda: (on_card(rows).float() @ weights).cpu()]
    }
    name = "from pageable memory: 256 frames, 4,096 masks"
    with reticle.Client(backend="cuda") as client:
        race_on_card(name, attached(client, frames, masks), peers, at_most(1.5))
        race_on_card(f"{name}, apply", lambda: client.apply(frames, masks), peers, None)


PARTS = [few_masks, many_masks, one_frame, from_host, masks_from_host]

if __name__ == "__main__":
    torch.backends.cuda.matmul.allow_tf32 = False
    for part in command_line(__doc__, PARTS).parts:
        part()
