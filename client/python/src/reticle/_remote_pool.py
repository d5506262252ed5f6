"""A pool of servers, over gRPC. Importing this is what loads grpcio and protobuf."""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import replace

import grpc

from . import _grpc_threads, _wire
from ._address import Endpoint, look_up, resolve
from ._credentials import Credentials
from ._link import Link
from ._local import LocalServer
from ._network import Network
from ._node import ServerInfo
from ._outage import OutageLog, OutageWatch
from ._remote import RemoteTransport
from ._router import Router
from ._transport import BackendOptions, OpenRequest
from .errors import NodeError, ReticleError, UnavailableError

# gRPC counts milliseconds in 32 bits.
_LONGEST_SECONDS = 2e6


class RemotePool:
    """The nodes that `target` names. With no target, a `reticled` of its own."""

    def __init__(
        self,
        target: str,
        credentials: Credentials,
        timeout: float,
        retry_budget: float,
        keepalive: float,
        on_retry: Callable[[str, NodeError], object] | None,
        backend: BackendOptions,
    ) -> None:
        self._local = LocalServer(backend)
        self._outages = OutageLog(target or "its own reticled")
        self._network = Network(
            target,
            functools.partial(resolve, target) if target else self._local.endpoints,
            credentials,
            min(timeout, _LONGEST_SECONDS),
            retry_budget,
            min(keepalive, _LONGEST_SECONDS),
            on_retry,
            OutageWatch(self._outages),
        )

    def open(self, request: OpenRequest) -> RemoteTransport:
        _grpc_threads.check_grpc_is_usable()
        watch, endpoints = OutageWatch(self._outages), self._network.endpoints
        if self._network.target:
            endpoints = functools.partial(watch.during_lookup, endpoints)
        network = replace(self._network, endpoints=endpoints, watch=watch)
        return RemoteTransport(functools.partial(Link, network), Router(network), request)

    def survey(self) -> dict[str, ServerInfo | ReticleError]:
        _grpc_threads.check_grpc_is_usable()
        try:
            endpoints = self._network.endpoints()
        except NodeError as error:
            raise UnavailableError(str(error)) from None
        return {address: reply.result() for address, reply in self._ask_each(endpoints).items()}

    def ask_nodes(self, address: str | None) -> Iterator[ServerInfo | None]:
        """An AskNodes. The quickest come first, so a caller need not wait for a frozen node."""
        target = self._network.target
        try:
            endpoints, failures = look_up(target) if target else (self._network.endpoints(), [])
        except NodeError:
            endpoints, failures = [], []
        endpoints = [endpoint for endpoint in endpoints if address in (None, endpoint.address)]
        if not endpoints or (failures and address is None):
            yield None
        for reply in as_completed(self._ask_each(endpoints).values()):
            yield info if isinstance(info := reply.result(), ServerInfo) else None

    def close(self) -> None:
        self._local.stop()

    def _ask_each(self, endpoints: list[Endpoint]) -> dict[str, Future[ServerInfo | ReticleError]]:
        # On other threads, since grpcio is not safe to interrupt.
        threads = ThreadPoolExecutor(thread_name_prefix=_grpc_threads.NAME)

        # A thread keeps its arguments after it has replied, and an endpoint may hold a file open.
        def ask(holder: list[Endpoint]) -> ServerInfo | ReticleError:
            return self._ask(holder.pop())

        replies = {endpoint.address: threads.submit(ask, [endpoint]) for endpoint in endpoints}
        threads.shutdown(wait=False)
        return replies

    def _ask(self, endpoint: Endpoint) -> ServerInfo | ReticleError:
        metadata = self._network.credentials.metadata()
        with self._network.connect(endpoint) as channel:
            method: grpc.UnaryUnaryMultiCallable[bytes, bytes]
            method = channel.unary_unary(_wire.GET_SERVER_INFO)
            try:
                reply = method(b"", timeout=self._network.timeout, metadata=metadata)
            except grpc.RpcError as error:
                return _wire.from_rpc_error(error)
        return _wire.parse_server_info(_wire.ServerInfoResponse.FromString(reply))
