"""YAML with the meaning that it has to kubectl and to `muster launch`.

PyYAML's own loader differs: it reads 1e3 as text, 22:22 as a number and a date as a date, lets a key repeat, and
expands aliases without limit. So only its parser is used.
"""

import base64
import copy
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import yaml

from muster._errors import InvalidSpec

MAX_ALIAS_BYTES = 4 << 20
MAX_DEPTH = 100

_NODE_BYTES = 8
_TAG = "tag:yaml.org,2002:"
_TYPES: dict[str, list[type]] = {"null": [type(None)], "bool": [bool], "int": [int], "float": [int, float]}
_WORDS: dict[str, object] = {
    spelling: value
    for value, words in [
        (None, ["", "~", "null"]),
        (True, ["true", "yes", "y", "on"]),
        (False, ["false", "no", "n", "off"]),
    ]
    for word in words
    for spelling in (word, word.capitalize(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]+)|0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")


def documents(text: str) -> list[object]:
    """Return each document that is not empty. Raises yaml.YAMLError for what is not YAML."""
    builder = _Builder(text)
    found = (builder.node(next(builder.events), 0) for e in builder.events if isinstance(e, yaml.DocumentStartEvent))
    return [document.value for document in found if document.value is not None]


@dataclass
class _Node:
    value: object
    # Only a scalar has text, which is what counts in a key.
    text: str | None = None
    size: int = 0


class _Builder:
    def __init__(self, text: str) -> None:
        self.events = yaml.parse(text, Loader=yaml.CSafeLoader)
        self._anchors: dict[str, _Node] = {}
        self._size = self._aliased = 0

    def node(self, event: Any, depth: int) -> _Node:
        if depth > MAX_DEPTH:
            raise _error(event, f"nested over {MAX_DEPTH} deep")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        self._anchors.pop(event.anchor, None)
        before = self._size
        if isinstance(event, yaml.ScalarEvent):
            node = _Node(_scalar(event), event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = _Node([self.node(item, depth + 1).value for item in self._members()])
        else:
            node = _Node(self._mapping(depth + 1))
        self._size += _NODE_BYTES + len(node.text or "")
        node.size = self._size - before
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _members(self) -> Iterator[yaml.Event]:
        return takewhile(lambda event: not isinstance(event, yaml.CollectionEndEvent), self.events)

    def _alias(self, event: Any) -> _Node:
        node = self._anchors.get(event.anchor)
        if node is None:
            raise _error(event, f"the anchor {event.anchor!r:.80} is unknown, or contains itself")
        self._size += node.size
        self._aliased += node.size
        if self._aliased > MAX_ALIAS_BYTES:
            raise InvalidSpec(f"the file's aliases add more than the limit of {MAX_ALIAS_BYTES >> 20} MiB")
        # A copy, so that a caller who edits one group does not edit another.
        return _Node(copy.deepcopy(node.value), node.text)

    def _mapping(self, depth: int) -> dict[str, object]:
        fields: dict[str, object] = {}
        seen: set[str] = set()
        event: Any
        for event in self._members():
            key = self.node(event, depth).text
            if key is None:
                raise _error(event, "a key must be text, not a map or a list; quote a value that begins with {{")
            if key in seen:
                raise _error(event, f"the key {key!r:.80} is already defined")
            seen.add(key)
            value = self.node(next(self.events), depth).value
            if key != "<<" or getattr(event, "style", None):
                fields[key] = value
                continue
            for defaults in value if isinstance(value, list) else [value]:
                if not isinstance(defaults, dict):
                    raise _error(event, "<< merges a map, or a list of maps")
                for name, default in defaults.items():
                    fields.setdefault(name, default)
        return fields


def _scalar(event: yaml.ScalarEvent) -> object:
    text = event.value
    if event.tag in (None, "!"):
        return text if event.style else _plain(text)
    kind = str(event.tag).removeprefix(_TAG)
    if kind == "binary":
        try:
            return base64.b64decode("".join(text.split()), validate=True).decode(errors="replace")
        except ValueError:
            raise _error(event, "the !!binary value is not base64") from None
    if kind not in _TYPES:
        return text
    if type(value := _plain(text)) not in _TYPES[kind]:
        raise _error(event, f"the value is not a !!{kind}")
    return value


def _plain(text: str) -> object:
    if text in _WORDS:
        return _WORDS[text]
    if _NOT_FINITE.fullmatch(text):
        return math.nan  # No field takes one, so which it is does not matter.
    digits = text if text.startswith(("_", ".")) else text.replace("_", "")
    if integer := _INTEGER.fullmatch(digits):
        number = int(digits, 8 if integer["octal"] else 0)
        if -(1 << 63) <= number < 1 << 64:
            return number
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return text


def _error(event: Any, problem: str) -> InvalidSpec:
    return InvalidSpec(f"line {event.start_mark.line + 1}: {problem}")
