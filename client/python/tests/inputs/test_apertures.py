"""photutils's aperture masks lie at their own boxes."""

import numpy as np
import pytest
from photutils.aperture import (
    CircularAnnulus,
    CircularAperture,
    EllipticalAperture,
    aperture_photometry,
)

import reticle
from reticle import ArgumentTypeError, InvalidArgumentError, ReticleSet
from support import assert_same_bits

SHAPE = 70, 150
SHAPES = [
    lambda places: CircularAperture(places, 3.3),
    lambda places: CircularAnnulus(places, 5, 7.5),
    lambda places: EllipticalAperture(places, 6, 2, theta=0.7),
]


@pytest.fixture
def frames(rng):
    return rng.poisson(1000, (6, *SHAPE)).astype(np.uint16)


@pytest.fixture
def places(rng):
    return rng.uniform(15, np.subtract(SHAPE[::-1], 15), (12, 2))


def photometry(frame, apertures):
    return aperture_photometry(frame.astype(float), apertures)["aperture_sum"]


def test_light_curves_of_a_drifting_field_agree_with_photutils(shared_client, rng, frames, places):
    drift = rng.integers(-6, 7, (len(frames), 2))
    masks = [make(places).to_mask() for make in SHAPES]
    curves = shared_client.apply(frames, masks, frame_dx=drift[:, 0], frame_dy=-drift[:, 1])
    expected = [
        [photometry(frame, make(places + shift)) for make in SHAPES]
        for frame, shift in zip(frames, drift, strict=True)
    ]
    np.testing.assert_allclose(curves, expected, rtol=1e-6)


def test_they_have_the_bits_of_their_images(shared_client, frames, places):
    masks = SHAPES[2](places).to_mask()
    expected = shared_client.apply(frames, [mask.to_image(SHAPE) for mask in masks])
    assert_same_bits(shared_client.apply(frames, masks[3]), expected[:, 3])
    top, left = np.transpose([(mask.bbox.iymin, mask.bbox.ixmin) for mask in masks])
    with shared_client.open(SHAPE, frames.dtype) as session:
        wheel = session.attach(masks)
        assert_same_bits(session.process_stack(frames, wheel), expected)
        assert session.attach(ReticleSet.from_array(masks, SHAPE)) is wheel
        assert session.attach(ReticleSet.from_patches(masks, top, left, SHAPE)) is wheel


def test_an_aperture_over_the_edge(shared_client, frames):
    apertures = SHAPES[0]([(20, 20), (0.4, 68.2)])
    with pytest.raises(InvalidArgumentError, match=r"(reticle|mask|patch) 1\b"):
        shared_client.apply(frames, apertures.to_mask())
    found = shared_client.apply(frames[0], apertures.to_mask(), edge="zero")
    np.testing.assert_allclose(found, photometry(frames[0], apertures), rtol=1e-6)


def test_a_mask_is_never_taken_from_its_box(frames, places):
    masks = SHAPES[0](places).to_mask()
    for call, message in [
        (lambda: ReticleSet.from_array(masks), "pass its shape too"),
        (lambda: reticle.Recipe(masks[0]), r"to_image\(frame.shape\)"),
        (lambda: reticle.apply(frames, [masks[0].data, masks[0]]), r"to_image\(frame.shape\)"),
        (lambda: reticle.apply(frames, [masks[0], masks[0].data]), "item 1 .* an aperture's mask"),
        (lambda: reticle.apply(frames, SHAPES[0](places)), r"pass its \.to_mask\(\)"),
    ]:
        with pytest.raises(ArgumentTypeError, match=message):
            call()
    with pytest.raises(InvalidArgumentError, match="must all have 12 items"):
        reticle.apply(frames, [masks, masks[1:]])


def test_apertures_that_drift_in_over_the_edge_lose_no_light(client, frames):
    places, drift = np.array([(1.2, 30), (-5, 69), (80, 40), (-9000, 3)]), np.arange(6) * 2
    masks = CircularAperture(places, 4).to_mask()
    curves = client.apply(frames, masks, frame_dx=drift, frame_dy=drift, edge="zero")
    for frame, shift, row in zip(frames, drift, curves, strict=True):
        expected = photometry(frame, CircularAperture(np.add(places, (shift, -shift)), 4))
        np.testing.assert_allclose(row, np.nan_to_num(expected), rtol=1e-6)
    with client.open(SHAPE, frames.dtype, edge="zero") as session:
        stars = session.attach(masks)
        np.testing.assert_allclose(session.process(frames[0], stars), curves[0], rtol=1e-13)
        with pytest.raises(InvalidArgumentError, match="aperture 0 was cut off"):
            session.process_stack(frames, stars, frame_dx=drift)
        with pytest.raises(InvalidArgumentError, match="aperture 0 was cut off"):
            stars.spin(dx=1)
