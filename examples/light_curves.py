"""Light curves from a star field that drifts across the detector. A planet crosses one star.

pip install photutils
python examples/light_curves.py
"""

import numpy as np
from photutils.aperture import CircularAperture, aperture_photometry

import reticle

FRAMES, SIDE, RADIUS, WIDTH = 48, 256, 6, 1.2

# The catalogue, and the pointing of each frame, as a guider would log it. Here y counts rows.
rng = np.random.default_rng(0)
y, x = np.mgrid[30:230:20, 30:230:20].reshape(2, -1) + rng.uniform(-3, 3, (2, 100))
drift_x, drift_y = np.linspace(0, 14.5, FRAMES), 6 * np.sin(np.linspace(0, 5, FRAMES))
flux = np.tile(rng.uniform(2e5, 4e5, len(x)), (FRAMES, 1))
flux[18:30, 42] *= 0.97

frames = np.empty((FRAMES, SIDE, SIDE), np.uint16)
for k in range(FRAMES):
    down = np.exp(-0.5 * ((np.arange(SIDE) - (y + drift_y[k])[:, None]) / WIDTH) ** 2)
    across = np.exp(-0.5 * ((np.arange(SIDE) - (x + drift_x[k])[:, None]) / WIDTH) ** 2)
    frames[k] = rng.poisson(down.T * flux[k] @ across / (2 * np.pi * WIDTH**2))

# Each mask lies at its own box. Whole offsets follow the drift without blurring an aperture's rim.
# Reticle's dy is upwards, towards row 0.
masks = CircularAperture(np.column_stack([x, y]), RADIUS).to_mask()
shift_x, shift_y = np.round(drift_x), np.round(drift_y)
curves = reticle.apply(frames, masks, frame_dx=shift_x, frame_dy=-shift_y)  # (frames, stars)

relative = curves / np.median(curves, axis=0)
star = relative.std(axis=0).argmax()
print(f"star {star} dims by {1 - np.sort(relative[:, star])[:12].mean():.1%}")
print("".join("_" if level < 0.985 else "-" for level in relative[:, star]))

moved = CircularAperture(np.column_stack([x + shift_x[-1], y + shift_y[-1]]), RADIUS)
expected = aperture_photometry(frames[-1].astype(float), moved)["aperture_sum"]
print("photutils agrees to 1e-6:", np.allclose(curves[-1], expected, rtol=1e-6, atol=0))
