"""test/python runs these tests on the built wheel, and gives each file a namespace and addresses of its own."""

import os
from collections.abc import Iterator

import pytest

import muster
from harness import Relay, Server


@pytest.fixture(scope="module")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    with Server(tmp_path_factory.mktemp("server")).running() as running:
        yield running


@pytest.fixture
def client(server: Server) -> muster.Client:
    return muster.Client(server.address, namespace=os.environ["TEST_NAMESPACE"])


@pytest.fixture
def relay(server: Server) -> Iterator[Relay]:
    with Relay(server.address) as running:
        yield running
