"""Post each failure to a webhook, as {"text": ...}.

    python notify.py https://chat.example.com/hook    # follows your own `muster serve`
    NATS_URL=tls://subscriber:PASSWORD@HOST:4222 NATS_CA=ca.crt python notify.py https://chat.example.com/hook

A durable consumer remembers what has been posted, so a failure is missed neither while this program is down nor while
the webhook is. One may be posted twice; its "id" is then the same. It speaks the few lines of NATS' protocol that it
needs. A larger program would use a NATS library.
"""

import argparse
import json
import logging
import os
import socket
import ssl
import time
import urllib.request
import uuid
from http.client import HTTPException
from urllib.parse import SplitResult, unquote, urlsplit

import muster

STREAM = "MUSTER_TRANSITIONS"
PULL_SECONDS = 10
RETRY_SECONDS = 2

log = logging.getLogger("notify")


def credentials(url: SplitResult) -> dict[str, str]:
    """In a NATS URL, a user with no password is a token."""
    user = unquote(url.username or "")
    if url.password is None:
        return {"auth_token": user}
    return {"user": user, "pass": unquote(url.password)}


def connect(url: SplitResult, ca: str | None) -> socket.socket:
    """Use TLS if the URL, a CA or the server asks for it. NATS always sends its greeting first, in the clear."""
    connection = socket.create_connection((url.hostname, url.port or 4222), 2 * PULL_SECONDS)
    try:
        with connection.makefile("rb") as stream:
            greeting = stream.readline()
        if not greeting.startswith(b"INFO "):
            raise ConnectionError("the server did not greet as NATS does")
        server_asks = json.loads(greeting.removeprefix(b"INFO ")).get("tls_required")
        if url.scheme == "tls" or ca or server_asks:
            return ssl.create_default_context(cafile=ca).wrap_socket(connection, server_hostname=url.hostname)
        return connection
    except OSError:
        connection.close()
        raise


class Nats:
    def __init__(self, connection: socket.socket, url: SplitResult) -> None:
        self._connection, self._input = connection, connection.makefile("rb")
        self._inbox = f"_INBOX.{uuid.uuid4().hex}"
        options = json.dumps({"verbose": False, "headers": True, **credentials(url)})
        connection.sendall(f"CONNECT {options}\r\nSUB {self._inbox} 1\r\n".encode())

    def request(self, subject: str, body: str) -> tuple[str, bytes]:
        """Return the answer's reply subject, if it has one, and its payload."""
        self._connection.sendall(f"PUB {subject} {self._inbox} {len(body.encode())}\r\n{body}\r\n".encode())
        while line := self._input.readline().decode():
            match line.split():
                case ["PING"]:
                    self._connection.sendall(b"PONG\r\n")
                case ["MSG", _, _, *reply, size]:
                    return "".join(reply), self._input.read(int(size) + 2)[:-2]
                case ["HMSG", _, _, *reply, header_size, size]:
                    return "".join(reply), self._input.read(int(size) + 2)[int(header_size) : -2]
                case ["-ERR", *_]:
                    raise ConnectionError(line.strip())
        raise ConnectionError("NATS closed the connection")


def post(webhook: str, cluster: muster.Cluster) -> None:
    body = json.dumps({"id": cluster.uid, "text": muster.summary(cluster)}).encode()
    request = urllib.request.Request(webhook, body, {"Content-Type": "application/json"})
    urllib.request.urlopen(request, timeout=10).close()


def relay(nats: Nats, consumer: str, webhook: str) -> None:
    config = {"durable_name": consumer, "filter_subject": "muster.transitions.*.*.failed", "ack_policy": "explicit"}
    creation = json.dumps({"stream_name": STREAM, "config": config})
    _, created = nats.request(f"$JS.API.CONSUMER.CREATE.{STREAM}.{consumer}", creation)
    if refusal := json.loads(created).get("error"):
        raise ConnectionError(refusal["description"])
    while True:
        pull = json.dumps({"batch": 1, "expires": PULL_SECONDS * 10**9})
        acknowledge, payload = nats.request(f"$JS.API.CONSUMER.MSG.NEXT.{STREAM}.{consumer}", pull)
        if not acknowledge:
            continue
        try:
            post(webhook, muster.Cluster.FromString(payload))
            nats.request(acknowledge, "+ACK")
        except (OSError, HTTPException) as error:
            log.warning("not posted; retrying: %s", error)
            nats.request(acknowledge, "-NAK " + json.dumps({"delay": RETRY_SECONDS * 10**9}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("webhook")
    parser.add_argument("--consumer", default="notify", help="the name under which NATS remembers what is posted")
    args = parser.parse_args()
    named = os.environ.get("NATS_URL", "")
    if named and urlsplit(named).scheme not in ("nats", "tls"):
        parser.error("NATS_URL must start with nats:// or tls://")
    ca = os.environ.get("NATS_CA") or None
    if ca and not os.path.isfile(ca):
        parser.error(f"NATS_CA must name a file with the CA's certificate, and {ca} is none")
    own_server = None if named else muster.LocalServer()
    while True:
        try:
            # A `muster serve` that has restarted may have a new token, so ask each time.
            url = urlsplit(own_server.nats_url() if own_server else named)
            with connect(url, ca) as connection:
                relay(Nats(connection, url), args.consumer, args.webhook)
        except (OSError, muster.Unavailable) as error:
            log.warning("lost NATS; reconnecting: %s", error)
            time.sleep(RETRY_SECONDS)


if __name__ == "__main__":
    main()
