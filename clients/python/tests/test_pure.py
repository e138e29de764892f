"""What needs no server. test/python compares the meaning of files with the command line's."""

import math
import re
from datetime import timedelta
from pathlib import Path
from typing import Any

import pytest

import muster
from muster._manifest import request_of
from muster._session import Session
from muster._transport import Transport
from muster.v1.service_pb2 import GetClusterResponse, Staleness


def test_a_dict_may_hold_pythons_own_types() -> None:
    spec = request_of({"endsWith": ("head",), "timeouts": {"run": timedelta(days=2, microseconds=1)}}).spec
    assert list(spec.ends_with) == ["head"]
    assert spec.timeouts.run.ToJsonString() == "172800.000001s"


def nested(depth: int) -> object:
    return {"a": nested(depth - 1)} if depth else 1


def test_the_deepest_template_can_be_sent() -> None:
    request = request_of({"groups": [{"template": nested(28)}]})
    assert request.FromString(request.SerializeToString()) == request


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"keep_on_failure": True}, 'spec.keep_on_failure: unknown field; did you mean "keepOnFailure"?'),
        ({"groups": [{"replicas": "4"}]}, "spec.groups[0].replicas: must be a number, not a string"),
        ({"groups": [{"replicas": math.nan}]}, "spec.groups[0].replicas: must be a whole number"),
        ({"groups": [{"template": {"a": [{1}]}}]}, "spec.groups[0].template.a[0]: must be a map, a list"),
        ({"groups": [{"template": {"a": 10**400}}]}, "finite number"),
        ({"groups": [{"template": {1: 2}}]}, "a key of spec.groups[0].template: must be a string"),
        ({"groups": [{"template": nested(29)}]}, "nested over 28 deep"),
        ({"groups": [{"run": "\ud800"}]}, "spec.groups[0].run: must be Unicode text"),
        ({"timeouts": {"run": 90}}, "spec.timeouts.run: must be a duration with a unit"),
        ({"spec": {}}, "kind: required"),
        ("kind: Pod\napiVersion: v1\n", "the path of a file, not its text"),
    ],
)
def test_a_mistake_is_named(spec: Any, complaint: str) -> None:
    with pytest.raises(muster.InvalidSpec, match=re.escape(complaint)):
        request_of(spec)


def test_an_alias_is_a_copy(tmp_path: Path) -> None:
    (file := tmp_path / "aliases.yaml").write_text("a: &a {env: [1]}\nb: *a\nc: {<<: *a}\n")
    tree = muster.load(file)
    tree["a"]["env"].append(2)
    assert tree["b"] == tree["c"] == {"env": [1]}


def test_a_summary_is_safe_to_print_and_knows_no_later_cause() -> None:
    cluster = muster.Cluster(namespace="ml", name="a", state=muster.State.STATE_FAILED)
    cluster.diagnosis.MergeFromString(b"\x08\x7f")
    cluster.diagnosis.log_tail = "\x1b[2Jwiped\n"
    assert muster.summary(cluster) == "cluster ml/a is FAILED: 127: \n  | \\x1b[2Jwiped"


def test_staleness_is_said_once_and_taken_back(caplog: pytest.LogCaptureFixture) -> None:
    session = Session(Transport("muster.invalid", None, None), patience=0)
    stale = GetClusterResponse(staleness=Staleness(reason="no watcher is running"))
    for response in (stale, stale, GetClusterResponse()):
        session._note(response)
        assert (session.staleness is not None) == (response is stale)
    assert caplog.messages == [
        "the status may be stale since 1970-01-01T00:00:00Z: no watcher is running",
        "the status is current again",
    ]
