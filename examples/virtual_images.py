"""Virtual detectors: three images from one 4-D scan, which has a diffraction pattern at each point.

python examples/virtual_images.py
"""

import tempfile
from pathlib import Path

import numpy as np

import reticle

SCAN, SIDE = (12, 36), 64

rows, columns = np.mgrid[: SCAN[0], : SCAN[1]]
y, x = np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2
radius = np.hypot(y, x)

# The specimen: a round grain of heavy atoms, which scatter widely, and a square crystal, which
# diffracts into one spot. Both take their electrons from the direct beam.
grain = np.hypot(rows - 5.5, (columns - 9) / 1.6) < 4
crystal = (abs(rows - 5.5) < 3) & (abs(columns - 26) < 5)
beam, ring, spot = radius < 8, (radius > 22) & (radius < 30), np.hypot(y - 9, x - 12) < 4

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "scan.npy")
    scan = np.lib.format.open_memmap(path, "w+", np.uint16, (*SCAN, SIDE, SIDE))
    rng = np.random.default_rng(0)
    for at in np.ndindex(SCAN):
        scattered = 8 * grain[at] * ring + 130 * crystal[at] * spot
        scan[at] = rng.poisson(0.1 + scattered + (100 - scattered.sum() / beam.sum()) * beam)
    scan.flush()

    # The file is read a block at a time, so it could be larger than memory.
    images = reticle.apply(np.load(path, mmap_mode="r"), np.array([beam, ring, spot]))

for index, name in enumerate(["bright field", "annular dark field", "one diffracted spot"]):
    image = images[..., index]
    shades = np.rint((image - image.min()) / np.ptp(image) * 3).astype(int)
    print(name, *("".join(".:+#"[shade] for shade in row) for row in shades), sep="\n")
