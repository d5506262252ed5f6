"""The installed wheel on a host with a GPU and PyTorch. CONTRIBUTING.md has the command."""

import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import reticle
from support import ROOT, SHARED, Server, assert_same_bits, ctrl_c_while_in, target_of

TOTAL = """
def total(client):
    import numpy as np
    with client.open((4, 4)) as session:
        radiance = session.process(np.ones((4, 4)), session.attach(np.ones((4, 4))).spin())[0]
        return f"{session.status.node.backend}:{radiance}"
"""


class CudaServer(Server):
    BACKEND = "cuda"


def run(program):
    command = [sys.executable, "-c", TOTAL + program]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.split()


@pytest.mark.skipif(not SHARED.is_dir(), reason="there is no shared folder")
def test_the_thermal_case_has_the_same_bits_on_cuda_on_the_cpu_and_through_a_server(tmp_path):
    case = SHARED / "cases/thermal-conical"
    scene, reticles = np.load(case / "scene.npy"), np.load(case / "reticles.npy")
    columns = np.loadtxt(case / "samples.csv", int, delimiter=",", skiprows=1, unpack=True)

    def radiances(expected_backend, **options):
        with reticle.Client(**options) as client, client.open(scene.shape, scene.dtype) as session:
            assert session.status.node.backend == expected_backend
            return session.process(scene, session.attach(reticles).conical(*columns))

    on_cuda = radiances("cuda")
    exact = np.loadtxt(case / "expected.csv", delimiter=",", skiprows=1)[:, 2]
    np.testing.assert_allclose(on_cuda, exact, rtol=1e-14, atol=0)
    assert_same_bits(radiances("cpu", backend="cpu"), on_cuda)
    server = CudaServer(tmp_path / "log")
    try:
        assert_same_bits(radiances("cuda", target=server.address), on_cuda)
    finally:
        server.kill()


@pytest.mark.parametrize("dtype", [np.uint16, np.float32, np.float64])
def test_whole_jobs_have_the_same_bits_on_cuda_on_the_cpu_and_through_a_server(tmp_path, dtype):
    rng = np.random.default_rng(1)
    frames = (rng.random((700, 130, 140)) * 65535).astype(dtype)
    server = CudaServer(tmp_path / "log")
    try:
        for masks in rng.standard_normal((9, 129, 133)), rng.random((300, 128, 128)) < 0.5:
            expected = reticle.Client(backend="cpu").apply(frames, masks)
            assert_same_bits(reticle.Client(backend="cuda").apply(frames, masks), expected)
            assert_same_bits(reticle.apply(frames, masks, target=server.address), expected)
    finally:
        server.kill()


@pytest.mark.parametrize("missing", ["nan", "skip"])
@pytest.mark.parametrize("dtype", [np.uint16, np.float32, np.float64])
def test_layers_offsets_and_missing_pixels_have_the_bits_of_the_cpu(tmp_path, dtype, missing):
    def results(**options):
        rng = np.random.default_rng(1)
        frames = (rng.random((40, 150, 170)) * 1000).astype(dtype)
        if frames.dtype.kind == "f":
            frames[::2, 20, 30] = np.nan
        with reticle.Client(**options) as client:
            session = client.open(frames.shape[1:], dtype, edge="zero", missing=missing)
            wheel = session.attach(reticle.Recipe(rng.random((140, 140)), 5, (120, 130)))
            where = rng.uniform(-30, 30, (2, 5))
            scans = [wheel.spin(dx=0.25, dy=-3.5), wheel.at_angles(rng.random(5) * 360, *where)]
            x, y = rng.uniform(-90, 90, (2, 500))
            spots = session.attach(rng.random((2, 7, 7)))
            stars = reticle.Layer(spots, np.arange(500) % 2, dx=x, dy=y, gain=x)
            cloud = reticle.Layer(session.attach(rng.random((60, 80)) < 0.5), mode="occlude")
            found = [session.process_stack(frames, samples) for samples in scans]
            for step, scene in enumerate([frames[0], frames[0], frames[1], None, None]):
                cloud.dx, cloud.angle, cloud.scale = 7.3 * step, 31 * step, 0.3 + 0.4 * step
                for layers in [], [stars, cloud]:
                    found += [session.process(scene, samples, layers=layers) for samples in scans]
                found.append(session.compose(scene, [stars, cloud]))
            return np.concatenate([each.ravel() for each in found])

    expected = results(backend="cpu")
    assert np.isnan(expected).any() == (missing == "nan" and dtype != np.uint16)
    assert_same_bits(results(backend="cuda"), expected)
    server = CudaServer(tmp_path / "log")
    try:
        assert_same_bits(results(target=server.address), expected)
    finally:
        server.kill()


def test_the_single_pixel_cameras_image_has_the_bits_of_the_cpu(tmp_path):
    example = runpy.run_path(ROOT / "examples/single_pixel.py")
    scene, server = example["draw_scene"](), CudaServer(tmp_path / "log")
    try:
        expected = example["photograph"](scene, reticle.Client(backend="cpu"))
        assert np.linalg.norm(expected - scene) < 0.02 * np.linalg.norm(scene)
        for client in reticle.Client(backend="cuda"), reticle.Client(server.address):
            assert_same_bits(example["photograph"](scene, client), expected)
    finally:
        server.kill()


@pytest.mark.parametrize("reticle_first", [True, False])
def test_it_shares_the_gpu_with_pytorch_in_either_order(reticle_first):
    steps = [
        "import reticle; print(total(reticle.Client()))\n",
        "import grpc, torch; print(torch.ones(3, device='cuda').sum().item())\n",
    ]
    output = run("".join(steps[:: 1 if reticle_first else -1] * 2))
    assert sorted(output) == ["3.0", "3.0", "cuda:16.0", "cuda:16.0"]


def test_a_child_forked_after_cuda_computes_on_the_cpu():
    program = """
import os, reticle
client = reticle.Client()
print(total(client), flush=True)
if os.fork() == 0:
    print(total(reticle.Client(backend="cpu")), total(reticle.Client()))
else:
    print(os.wait()[1], total(client))
"""
    assert run(program) == ["cuda:16.0", "cpu:16.0", "cpu:16.0", "0", "cuda:16.0"]


def test_more_threads_than_lanes_get_the_bits_of_the_cpu():
    def radiances(client, seed):
        rng = np.random.default_rng(seed)
        with client.open((300, 400), np.float32) as session:
            wheel = session.attach(rng.random((5, 100, 130), np.float32))
            frames = []
            for _ in range(30):
                samples = wheel.conical(rng.integers(0, 5, 3), *rng.integers(-90, 90, (2, 3)))
                frames.append(session.process(rng.random((300, 400), np.float32), samples))
            return np.array(frames)

    with reticle.Client(backend="cuda") as cuda, reticle.Client(backend="cpu") as cpu:
        with ThreadPoolExecutor(12) as pool:
            results = list(pool.map(lambda seed: radiances(cuda, seed), range(12)))
        for seed, result in enumerate(results):
            assert_same_bits(result, radiances(cpu, seed))


def test_ctrl_c_ends_a_long_frame_and_the_session_goes_on():
    scene = np.ones((2048, 2048), np.uint8)
    with reticle.Client(backend="cuda") as client, client.open(scene.shape, np.uint8) as session:
        wheel = session.attach(reticle.Recipe(np.ones((4096, 4096)), 0, scene.shape))
        with pytest.raises(KeyboardInterrupt), ctrl_c_while_in("_send"):
            session.process(scene, wheel.at_angles(np.full(65536, 10.0)))
        assert session.process(scene, wheel.at_angles(0)) == [scene.size]


def test_a_mixed_pool_gives_a_long_stack_the_same_bits_while_its_nodes_are_killed(tmp_path):
    rng = np.random.default_rng(1)
    frames = rng.integers(0, 4096, (512, 128, 128), np.uint16)
    masks = rng.random((128, 128, 128), np.float32)
    expected = reticle.Client(backend="cpu").apply(frames, masks)
    nodes = [CudaServer(tmp_path / "gpu"), *(Server(tmp_path / name, threads=2) for name in "ab")]
    client = reticle.Client(f"{target_of(nodes)},local:", backend="cpu", threads=2)

    def until_it_answers(address):
        before = session.status.frames_on.get(address, 0)
        while session.status.frames_on.get(address, 0) == before:
            yield from frames

    def troubled_frames():
        yield from until_it_answers("this process")
        for node in nodes * 2:
            yield from until_it_answers(node.address)
            node.kill()
            yield from frames
            node.start()

    try:
        with client, client.open((128, 128), np.uint16) as session:
            radiances = session.process_stack(troubled_frames(), session.attach(masks))
            print(session.status.frames_on)
            assert len(session.status.frames_on) == 4
    finally:
        for node in nodes:
            node.kill()
    assert_same_bits(radiances, np.tile(expected, (len(radiances) // len(frames), 1)))
