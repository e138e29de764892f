"""Checks a tree against a message, and puts it into protobuf's JSON form.

It is stricter than that form, as `muster launch` is: "4" is not a number, and a field has one spelling.
"""

import base64
import difflib
import re
import sys
from collections.abc import Collection, Mapping
from datetime import timedelta
from fractions import Fraction
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from muster._errors import InvalidSpec

# Protobuf nests 100 messages at most, and each level of a template takes three.
MAX_TEMPLATE_DEPTH = 28

_SECOND = 10**9
_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": _SECOND}
_UNITS |= {"m": 60 * _SECOND, "h": 3600 * _SECOND, "d": 86400 * _SECOND}
_TERM = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})")
_DURATION = re.compile(rf"[-+]?(0|({_TERM.pattern})+)")
_SURROGATE = re.compile("[\ud800-\udfff]")


def fields(path: str, value: object, known: Collection[str]) -> dict[str, Any]:
    """Return a map's fields. As in Kubernetes, a null is unset."""
    found = {} if value is None else mapping(path, value)
    for key in found:
        if key not in known:
            close = difflib.get_close_matches(key[:80], known, n=1)
            advice = f'did you mean "{close[0]}"?' if close else f"the fields here are {', '.join(known)}"
            raise InvalidSpec(f"{path}{'.' if path else ''}{key:.80}: unknown field; {advice}")
    return {key: member for key, member in found.items() if member is not None}


def mapping(path: str, value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise _misfit(path, "a map", value)
    return {string(f"a key of {path or 'the object'}", key): member for key, member in value.items()}


def string(path: str, value: object) -> str:
    if not isinstance(value, str):
        raise _misfit(path, "a string", value)
    if _SURROGATE.search(value):
        raise InvalidSpec(f"{path}: must be Unicode text")
    return value


def strings(path: str, value: object) -> dict[str, str]:
    return {key: string(f"{path}.{key:.80}", member) for key, member in mapping(path, value).items()}


def message(path: str, value: object, descriptor: Any) -> dict[str, Any]:
    described = {field.json_name: field for field in descriptor.fields}
    found = fields(path, mapping(path, value), described)
    return {key: _field(f"{path}.{key}", member, described[key]) for key, member in found.items()}


def _field(path: str, value: object, field: Any) -> object:
    # Only newer protobuf libraries have is_repeated, and only older ones have label.
    if not (field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED):
        return _single(path, value, field)
    if not isinstance(value, list | tuple):
        raise _misfit(path, "a list", value)
    return [_single(f"{path}[{i}]", item, field) for i, item in enumerate(value)]


def _single(path: str, value: object, field: Any) -> object:
    match field.message_type.full_name if field.message_type else field.type:
        case "google.protobuf.Struct":
            return free_form(path, mapping(path, value))
        case "google.protobuf.Duration":
            return _duration(path, value)
        case FieldDescriptor.TYPE_STRING:
            return string(path, value)
        case FieldDescriptor.TYPE_BYTES:
            return _base64(path, value)
        case FieldDescriptor.TYPE_INT32:
            return _int32(path, value)
        case FieldDescriptor.TYPE_BOOL if isinstance(value, bool):
            return value
        case FieldDescriptor.TYPE_BOOL:
            raise _misfit(path, "a boolean", value)
    return message(path, value, field.message_type)


def free_form(path: str, value: object, depth: int = 0) -> Any:
    """Copy a part of a pod template, whose fields the server checks."""
    if depth > MAX_TEMPLATE_DEPTH:
        raise InvalidSpec(f"{path:.200}: nested over {MAX_TEMPLATE_DEPTH} deep")
    if isinstance(value, Mapping):
        return {key: free_form(f"{path}.{key:.80}", member, depth + 1) for key, member in mapping(path, value).items()}
    if isinstance(value, list | tuple):
        return [free_form(f"{path}[{i}]", item, depth + 1) for i, item in enumerate(value)]
    if isinstance(value, str):
        return string(path, value)
    if value is None or isinstance(value, int | float) and abs(value) <= sys.float_info.max:
        return value
    raise InvalidSpec(f"{path}: must be a map, a list, a string, a boolean or a finite number")


def _int32(path: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise _misfit(path, "a number", value)
    if not -(1 << 31) <= value < 1 << 31 or value != int(value):
        raise InvalidSpec(f"{path}: must be a whole number below {1 << 31}")
    return int(value)


def _base64(path: str, value: object) -> str:
    if not isinstance(value, bytes):
        try:
            value = base64.b64decode(re.sub("[\r\n]", "", string(path, value)), validate=True)
        except ValueError:
            raise InvalidSpec(f"{path}: must be base64") from None
    return base64.b64encode(value).decode()


def _duration(path: str, value: object) -> str:
    if isinstance(value, timedelta):
        value = f"{value // timedelta(microseconds=1)}us"
    elif type(value) in (int, float) and value == 0:
        value = "0"
    if not isinstance(value, str) or len(value) > 100 or not _DURATION.fullmatch(value):
        raise InvalidSpec(f"{path}: must be a duration with a unit, such as 30s, 5m, 1h30m or 2d")
    terms = re.findall(r"([0-9.]+)([^0-9.]+)", value)
    nanoseconds = sum(int(Fraction(number) * _UNITS[unit]) for number, unit in terms)
    if nanoseconds >= 1 << 63:
        raise InvalidSpec(f"{path}: must be under 292 years")
    if nanoseconds and value.startswith("-"):
        raise InvalidSpec(f"{path}: must not be negative")
    return f"{nanoseconds // _SECOND}.{nanoseconds % _SECOND:09}s"


def _misfit(path: str, wanted: str, value: object) -> InvalidSpec:
    # Never the value, which may be a secret.
    names = {dict: "a map", list: "a list", str: "a string", bool: "a boolean", int: "a number", float: "a number"}
    found = "empty" if value is None else names.get(type(value), f"a {type(value).__name__}")
    advice = "; put it in quotes" if wanted == "a string" and isinstance(value, int | float) else ""
    return InvalidSpec(f"{path}: must be {wanted}, not {found}{advice}")
