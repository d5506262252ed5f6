"""What `reticle run --plot` draws."""

import base64
import io
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from programs import fails, reticle

SVG = "{http://www.w3.org/2000/svg}"
RUN = "run --scene scenes.npy --reticles masks.npy --plot out.svg "


@pytest.fixture(autouse=True)
def masks(own_folder_and_environment):
    """Each mask passes one of a frame's two pixels."""
    np.save("masks.npy", np.eye(2).reshape(2, 1, 2))


def plot(words):
    reticle(words)
    page = ElementTree.parse("out.svg").getroot()
    return page, [text.text for text in page.iter(SVG + "text")]


def heights(page, name):
    """The distance of each of a trace's points from the top of the page."""
    (path,) = [path for path in page.iter(SVG + "path") if path.get("id") == name]
    return np.array([float(y) for y in re.findall(r"[ML][\d.]+ ([\d.]+)", path.get("d"))])


def greys(page):
    links = [image.get("{http://www.w3.org/1999/xlink}href") for image in page.iter(SVG + "image")]
    files = [io.BytesIO(base64.b64decode(link.split(",")[1])) for link in links]
    return [np.array(Image.open(file).convert("RGB")) for file in files]


def test_each_mask_has_a_trace_on_a_scale_of_its_own(rng):
    signal = rng.random((50, 2)) * [1, 1e6]
    np.save("scenes.npy", signal.reshape(50, 1, 2))
    page, texts = plot(RUN)
    assert {"reticle 0", "reticle 1", "Frame", "100 samples in 50 frames"} <= set(texts)
    for mask in 0, 1:
        assert np.corrcoef(heights(page, f"signal-{mask}"), signal[:, mask])[0, 1] < -0.9999
    page, texts = plot(RUN + "--plot-range 40:")
    assert np.corrcoef(heights(page, "signal-1"), signal[40:, 1])[0, 1] < -0.9999
    assert {"40", "48"} <= set(texts)
    fails(RUN + "--plot-range 50:60", 2, "the last frame is 49")
    fails(RUN + "--plot-range 5:4", 2, "FIRST:LAST")


def test_a_scan_has_an_image_for_each_mask():
    ramp = np.arange(12.0).reshape(3, 4)
    scenes = np.stack([ramp, 1000 - 2 * ramp], -1)
    scenes[1, 1] = np.nan
    np.save("scenes.npy", scenes.reshape(3, 4, 1, 2))
    page, texts = plot(RUN)
    assert {"reticle 0", "reticle 1", "0", "11", "978", "1000"} <= set(texts)
    rising, falling = greys(page)
    finite = ramp != 5
    np.testing.assert_allclose(rising[finite, 0], ramp[finite] * 255 / 11, atol=1.5)
    np.testing.assert_allclose(falling[finite, 0], 255 - ramp[finite] * 255 / 11, atol=1.5)
    assert len(set(rising[1, 1])) == 3
    clipped = greys(plot(RUN + "--plot-scale=-5:2")[0])[0]
    assert clipped[0, 2, 0] == clipped[2, 3, 0] == 255


def test_a_dense_signal_is_a_band_with_its_start_enlarged():
    np.save("scenes.npy", [[3.0, 7.0]])
    page, texts = plot(RUN + "--per-frame 4000")
    assert "The first 200 samples" in texts
    assert np.ptp(heights(page, "signal")) < 1
    assert len(heights(page, "start")) == 200
    page, texts = plot(RUN + "--per-frame 4000 --plot-range 101:103")
    first, second, third = heights(page, "signal")
    assert first == third < second


def test_names_stay_text():
    Path("m").mkdir()
    for name in b"<script>&]]>.npy", "gr\u00f6\u00dfe".encode() + b"\xff\x01.npy":
        np.save(os.fsdecode(b"m/" + name), np.ones((1, 2)))
    np.save("<b>.npy", np.ones((3, 1, 2)))
    page, texts = plot("run --scene <b>.npy --reticles m --plot out.svg")
    assert {"reticle 0: <script>&]]>.npy", "reticle 1: gr\u00f6\u00dfe\ufffd\ufffd.npy"} <= set(
        texts
    )
    assert "Detector signal: <b>.npy" in texts
    assert not list(page.iter(SVG + "script"))
