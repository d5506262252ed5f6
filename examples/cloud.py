"""A cloud drifts across a star field behind a chopper. Each frame sends only where things lie."""

import numpy as np

import reticle

y, x = np.mgrid[-32:32, -32:32] + 0.5
blades = np.sin(4 * np.arctan2(y, x) - np.pi / 8 * np.arange(16)[:, None, None]) > 0
star_x, star_y = np.random.default_rng(1).uniform(-16, 16, (2, 200))

with reticle.Client() as client, client.open((64, 64), np.float32) as session:
    chopper = session.attach(blades).spin()
    stars = reticle.Layer(session.attach([[1.0]]), dx=star_x, dy=star_y)
    cloud = reticle.Layer(session.attach(np.exp(-(x**2 + y**2) / 200)), scale=2, mode="occlude")
    for dx in np.linspace(-100, 100, 13):
        cloud.dx = dx
        signal = session.process(None, chopper, layers=[stars, cloud]).mean()
        print(f"cloud at {dx:6.1f}  mean {signal:5.1f}  {'#' * round(signal / 2)}")
