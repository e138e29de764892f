import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import yaml

import muster
from harness import PATIENCE, gang

EXAMPLES = Path(__file__).parent.parent / "examples"


@contextmanager
def webhook(*answers: int) -> Iterator[tuple[str, "queue.Queue[dict[str, str]]"]]:
    posts: queue.Queue[dict[str, str]] = queue.Queue()
    statuses = iter(answers)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            posts.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(next(statuses, 204))
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{listening.server_port}", posts
        listening.shutdown()


def test_a_sweep_and_the_news_of_its_failure(client: muster.Client, tmp_path: Path) -> None:
    file = tmp_path / "train.yaml"
    head = {"apiVersion": "podmuster.io/v1alpha1", "kind": "MusterCluster", "metadata": {"name": "lr"}}
    file.write_text(yaml.dump(head | {"spec": gang('[ "$LR" = 0.1 ] || { echo "ValueError: loss is nan"; exit 1; }')}))
    # Both examples find the server by themselves.
    env = os.environ | {"NATS_URL": ""}

    command = [sys.executable, f"{EXAMPLES}/sweep.py", "-n", env["TEST_NAMESPACE"], str(file), "LR", "0.1", "10"]
    sweep = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=False, timeout=PATIENCE)
    assert sweep.returncode == 1
    assert sweep.stdout.startswith("LR=0.1: succeeded\nLR=10: cluster ")
    assert "error: ValueError: loss is nan" in sweep.stdout
    _, failed = client.clusters("sweep=lr")

    # The subscriber starts after the failure, and the webhook refuses its first post.
    with webhook(503) as (url, posts), subprocess.Popen([sys.executable, EXAMPLES / "notify.py", url], env=env) as bot:
        try:
            refused, taken = posts.get(timeout=PATIENCE), posts.get(timeout=PATIENCE)
            assert refused == taken
            assert taken["id"] == failed.uid
            assert "/lr-1 is FAILED: CONTAINER_FAILED" in taken["text"]
            later = client.launch(gang("exit 1"), name="later")
            assert posts.get(timeout=PATIENCE)["id"] == later.uid
        finally:
            bot.kill()
