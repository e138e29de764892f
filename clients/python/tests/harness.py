"""A real `muster serve`, and a connection to it that can lose answers."""

import os
import select
import socket
import socketserver
import ssl
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

# It bounds every wait, and is no measure of speed.
PATIENCE = 120


def eventually(check: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not check():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)


def gang(run: str = "", replicas: int = 1, **pod: object) -> dict[str, Any]:
    container = {"name": "main", "image": os.environ["TEST_IMAGE"]}
    template = {"spec": {"terminationGracePeriodSeconds": 1, "containers": [container], **pod}}
    return {"groups": [{"name": "worker", "replicas": replicas, "run": run, "template": template}]}


def unplaced(run: str = "") -> dict[str, Any]:
    return gang(run, schedulerName="nobody")


class Server:
    def __init__(self, folder: Path, *flags: str, ca: str | None = None) -> None:
        self.address, self.nats_address = os.environ["TEST_ADDRESS"], os.environ["TEST_NATS_ADDRESS"]
        self.data, self._flags, self._ca = folder / "data", flags, ca

    @contextmanager
    def running(self) -> Iterator["Server"]:
        try:
            self.start()
            yield self
        finally:
            self.kill()

    def start(self) -> None:
        self._process = subprocess.Popen(
            [os.environ["TEST_MUSTER"], "serve", "--kubeconfig", os.environ["KUBECONFIG"], "--data", str(self.data)]
            + ["--listen", self.address, "--nats-listen", self.nats_address]
            + ["--namespaces", os.environ["TEST_NAMESPACE"], *self._flags]
        )
        eventually(self._is_ready)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _is_ready(self) -> bool:
        assert self._process.poll() is None, "the server has exited"
        url = f"{'https' if self._ca else 'http'}://{self.address}/readyz"
        trust = ssl.create_default_context(cafile=self._ca) if self._ca else None
        with suppress(OSError), urllib.request.urlopen(url, timeout=PATIENCE, context=trust):
            return True
        return False


class Relay(socketserver.ThreadingTCPServer):
    """Once a client has sent `mute_after`, its connection drops whatever the server says. That happens once."""

    daemon_threads = True

    def __init__(self, target: str) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.mute_after: bytes | None = None
        self._port = int(target.rpartition(":")[2])
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as server:
            sent, muted = b"", False
            while data := (source := select.select([request, server], [], [])[0][0]).recv(1 << 16):
                if source is request:
                    sent += data
                    if self.mute_after and self.mute_after in sent:
                        self.mute_after, muted = None, True
                    server.sendall(data)
                elif not muted:
                    request.sendall(data)
