"""A graph of objects on disk, of which each is loaded when it is first touched.

An object is a row of JSON, and names other objects by their numbers. Until it is touched it is a ghost: an empty
instance of a subclass, which fills itself in and then turns into the real class. Loading runs none of the stored
classes' code, and makes only those that the heap was given.

What is stored may not share a list, a dict or a set between two objects, since each would get a copy of its own.
An attribute named `cache` is not stored, and comes back as an empty dict.
"""

import base64
import json
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from enum import Enum
from types import ModuleType
from typing import Any

from contemplator.storage.projection import paged
from contemplator.storage.projection.paged import Page, PagedDict, PagedList
from contemplator.storage.projection.tables import Tables
from contemplator_events.types.records import Event, Record

_PLAIN = frozenset({str, int, float, bool, type(None)})
_COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def classes_of(modules: Iterable[ModuleType]) -> dict[str, type]:
    """The classes that the modules define, by the names under which they are stored."""
    return {
        f"{module.__name__.rpartition('.')[2]}.{member.__name__}": member
        for module in modules
        for member in vars(module).values()
        if isinstance(member, type) and member.__module__ == module.__name__
    }


class Heap:
    """`outside` names things, such as functions, that objects may refer to and that are not stored."""

    def __init__(
        self, tables: Tables, classes: Mapping[str, type], outside: Mapping[str, object] | None = None
    ) -> None:
        self._tables = tables
        self._classes: dict[str, Any] = {"Page": Page, **classes}
        self._names = {cls: name for name, cls in self._classes.items()}
        self._outside = outside or {}
        self._ghost_classes: dict[str, type] = {}
        self._objects: dict[int, Any] = {}
        self._numbers: dict[int, int] = {}  # by `id`
        self._loaded: dict[int, int] = {}  # the hash of each one's row
        self._unwritten: list[int] = []
        self._lock = threading.RLock()

    def root(self) -> Any:
        """What was last saved, or None."""
        return self._decode(json.loads(self._tables.root))

    def save(self, root: object) -> None:
        """Write what is new or has changed, inside the caller's transaction. After that, use a new heap."""
        self._unwritten = list(self._loaded)
        data = _dumps(self._encode(root))
        while self._unwritten:
            number = self._unwritten.pop()
            row = _dumps(self._fields(self._objects[number]))
            if hash(row) != self._loaded.get(number):
                self._tables.put_object(number, row)
        self._tables.put_root(data)

    def item(self, owner: int, key: Any) -> Any:
        with self._lock:
            if (data := self._tables.item(owner, _dumps(key))) is None:
                raise KeyError(key)
            return self._decode(json.loads(data))

    def items(self, owner: int, backwards: bool) -> Iterator[tuple[Any, Any]]:
        rows = self._tables.items(owner, backwards)
        while True:
            with self._lock:  # but not while the caller has the item
                if not (row := next(rows, None)):
                    return
                key, value = json.loads(row[0]), self._decode(json.loads(row[1]))
            yield key, value

    def _decode(self, data: Any) -> Any:
        if type(data) is not list:
            return data
        match data:
            case [name, int(number)]:
                return self._objects[number] if number in self._objects else self._ghost(name, number)
            case ["record", name, fields]:
                return self._classes[name].model_validate(fields)
            case ["enum", name, value]:
                return self._classes[name](value)
            case ["dict", factory, keys, values]:
                pairs = zip(map(self._decode, keys), map(self._decode, values), strict=True)
                return defaultdict(self._classes[factory], pairs) if factory else dict(pairs)
            case ["paged list", pages, ends]:
                return PagedList([self._decode(["Page", number]) for number in pages], ends)
            case ["paged dict", number, size]:
                return PagedDict(self, number, size)
            case ["bytes", text]:
                return bytearray(zlib.decompress(base64.b64decode(text)))
            case ["time", text]:
                return datetime.fromisoformat(text)
            case ["outside", name]:
                return self._outside[name]
        kind, items = data
        return _COLLECTIONS[kind](map(self._decode, items))

    def _ghost(self, name: str, number: int) -> Any:
        if name not in self._ghost_classes:
            self._ghost_classes[name] = self._ghost_class(self._classes[name])
        ghost: Any = object.__new__(self._ghost_classes[name])
        self._objects[number], self._numbers[id(ghost)] = ghost, number
        return ghost

    def _ghost_class(self, cls: type) -> type:
        def get(ghost: object, name: str) -> Any:
            self._load(ghost, cls)
            return getattr(ghost, name)

        def put(ghost: object, name: str, value: object) -> None:
            self._load(ghost, cls)
            setattr(ghost, name, value)

        ghost_class = type(
            cls.__name__, (cls,), {"__slots__": (), "__getattribute__": get, "__setattr__": put}
        )
        self._names[ghost_class] = self._names[cls]
        return ghost_class

    def _load(self, ghost: object, cls: type) -> None:
        with self._lock:
            if type(ghost) is cls:
                return  # another thread was first
            number = self._numbers[id(ghost)]
            row = self._tables.get_object(number)
            for name, data in json.loads(row).items():
                object.__setattr__(ghost, name, {} if name == "cache" else self._decode(data))
            object.__setattr__(ghost, "__class__", cls)
            self._loaded[number] = hash(row)

    def _fields(self, item: Any) -> dict[str, Any]:
        if type(item) is Page:
            return {"items": ["list", list(map(self._encode, item.items))]}
        names = getattr(type(item), "__slots__", None) or vars(item)
        return {name: None if name == "cache" else self._encode(getattr(item, name)) for name in names}

    def _encode(self, value: Any) -> Any:
        cls = type(value)  # `isinstance` would wake a ghost
        if cls in _PLAIN:
            return value
        if name := self._names.get(cls):
            if issubclass(cls, Record):
                return ["record", name, value.model_dump(mode="json", exclude_defaults=True)]
            return ["enum", name, value.value] if issubclass(cls, Enum) else [name, self._number(value)]
        if cls is list or cls is PagedList:
            return self._encode_list(value)
        if cls in (dict, defaultdict, PagedDict):
            return self._encode_dict(value)
        if cls in _COLLECTIONS.values():
            return [cls.__name__, list(map(self._encode, value))]
        if cls is bytearray:
            return ["bytes", base64.b64encode(zlib.compress(value, 1)).decode()]
        if cls is datetime:
            return ["time", value.isoformat()]
        for name, thing in self._outside.items():
            if value == thing:
                return ["outside", name]
        raise TypeError(f"a projection cannot hold a {cls.__qualname__}")

    def _encode_list(self, items: list[Any] | PagedList) -> list[Any]:
        if isinstance(items, list):
            # An event may hold a whole render, so each gets a page.
            size = 1 if items and issubclass(type(items[0]), Event) else paged.PAGE_ITEMS
            if len(items) < min(size, paged.MIN_ITEMS):
                return ["list", list(map(self._encode, items))]
            starts = range(0, len(items), size)
            ends = [min(start + size, len(items)) for start in starts]
            items = PagedList([Page(items[start : start + size]) for start in starts], ends)
        return ["paged list", list(map(self._number, items.pages)), items.ends]

    def _encode_dict(self, mapping: dict[Any, Any] | PagedDict) -> list[Any]:
        tables = self._tables
        if isinstance(mapping, PagedDict) and mapping.is_copy:
            mapping = dict(mapping.items())
        if isinstance(mapping, dict):
            factory = getattr(mapping, "default_factory", None)
            if factory or len(mapping) < paged.MIN_ITEMS or any(type(key) not in _PLAIN for key in mapping):
                keys, values = list(map(self._encode, mapping)), list(map(self._encode, mapping.values()))
                return ["dict", factory and self._names[factory], keys, values]
            added, mapping = mapping, PagedDict(self, tables.new_number(), 0)
            mapping.added = added
        for key in mapping.removed:
            tables.remove_item(mapping.number, _dumps(key))
        for key, value in mapping.used.items():
            tables.replace_item(mapping.number, _dumps(key), _dumps(self._encode(value)))
        for key, value in mapping.added.items():
            tables.add_item(mapping.number, _dumps(key), _dumps(self._encode(value)))
        return ["paged dict", mapping.number, len(mapping)]

    def _number(self, item: object) -> int:
        if id(item) not in self._numbers:
            number = self._numbers[id(item)] = self._tables.new_number()
            self._objects[number] = item
            self._unwritten.append(number)
        return self._numbers[id(item)]
