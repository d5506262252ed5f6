"""Where the nodes are, and how to reach one."""

from collections.abc import Callable
from dataclasses import dataclass

import grpc

from ._address import Endpoint
from ._credentials import Credentials
from ._grpc_threads import keep_grpc_running
from ._outage import OutageWatch
from .errors import NodeError


@dataclass(frozen=True)
class Network:
    target: str
    endpoints: Callable[[], list[Endpoint]]
    """At least one. It raises NodeError if there may be some later."""
    credentials: Credentials
    timeout: float
    retry_budget: float
    keepalive: float
    on_retry: Callable[[str, NodeError], object] | None
    watch: OutageWatch
    """Each session has its own."""

    def connect(self, endpoint: Endpoint) -> grpc.Channel:
        """A channel that shares its connection with no other."""
        keep_grpc_running()
        keepalive_ms = round(self.keepalive * 1000)
        options = [
            ("grpc.default_authority", endpoint.authority),
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.keepalive_time_ms", keepalive_ms),
            ("grpc.keepalive_timeout_ms", keepalive_ms // 3 * 2),
            # Newer releases of gRPC take the timeout for a keepalive ping from this setting
            # instead.
            ("grpc.http2.ping_timeout_ms", keepalive_ms // 3 * 2),
            ("grpc.http2.max_pings_without_data", 0),
            ("grpc.enable_channelz", 0),
            # Ignores the http_proxy variables: a pool is reached directly, not through a site's web
            # proxy.
            ("grpc.enable_http_proxy", 0),
            # gRPC's own retries know nothing of sessions, and would hold on to every message.
            ("grpc.enable_retries", 0),
            ("grpc.max_receive_message_length", -1),
        ]
        if tls := self.credentials.tls():
            return grpc.secure_channel(endpoint.uri, tls, options)
        return grpc.insecure_channel(endpoint.uri, options)
