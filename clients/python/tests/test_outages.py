import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

import muster
from harness import PATIENCE, Relay, Server, unplaced
from muster import State, _transport


def through(relay: Relay) -> muster.Client:
    return muster.Client(relay.address, namespace=os.environ["TEST_NAMESPACE"], patience=PATIENCE)


def test_a_server_killed_before_it_answers_launches_once(server: Server, client: muster.Client, relay: Relay) -> None:
    relay.mute_after = b"lost-answer"
    with ThreadPoolExecutor() as pool:
        launching = pool.submit(through(relay).launch, unplaced(), name="lost-answer")
        accepted = next(client.watch("lost-answer", timeout=PATIENCE))
        # With the name free again, only the request's ID can keep the retry from launching.
        client.wait(client.terminate(accepted), "terminated", timeout=PATIENCE)
        assert not launching.done()
        server.kill()
        server.start()
        retried = launching.result(PATIENCE)

    assert (retried.uid, retried.state) == (accepted.uid, State.STATE_TERMINATED)
    assert client.get("lost-answer").uid == accepted.uid
    assert client.launch(unplaced(), name="lost-answer").uid != accepted.uid


def test_a_watch_and_a_wait_outlast_their_server(server: Server, client: muster.Client) -> None:
    labels = {"test": "resume"}
    # It changes no more, so it comes again only if the watch starts afresh.
    done = client.terminate(client.launch(unplaced(), name="done", labels=labels))
    done = client.wait(done, "terminated", timeout=PATIENCE)
    quiet = client.launch(unplaced(), name="quiet", labels=labels)
    statuses = client.watch(selector="test=resume", timeout=PATIENCE)
    seen = [next(statuses)]
    assert seen == [done]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.wait, quiet, "terminated", timeout=PATIENCE)
        server.kill()
        server.start()
        client.launch(unplaced(), name="late", labels=labels)
        while seen[-1].name != "late":
            seen.append(next(statuses))
        client.terminate(quiet)
        assert waiting.result(PATIENCE).state == State.STATE_TERMINATED
    while (seen[-1].name, seen[-1].state) != ("quiet", State.STATE_TERMINATED):
        seen.append(next(statuses))

    revisions = [status.revision for status in seen]
    assert revisions == sorted(set(revisions))


def test_a_silent_connection_is_replaced(
    client: muster.Client, relay: Relay, monkeypatch: pytest.MonkeyPatch, caplog: pytest.LogCaptureFixture
) -> None:
    monkeypatch.setattr(_transport, "SILENT_SECONDS", 2)
    launched = client.launch(unplaced(), name="silence")
    relay.mute_after = b"silence"
    assert next(through(relay).watch("silence", timeout=PATIENCE)).uid == launched.uid
    assert "has gone silent" in caplog.text


def test_a_new_log_is_read_from_its_start(server: Server, client: muster.Client) -> None:
    client.launch(unplaced(), name="earlier")
    forgotten = client.launch(unplaced(), name="forgotten", labels={"test": "epoch"})
    reader = muster.Client(server.address, namespace=forgotten.namespace)
    reader.get(forgotten)
    statuses = client.watch(selector="test=epoch", timeout=PATIENCE)
    next(statuses)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.wait, forgotten, timeout=PATIENCE)
        server.kill()
        shutil.rmtree(server.data)
        server.start()
        with pytest.raises(muster.NotFound):
            waiting.result(PATIENCE)

    fresh = client.launch(unplaced(), name="fresh", labels={"test": "epoch"})
    assert fresh.revision < forgotten.revision
    assert any(status.uid == fresh.uid for status in statuses)
    assert reader.get("fresh").uid == fresh.uid


def test_a_launch_with_no_verdict_says_how_to_repeat_it(server: Server) -> None:
    impatient = muster.Client(server.address, namespace=os.environ["TEST_NAMESPACE"], patience=0.3)
    impatient.clusters()
    server.kill()
    with pytest.raises(muster.Unavailable, match="may have been accepted.*request_id='mine'"):
        impatient.launch(unplaced(), name="unknown", request_id="mine")
    server.start()
    assert impatient.launch(unplaced(), name="unknown", request_id="mine").state == State.STATE_INIT


def test_a_server_that_was_never_there_is_not_waited_for() -> None:
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        client = muster.Client(f"127.0.0.1:{closed.getsockname()[1]}", patience=3600)
        with pytest.raises(muster.Unavailable, match="no Muster server answers") as raised:
            client.launch(unplaced(), name="nowhere")
        assert "may have been accepted" not in str(raised.value)
        with pytest.raises(muster.Unavailable, match="no Muster server answers"):
            next(client.watch())
