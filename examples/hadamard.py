"""A single-pixel camera: 4,096 Hadamard masks measure a scene, and give it back exactly."""

import numpy as np

import reticle

SIZE = 64

hadamard = np.ones((1, 1))
while len(hadamard) < SIZE:
    hadamard = np.block([[hadamard, hadamard], [hadamard, -hadamard]])

# Each mask is made when it is needed, so only the engine ever holds all 64 MiB of them.
masks = reticle.ReticleSet(
    (SIZE, SIZE), SIZE * SIZE, lambda k: np.outer(hadamard[k // SIZE], hadamard[k % SIZE])
)
scene = np.random.default_rng(0).integers(0, 65536, (SIZE, SIZE), np.uint16)

with reticle.Client() as client, client.open(scene.shape, scene.dtype) as session:
    signal = session.process(scene, session.attach(masks).spin())

image = hadamard.T @ signal.reshape(SIZE, SIZE) @ hadamard / SIZE**2
print(f"{len(signal)} masks; the largest error in a pixel is {np.abs(image - scene).max()}")
