"""reticled, as a stock generated client and an operator see it."""

import hashlib
import resource
import signal
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from grpc import StatusCode

from programs import FRAMES, SANITIZED, fails, finish, reticle, start
from stock import Stream, connect, health_pb, health_services, is_healthy, pb, services
from support import BIN, reference, wait_until, whole_numbers


def test_a_whole_session(node, rng):
    server = node()
    masks, scene = whole_numbers(rng, (3, 4, 5)), whole_numbers(rng, (8, 9))
    with connect(server.address) as channel:
        stream = Stream(channel)
        opened = stream.open(8, 9, label="line one\nline two")
        assert (opened.numerics_version, opened.node.limits.message_bytes) == (1, 10 << 20)
        stream.attach(masks)
        info = services.ReticleServiceStub(channel).GetServerInfo(pb.GetServerInfoRequest())
        assert [session.label for session in info.sessions] == ["line one\nline two"]

        good = {"set_id": 1, "indices": {"values": [2, 0]}, "dx": [2, -1], "dy": [0, 2]}
        stream.send(frame={"id": 1}, pixels=scene.tobytes())
        scene[3, 4:6] = 7
        bad = {"id": 2, "rects": [3, 4, 1, 2], "samples": {**good, "dx": [0, 3]}}
        stream.send(frame=bad, pixels=scene[3, 4:6].tobytes())
        stream.send(frame={"id": 3, "samples": good})
        replies, code, _ = stream.end()

    assert code == StatusCode.OK
    assert [reply.answer.id for reply in replies] == [1, 2, 3]
    assert "sample 1" in replies[1].answer.error.message
    assert replies[2].answer.radiances == list(reference(scene, masks, [2, 0], [2, -1], [0, 2]))
    server.await_empty()
    wait_until(lambda: r'"line one\nline two"' in server.log())
    for name, value in {
        FRAMES: 2,
        'reticle_frames_total{code="INVALID_ARGUMENT"}': 1,
        'reticle_streams_ended_total{code="OK"}': 1,
        "reticle_samples_total": 2,
        "reticle_useful_flop_total": 2 * 39,
        "reticle_cache_misses_total": 1,
        'reticle_stage_seconds_count{stage="device"}': 3,
    }.items():
        assert server.metric(name) == value, name
    assert server.metric("reticle_received_bytes_total") > scene.nbytes + masks.nbytes


def test_stacks_compact_sets_and_the_work_that_shortcuts_save(node, rng):
    server = node()
    # Of each reticle's four tiles, only the first is not all 0.
    masks = rng.integers(0, 2, (2, 32, 32), np.uint8) * (np.arange(32) < 8)[:, None]
    scenes = whole_numbers(rng, (3, 32, 32))
    expected = [list(reference(scene, masks / 2, [0, 1])) for scene in scenes]
    bits = np.packbits(masks, axis=-1, bitorder="little").tobytes()
    digest = hashlib.sha256(struct.pack("<3I2f", 2, 32, 32, 0, 0.5) + bits).digest()
    shape, spin = {"height": 32, "width": 32}, {"set_id": 1, "range": {"count": 2}}
    with connect(server.address) as channel:
        stream = Stream(channel)
        assert {"stacks", "compact-sets"} <= set(stream.open(32, 32).node.features)
        stream.ask(
            attach={
                "set_id": 1,
                "reticles": {"count": 2, "shape": shape, "digest": digest, "values": [0, 0.5]},
            }
        )
        stream.send(chunk={}, pixels=bits[:7])
        assert stream.ask(chunk={}, pixels=bits[7:]).attachment.state == pb.Attachment.STATE_READY
        answer = stream.ask(
            stack={"id": 5, "frames": 3, "samples": spin}, pixels=scenes.tobytes()
        ).answer
        assert (answer.id, np.frombuffer(answer.rows).reshape(3, 2).tolist()) == (5, expected)
        # The first has every pixel changed, the second keeps its sums, and the third uses them.
        for pixels in scenes[0].tobytes(), b"", b"":
            assert (
                stream.ask(frame={"samples": spin}, pixels=pixels).answer.radiances == expected[0]
            )
        stream.end()
    server.await_empty()
    each = 2 * (2 * 32 * 32 - 1)
    for name, value in {
        FRAMES: 6,
        "reticle_useful_flop_total": 6 * each,
        'reticle_saved_flop_total{shortcut="kept_sums"}': each,
        'reticle_saved_flop_total{shortcut="zero_tiles"}': 5 * each * 3 / 4,
    }.items():
        assert server.metric(name) == value, name


def test_adjoint_gives_a_region_of_each_image(node, rng):
    masks, weights = whole_numbers(rng, (2, 4, 6)), whole_numbers(rng, (3, 2)).astype("<f8")
    images = np.tensordot(weights, masks, 1)
    with connect(node().address) as channel:
        stream = Stream(channel)
        assert "adjoint" in stream.open(4, 6).node.features
        stream.attach(masks)
        region = {"top": 1, "left": 2, "shape": {"height": 3, "width": 4}}
        request = {"id": 7, "rows": 3, "samples": {"set_id": 1, "range": {"count": 2}}, **region}
        answer = stream.ask(adjoint=request, pixels=weights.tobytes()).answer
        assert (answer.id, answer.rows) == (7, images[:, 1:, 2:].tobytes())
        stream.end()


def test_pixels_that_name_no_type_have_their_sessions(node):
    codes = {"INT8": "i1", "INT16": "i2", "INT32": "i4", "UINT32": "u4", "FLOAT16": "f2"}
    codes |= {"UINT16": "u2", "FLOAT32": "f4", "FLOAT64": "f8"}
    codes |= {f"BIG_{name}": f">{code}" for name, code in codes.items() if name != "INT8"}
    spin = {"samples": {"set_id": 1, "range": {"count": 1}}}
    masks = np.ones((1, 64, 64), np.float32)
    with connect(node().address) as channel:
        for name, code in codes.items():
            stream, pixels = Stream(channel), np.full((64, 64), 3, code).tobytes()
            stream.open(64, 64, pixel_type=f"PIXEL_TYPE_{name}")
            if stream.offer(masks):
                stream.ask(chunk={}, pixels=masks.tobytes())
            assert stream.ask(frame=spin, pixels=pixels).answer.radiances == [3 * 4096], name
            rows = stream.ask(stack={"frames": 1, **spin}, pixels=pixels).answer.rows
            assert np.frombuffer(rows) == [3 * 4096], name
            stream.end()


def test_one_past_each_limit_is_refused_under_a_cap_on_memory(node):
    server = node("--device-memory", "64MiB", "--max-sessions", "1")
    if not SANITIZED:  # A sanitizer's own mappings are far larger.
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (768 << 20, 768 << 20))
    with connect(server.address) as channel:
        for height, width, cause in [
            (16384, 16385, "--max-scene-pixels"),
            (65537, 1, "--max-side"),
            (2**31 - 1, 2**31 - 1, "--max-side"),
            (4097, 4096, "--device-memory"),
        ]:
            stream = Stream(channel)
            shape = {"height": height, "width": width}
            stream.send(open={"scene_shape": shape, "pixel_type": "PIXEL_TYPE_FLOAT32"})
            _, code, message = stream.end()
            assert code == StatusCode.OUT_OF_RANGE
            assert cause in message
            server.await_empty()

        stream = Stream(channel)
        stream.open(1, 1)
        assert Stream(channel).end()[1] == StatusCode.RESOURCE_EXHAUSTED
        for count, side, cause in [
            (65537, 1, "--max-reticles-per-set"),
            (1, 4097, "--max-reticle-pixels"),
            (65536, 4096, "--device-memory"),
        ]:
            reticles = {"count": count, "shape": {"height": side, "width": side}}
            reply = stream.ask(attach={"reticles": {**reticles, "digest": bytes(32)}})
            assert cause in reply.attachment.error.message
        stream.attach(np.ones((1, 1, 1), np.float32))
        for count in 65537, 2**31 - 1:
            stream.spin(count)
            assert "--max-samples-per-frame" in next(stream.call).answer.error.message
        stream.spin(65536)
        assert len(next(stream.call).answer.radiances) == 65536
        stream.send(frame={"rects": [0, 0, 1, 1] * 4097}, pixels=bytes(4 * 4097))
        assert "--max-rects-per-frame" in stream.end()[2]
        server.await_empty()

        stream = Stream(channel)
        stream.open(2048, 2048)
        stream.send(frame={}, pixels=bytes(10 << 20))
        assert str(10 << 20) in stream.end()[2]


def test_thousands_of_vanished_clients_leave_nothing(node, rng):
    server = node("--device-memory", "1MiB")
    scene = whole_numbers(rng, (32, 32)).tobytes()
    for batch in range(20):
        with connect(server.address) as channel:
            for i in range(100):
                masks = np.full((4, 32, 32), 100 * batch + i, np.float32)
                stream = Stream(channel)
                stream.open(32, 32)
                if i % 2:
                    stream.attach(masks)
                    stream.spin(2000, scene)
                else:
                    assert stream.offer(masks)
                    stream.send(chunk={}, pixels=masks[:3].tobytes())
                if i % 10 == 0:  # What was half sent is not there to be had.
                    stream.vanish()
                    stream = Stream(channel)
                    stream.open(32, 32)
                    assert stream.offer(masks)
                stream.vanish()
    server.await_empty()
    assert server.metric("reticle_sessions_opened_total") == 2200


def test_killed_processes_leave_nothing(node):
    server = node()
    for reticles in range(100, 106):
        # Alternately in mid-upload and in mid-frame.
        sign = "reticle_received_bytes_total" if reticles % 2 else "reticle_samples_total"
        mark = server.metric(sign) + (2 << 20 if reticles % 2 else 0)
        client = start(f"load --target {server.address} --clients 2 --reticles {reticles}")
        wait_until(lambda sign=sign, mark=mark: server.metric(sign) > mark, 60)
        client.kill()
        client.communicate()
        server.await_empty()


def test_sigterm_ends_every_kind_of_stream_within_its_bound(node, rng):
    server = node("--drain-timeout", "5", "--health-listen", "127.0.0.1:0")
    health_address = server.log().partition("health on ")[2].split()[0]
    masks, scene = whole_numbers(rng, (2, 64, 64)), whole_numbers(rng, (64, 64))
    with connect(server.address) as channel, connect(health_address) as health:
        idle, uploading, queued = Stream(channel), Stream(channel), Stream(channel)
        for stream in idle, uploading, queued:
            stream.open(64, 64)
        assert uploading.offer(masks + 1)
        queued.attach(masks)
        deaf = Stream(connect(server.address))
        deaf.open(1, 1)
        deaf.attach(np.ones((1, 1, 1), np.float32))
        for _ in range(100):
            deaf.spin(65536)
        wait_until(lambda: server.metric(FRAMES) >= 26, 60)  # As many as are read ahead.
        time.sleep(1)
        wait_until(lambda: server.metric("reticle_queued_frames") == 0, 60)
        assert server.metric(FRAMES) < 100  # It is blocked on a write.
        received = server.metric("reticle_received_bytes_total")
        queued.spin(60000, scene.tobytes())
        wait_until(lambda: server.metric("reticle_received_bytes_total") > received + scene.nbytes)
        watch = health_services.HealthStub(health).Watch(health_pb.HealthCheckRequest())
        assert next(watch).status == health_pb.HealthCheckResponse.SERVING

        server.process.send_signal(signal.SIGTERM)
        assert next(watch).status == health_pb.HealthCheckResponse.NOT_SERVING
        assert not is_healthy(channel)
        assert idle.end()[1] == uploading.end()[1] == StatusCode.ABORTED
        replies, code, _ = queued.end()
        assert code == StatusCode.ABORTED
        assert replies[0].answer.radiances[-2:] == list(reference(scene, masks, [0, 1]))
        assert server.process.wait(20) == 0
        assert "cancelled the sessions that were left" in server.log()
        deaf.vanish()


def test_a_batch_that_hangs_ends_the_process(node):
    server = node("--hang-timeout", "0.001")
    np.save("template.npy", np.ones((2048, 2048), np.float32))
    np.save("scene.npy", np.ones((64, 64), np.float32))
    Path("angles.csv").write_text("angle\n" + "1\n" * 500)  # Seconds of work, in many batches.
    files = "--scene scene.npy --template template.npy --size 64 --samples angles.csv --output -"
    with connect(server.address) as channel:
        watch = health_services.HealthStub(channel).Watch(health_pb.HealthCheckRequest())
        assert next(watch).status == health_pb.HealthCheckResponse.SERVING
        client = start(f"run {files} --target {server.address} --retry-for 0")
        # Before waiting for the client: gRPC drops what is unread when the connection closes.
        assert next(watch).status == health_pb.HealthCheckResponse.NOT_SERVING
    assert "no node served" in finish(client, 75)[1]
    assert server.process.wait(20) == 70
    assert "the device has failed, so this process ends: " in server.log()
    assert " has run for more than 0.001 s" in server.log()


def test_bad_starts_say_why(node):
    taken = node().address
    quiet = "--metrics-listen off --backend cpu"
    fails(f"--listen {taken} {quiet}", 1, "cannot listen on", "reticled")
    fails(f"--listen nonsense:x {quiet}", 2, "is not an address", "reticled")
    fails(f"--listen 127.0.0.1:0 --metrics-listen {taken}", 1, "cannot serve metrics", "reticled")
    fails("--max-side 65537", 2, "--max-side", "reticled")
    fails("--backend cuda --device 999", 1, "CUDA cannot be used: ", "reticled")


@pytest.mark.parametrize("flag", ["--hang-timeout", "--drain-timeout", "--max-sessions", "--lanes"])
@pytest.mark.parametrize("value", ["nan", "inf", "-1", "1,5", "10m"])
def test_a_flag_that_is_no_number_in_range_is_refused(flag, value):
    fails(f"--listen 127.0.0.1:0 {flag}={value}", 2, f"{flag}: {value} is not a", "reticled")


def test_a_count_with_a_leading_zero_is_decimal(node):
    assert "0 of 10\n" in reticle(f"info --target {node('--max-sessions', '010').address}")


def test_auto_says_what_it_chose_and_why():
    flags = ["--listen", "127.0.0.1:0", "--metrics-listen", "off", "--device", "999"]
    with subprocess.Popen([BIN / "reticled", *flags], stderr=subprocess.PIPE, text=True) as server:
        first_line = server.stderr.readline()
        server.kill()
    assert "uses the cpu back end" in first_line
    assert "because CUDA cannot be used: " in first_line
