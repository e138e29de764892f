"""One try of one call, over gRPC.

Each has a connection of its own. So a retry never meets a dead one, threads share nothing, and nothing needs closing.
"""

import ipaddress
import os
import re
import ssl
import threading
import time
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import grpc
from google.protobuf.any_pb2 import Any as Packed
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet

from muster._errors import CallError, InvalidSpec, MusterError, NameInUse, NotFound, Unavailable
from muster.v1 import service_pb2

DEFAULT_SERVER = "http://127.0.0.1:7420"
CALL_SECONDS = 30.0
# Three heartbeats.
SILENT_SECONDS = 15.0

Response = TypeVar("Response", bound=Message)
Token = str | Callable[[], str]

_SERVICE = service_pb2.DESCRIPTOR.services_by_name["ClusterService"]
_PATHS = {method.input_type.name: f"/{_SERVICE.full_name}/{method.name}" for method in _SERVICE.methods}
_MAX_BYTES = 16 << 20
_STATUS_DETAILS_FIELD = 3  # Of google.rpc.Status.
_TEMPORARY = ("unavailable", "deadline_exceeded", "aborted", "cancelled")
# gRPC tells these apart only in words.
_CUT_SHORT = re.compile("RST_STREAM|Stream removed")
_NOT_CONNECTED = re.compile("failed to connect|errors resolving|DNS resolution failed")


class Unreachable(Unavailable):
    """The request was not sent."""


class Transport:
    def __init__(self, server: str, token: Token | None, ca: str | os.PathLike[str] | None) -> None:
        url = urlsplit(server if "://" in server else f"http://{server}")
        if url.scheme not in ("http", "https") or not url.hostname or "@" in url.netloc or url.path.strip("/"):
            raise ValueError(f"server and MUSTER_SERVER take a URL such as {DEFAULT_SERVER}, with no user or path")
        secure, local = url.scheme == "https", _is_loopback(url.hostname)
        self.url = f"{url.scheme}://{url.netloc}"
        if token and not secure and not local:
            raise ValueError(f"refusing to send a token to {self.url} in the clear; use https://")
        if ca is not None and not secure:
            raise ValueError("ca needs a server whose URL starts with https://")
        host = f"[{url.hostname}]" if ":" in url.hostname else url.hostname
        self._target = f"dns:///{host}:{url.port or (443 if secure else 80)}"
        self._token = _checked(token) if token and isinstance(token, str) else token
        self._tls = grpc.ssl_channel_credentials(None if ca is None else _authority(ca)) if secure else None
        self._options = [
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.service_config_disable_resolution", 1),
            ("grpc.enable_http_proxy", int(not local)),
            ("grpc.max_receive_message_length", _MAX_BYTES),
            # An error's detail holds a whole status, and comes as metadata.
            ("grpc.max_metadata_size", _MAX_BYTES // 4),
            ("grpc.absolute_max_metadata_size", _MAX_BYTES // 4),
        ]

    def call(self, request: Message, response: type[Response]) -> Response:
        with self._connect() as channel:
            method = channel.unary_unary(_PATHS[request.DESCRIPTOR.name])
            try:
                return response.FromString(method(request.SerializeToString(), CALL_SECONDS, self._metadata()))
            except grpc.RpcError as error:
                raise self._explain(error) from None

    def stream(
        self, request: service_pb2.WatchClustersRequest, deadline: float
    ) -> Generator[service_pb2.WatchClustersResponse, None, None]:
        """Yield responses until the stream ends. Silence and the deadline end it with Unavailable."""
        with self._connect() as channel:
            method = channel.unary_stream(_PATHS[request.DESCRIPTOR.name])
            call = method(request.SerializeToString(), metadata=self._metadata())
            silence = SILENT_SECONDS
            while True:
                # It runs only during a read, so a slow caller is not taken for a dead server.
                alarm = threading.Timer(min(silence, deadline - time.monotonic(), threading.TIMEOUT_MAX), call.cancel)
                alarm.daemon = True
                alarm.start()
                try:
                    data = next(call, None)
                except grpc.RpcError as error:
                    if call.cancelled():
                        raise Unavailable(f"{self.url} has gone silent", "unavailable") from None
                    raise self._explain(error) from None
                finally:
                    alarm.cancel()
                if data is None:
                    return
                response = service_pb2.WatchClustersResponse.FromString(data)
                # Every server sends a first notice, but only a newer one goes on.
                silence = SILENT_SECONDS if response.heartbeats else threading.TIMEOUT_MAX
                yield response

    def _connect(self) -> Any:
        if self._tls is None:
            return grpc.insecure_channel(self._target, self._options)
        return grpc.secure_channel(self._target, self._tls, self._options)

    def _metadata(self) -> list[tuple[str, str]]:
        token = _checked(self._token()) if callable(self._token) else self._token
        return [("authorization", f"Bearer {token}")] if token else []

    def _explain(self, error: Any) -> MusterError:
        code, words = error.code().name.lower(), error.details() or ""
        if code == "unavailable" and _NOT_CONNECTED.search(words):
            advice = "Start one with `muster serve`, or name yours with server= or MUSTER_SERVER"
            if self._tls is not None:
                advice += "; if its certificate is not trusted, name its CA with ca="
            return Unreachable(f"no Muster server answers at {self.url} ({words})\n{advice}", code)
        if code in _TEMPORARY or code in ("internal", "unknown") and _CUT_SHORT.search(words):
            return Unavailable(f"{self.url} is unavailable ({words})", code)
        match code:
            case "invalid_argument":
                return InvalidSpec(words)
            case "not_found":
                return NotFound(words, code)
            case "already_exists":
                detail = _name_in_use(dict(error.trailing_metadata()).get("grpc-status-details-bin", b""))
                return NameInUse(words, code, detail.cluster, detail.releasing)
            case "unauthenticated" if not self._token:
                words += "\nPass a Kubernetes token with token="
            case "unimplemented":
                words = f"{self.url} is an older release, or is not Muster ({words})"
        return CallError(words, code)


def _name_in_use(status: bytes) -> service_pb2.NameInUse:
    # The library that has google.rpc.Status would also dictate the version of protobuf.
    detail = service_pb2.NameInUse()
    fields: Any = UnknownFieldSet(Empty.FromString(status))
    for field in fields:
        if field.field_number == _STATUS_DETAILS_FIELD:
            Packed.FromString(field.data).Unpack(detail)
    return detail


def _checked(token: str) -> str:
    # A token that was read from a file or a command ends in a line break.
    if not re.fullmatch("[!-~]+", token := token.strip()):
        raise ValueError("a token is not empty, and has no spaces, line breaks or characters outside ASCII")
    return token


def _authority(path: str | os.PathLike[str]) -> bytes:
    pem = Path(path).read_bytes()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except ssl.SSLError:
        raise ValueError(f"ca: {os.fspath(path)} holds no PEM certificate") from None
    return pem


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
