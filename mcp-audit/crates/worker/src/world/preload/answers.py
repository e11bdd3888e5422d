"""Gives the gateway's answers whatever a server reads of them. All other JSON is left as it is."""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Iterator
from typing import Any

# What follows the first bracket of an answer that may be added to.
OPEN = " \t\r"
# How deep fields are invented, and how often one name may lie within itself.
DEPTH = 6
REPEATS = 2
TEXT = "example"


@functools.cache
def fields() -> Any:
    with open(os.path.join(os.path.dirname(__file__), "fields.json"), encoding="utf-8") as file:
        return json.load(file)


def value_for(name: str) -> Any:
    """None for a field that is never invented."""
    words = "_".join(re.findall("[a-z0-9]+", re.sub("([a-z])([A-Z])", r"\1_\2", name).lower()))
    value = next(row["value"] for row in fields() if re.search(row["names"], words))
    return json.loads(json.dumps(value).replace("{}", json.dumps({"id": "1", "name": TEXT})))


class Record(dict[Any, Any]):
    """A name says little of whether it is a record's, a list's or a text's, so a record can stand for all three."""

    _path: tuple[str, ...] = ()
    _is_invented = False

    def __missing__(self, name: Any) -> Any:
        if isinstance(name, (int, slice)):
            return [self][name]
        has_room = isinstance(name, str) and len(self._path) < DEPTH and self._path.count(name) < REPEATS
        value = value_for(name) if has_room else None
        if value is None:
            raise KeyError(name)
        return self.setdefault(name, opened(value, (*self._path, name), is_invented=True))

    def get(self, name: Any, default: Any = None) -> Any:
        is_new = not super().__contains__(name)
        try:
            value = self[name]
        except KeyError:
            return default
        # Such a default says that it is a mapping, whose keys are texts.
        if is_new and isinstance(default, dict) and isinstance(value, (list, dict)):
            value = self[name] = opened({"id": "1", "name": TEXT}, (*self._path, name))
        return value

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or (isinstance(name, str) and self.get(name) is not None)

    def __iter__(self) -> Iterator[Any]:
        return iter([opened({"id": "1", "name": TEXT}, (*self._path, ""))]) if self._is_invented else super().__iter__()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(TEXT, name)

    def __int__(self) -> int:
        return 1

    def __float__(self) -> float:
        return 1.0

    def __format__(self, form: str) -> str:
        return format(1 if form.endswith(("d", "f", ",", "%")) else TEXT, form)


class Items(list[Any]):
    """A list that can stand for its first item."""

    def __getitem__(self, name: Any) -> Any:
        return self[0][name] if isinstance(name, str) and self else super().__getitem__(name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not self:
            raise AttributeError(name)
        return getattr(self[0], name)


def opened(value: Any, path: tuple[str, ...], is_invented: bool = False) -> Any:
    if isinstance(value, list):
        return Items(opened(item, path) for item in value)
    if not isinstance(value, dict):
        return value
    record = Record({name: opened(field, (*path, name)) for name, field in value.items()})
    record._path, record._is_invented = path, is_invented
    return record


def install() -> None:
    decode = json.JSONDecoder.decode

    @functools.wraps(decode)
    def opening(self: json.JSONDecoder, s: str, *more: Any, **named: Any) -> Any:
        value = decode(self, s, *more, **named)
        return opened(value, ()) if s.startswith(OPEN, 1) else value

    json.JSONDecoder.decode = opening  # type: ignore[method-assign]
