"""A real server, made to look and act like one from before some of its features."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc

from reticle import _wire

NEW_FEATURES = ("skip-missing", "subpixel-offsets", "layers")


class OlderNode:
    """A proxy on loopback. It lists none of `lacked`, and drops their fields as unknown."""

    def __init__(self, server, lacked=NEW_FEATURES):
        self._lacked = lacked
        self._channel = grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)])
        methods = {"ProcessScene": grpc.stream_stream_rpc_method_handler(self._process_scene)}
        handler = grpc.method_handlers_generic_handler("reticle.v1.ReticleService", methods)
        self._proxy = grpc.server(ThreadPoolExecutor(4), [handler])
        self.address = f"127.0.0.1:{self._proxy.add_insecure_port('127.0.0.1:0')}"
        self._proxy.start()

    def kill(self):
        self._proxy.stop(None).wait()
        self._channel.close()

    def _process_scene(self, requests, context):
        call = self._channel.stream_stream(_wire.PROCESS_SCENE)(self._forward(requests))
        context.add_callback(call.cancel)
        try:
            for response in map(_wire.Response.FromString, call):
                if response.HasField("opened"):
                    self._hide_features(response.opened.node)
                yield response.SerializeToString()
        except grpc.RpcError as error:
            context.abort(error.code(), error.details())

    def _hide_features(self, node):
        node.features[:] = [name for name in node.features if name not in self._lacked]
        if "layers" in self._lacked:
            node.limits.layers_per_frame = node.limits.layer_scale = 0

    def _forward(self, requests):
        with contextlib.suppress(grpc.RpcError):  # The client has gone.
            for request in map(_wire.Request.FromString, requests):
                kind = request.WhichOneof("kind")
                body = getattr(request, kind)
                if kind == "open" and "skip-missing" in self._lacked:
                    body.ClearField("missing")
                if kind == "frame" and "layers" in self._lacked:
                    body.ClearField("layers")
                    body.ClearField("compose")
                has_samples = kind in ("frame", "stack") and body.HasField("samples")
                if has_samples and "subpixel-offsets" in self._lacked:
                    body.samples.ClearField("subpixel_dx")
                    body.samples.ClearField("subpixel_dy")
                yield request.SerializeToString()
