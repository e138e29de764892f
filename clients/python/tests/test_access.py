import json
import os
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import muster
from harness import PATIENCE, Server, eventually, unplaced
from muster import State

CA, TOKEN, NAMESPACE = os.environ["TEST_CA"], os.environ["TEST_TOKEN"], os.environ["TEST_NAMESPACE"]


@pytest.fixture(scope="module")
def url(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    flags = ["--auth", "--tls-cert", os.environ["TEST_CERTIFICATE"], "--tls-key", os.environ["TEST_KEY"]]
    with Server(tmp_path_factory.mktemp("server"), *flags, ca=CA).running() as server:
        yield f"https://{server.address}"


def test_a_token_and_a_ca(url: str) -> None:
    client = muster.Client(url, namespace=NAMESPACE, token=TOKEN + "\n", ca=Path(CA))
    launched = client.launch(unplaced(), name="mine")
    assert launched.owner == f"system:serviceaccount:{NAMESPACE}:author"
    assert client.wait(client.terminate(launched), "terminated", timeout=PATIENCE).uid == launched.uid


def test_a_function_gives_each_call_its_token(url: str) -> None:
    tokens = iter(["expired", TOKEN])
    client = muster.Client(url, namespace=NAMESPACE, token=lambda: next(tokens), ca=CA)
    with pytest.raises(muster.CallError) as raised:
        client.clusters()
    assert raised.value.code == "unauthenticated"
    assert client.clusters("no=such") == []


def test_a_watch_outlasts_its_token(url: str) -> None:
    author = muster.Client(url, namespace=NAMESPACE, token=TOKEN, ca=CA)
    author.launch(unplaced(), name="before", labels={"test": "renewal"})
    tokens = [TOKEN, os.environ["TEST_BRIEF_TOKEN"]]
    watcher = muster.Client(url, namespace=NAMESPACE, token=tokens.pop, ca=CA)
    statuses = watcher.watch(selector="test=renewal", timeout=PATIENCE)
    next(statuses)
    with ThreadPoolExecutor() as pool:
        seen = pool.submit(any, (status.name == "after" for status in statuses))
        subprocess.run([*json.loads(os.environ["TEST_KUBECTL"]), "delete", "serviceaccount", "brief"], check=True)
        eventually(lambda: not tokens or seen.done())
        author.launch(unplaced(), name="after", labels={"test": "renewal"})
        assert seen.result()


def test_who_is_refused(url: str) -> None:
    with pytest.raises(muster.CallError, match="Pass the token"):
        next(muster.Client(url, ca=CA).watch())
    with pytest.raises(muster.CallError) as raised:
        muster.Client(url, namespace="kube-system", token=TOKEN, ca=CA).clusters()
    assert raised.value.code == "permission_denied"
    with pytest.raises(muster.Unavailable, match="name its CA"):
        muster.Client(url, token=TOKEN).clusters()


def test_stopping_needs_no_right_to_read(url: str) -> None:
    client = muster.Client(url, namespace=NAMESPACE, token=os.environ["TEST_BLIND_TOKEN"], ca=CA)
    receipt = client.launch(unplaced(), name="unseen")
    with pytest.raises(muster.CallError, match="get"):
        client.wait(receipt)
    assert client.terminate("unseen").state in (State.STATE_TERMINATING, State.STATE_TERMINATED)


@pytest.mark.parametrize(
    ("server", "settings", "complaint"),
    [
        ("muster.invalid:7420", {"token": "secret"}, "in the clear"),
        ("https://muster.invalid", {"token": "two secret words"}, "no spaces"),
        ("https://user:secret@muster.invalid", {}, "no user or path"),
        ("nats://muster.invalid", {}, "take a URL"),
        ("http://muster.invalid", {"ca": CA}, "https://"),
        ("https://muster.invalid", {"ca": __file__}, "holds no PEM certificate"),
    ],
)
def test_settings_are_refused_before_any_call(server: str, settings: dict[str, str], complaint: str) -> None:
    with pytest.raises(ValueError, match=complaint) as raised:
        muster.Client(server, token=settings.get("token"), ca=settings.get("ca"))
    assert "secret" not in str(raised.value)
