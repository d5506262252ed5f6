"""`--missing`, and what `reticle run` says when a result is NaN."""

from pathlib import Path

import numpy as np
import pytest

from programs import finish, radiances, reticle, start
from support import reference, whole_numbers

RUN = "run --scene scenes.npy --reticles masks.npy --output -"


def run(words):
    """Runs the command, and returns the radiances and the lines of warning."""
    output, errors = finish(start(words))
    return radiances(output), [line for line in errors.splitlines() if "warning" in line]


@pytest.mark.parametrize("as_stack", [False, True])
def test_a_dead_pixel_is_named_once_or_skipped(rng, place, as_stack):
    scenes, masks = whole_numbers(rng, (30, 9, 11)), whole_numbers(rng, (2, 3, 3))
    masks[:, 1, 2], masks[:, 0, 0] = 1, 0
    scenes[:, 0, 0] = np.nan  # Under no window.
    scenes[:, 3, 4] = np.inf  # Behind an opaque pixel.
    scenes[17:, 4, 9] = np.nan
    np.save("scenes.npy", scenes)
    np.save("masks.npy", masks)
    frames = range(30) if as_stack else range(2, 30)
    Path("s.csv").write_text("frame,reticle,dx\n" + "".join(f"{f},0,0\n{f},1,3\n" for f in frames))

    def expected(scenes):
        scenes = np.where(np.isinf(scenes), 0, scenes)
        return np.ravel([reference(scenes[f], masks, [0, 1], [0, 3]) for f in frames])

    signal, (warning,) = run(f"{RUN} --samples s.csv {place}")
    np.testing.assert_array_equal(signal, expected(scenes))
    assert "frame 17, sample 1 " in warning
    assert "row 4, column 9 is NaN" in warning
    assert "--missing skip takes NaN pixels as 0" in warning
    skipped = run(f"{RUN} --samples s.csv --missing skip {place}")
    assert skipped == (list(expected(np.nan_to_num(scenes, posinf=0))), [])


@pytest.mark.parametrize(
    ("pixels", "offset", "cause"),
    [
        ({(1, 2): np.nan, (3, 3): np.inf}, "0,0", "row 3, column 3 is infinite"),
        ({(2, 0): np.nan, (0, 4): np.nan}, "0.5,0.5", "row 0, column 4 is NaN"),
        ({(0, 4): np.nan, (4, 0): np.nan}, "-3,-3", "row 4, column 0 is NaN"),
        ({(1, 1): 1e308, (1, 2): -1e308}, "0,0", "their sum overflows"),
        ({(2, 0): np.nan, (0, 2): np.nan}, "0.5,0", None),
    ],
)
def test_the_pixel_that_is_named_is_under_the_window(pixels, offset, cause):
    scene = np.ones((5, 5))
    for where, value in pixels.items():
        scene[where] = value
    np.save("scenes.npy", scene)
    np.save("masks.npy", np.full((3, 3), 4))
    Path("s.csv").write_text(f"reticle,dx,dy\n0,{offset}\n")
    (signal,), warnings = run(f"{RUN} --samples s.csv --edge zero")
    assert len(warnings) == np.isnan(signal) == (cause is not None)
    if cause:
        assert cause in warnings[0]
        assert ("does not help" in warnings[0]) == ("NaN" not in cause)


def test_missing_pixels_under_layers(place):
    np.save("scenes.npy", np.float32([[1, np.nan]]))
    np.save("masks.npy", [[1, 1]])
    Path("l.csv").write_text("image,gain\nmasks.npy,2\n")
    (warning,) = run(f"{RUN} --layers l.csv {place}")[1]
    assert "row 0, column 1 is NaN" in warning
    assert run(f"{RUN} --layers l.csv --missing skip {place}") == ([5], [])
    for missing, last in ("nan", np.nan), ("skip", 2):
        reticle(
            f"compose --scene scenes.npy --layers l.csv --missing {missing} --output o.npy {place}"
        )
        np.testing.assert_array_equal(np.load("o.npy"), [[[3, last]]])


def test_layers_that_overflow_are_blamed(place):
    np.save("masks.npy", [[0, 1, 1]])
    np.save("spot.npy", [[1e30, 1e30, -1e30]])
    Path("l.csv").write_text("image,gain\nspot.npy,1e30\n")
    words = f"run --scene-size 1x3 --layers l.csv --reticles masks.npy --output - {place}"
    (warning,) = run(words)[1]
    assert "row 0, column 1 is infinite once the layers are drawn" in warning
