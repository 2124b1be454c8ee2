"""A list and a dict that are mostly on disk. Changes stay in memory, on top of what is stored."""

from bisect import bisect_right
from collections.abc import (
    ItemsView,
    Iterable,
    Iterator,
    Mapping,
    MutableMapping,
    MutableSequence,
    ValuesView,
)
from dataclasses import dataclass
from typing import Any, Protocol

PAGE_ITEMS = 128
MIN_ITEMS = 16  # a shorter list or dict is stored, and loaded, with the object that has it


@dataclass(slots=True, eq=False)
class Page:
    """Some items of a list. A stored page is loaded when its `items` are first used."""

    items: list[Any]


class PagedList(MutableSequence[Any]):
    """`ends` has, for each page, the number of items up to its end. No page is empty.

    Copies share their pages, so a list changes only those that it has made itself.
    """

    def __init__(self, pages: list[Page], ends: list[int]) -> None:
        self.pages, self.ends = pages, ends
        self._own: set[Page] = set()

    def __copy__(self) -> "PagedList":
        self._own.clear()
        return PagedList(self.pages.copy(), self.ends.copy())

    def __len__(self) -> int:
        return self.ends[-1] if self.ends else 0

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        page, offset = self._locate(index)
        return self.pages[page].items[offset]

    def __setitem__(self, index: Any, value: Any) -> None:
        page, offset = self._locate(index)
        self._to_change(page)[offset] = value

    def __delitem__(self, index: Any) -> None:
        page, offset = self._locate(index)
        del self._to_change(page)[offset]
        self.ends[page:] = [end - 1 for end in self.ends[page:]]
        if not self.pages[page].items:
            del self.pages[page], self.ends[page]

    def __iter__(self) -> Iterator[Any]:
        return (item for page in self.pages for item in page.items)

    def __reversed__(self) -> Iterator[Any]:
        return (item for page in reversed(self.pages) for item in reversed(page.items))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | PagedList) and list(self) == list(other)

    __hash__ = None  # type: ignore[assignment]

    def __add__(self, other: Iterable[Any]) -> list[Any]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Any]) -> list[Any]:
        return [*other, *self]

    def insert(self, index: int, value: Any) -> None:
        if index >= len(self):
            self.append(value)
            return
        page, offset = self._locate(index)
        self._to_change(page).insert(offset, value)
        self.ends[page:] = [end + 1 for end in self.ends[page:]]

    def append(self, value: Any) -> None:
        """It goes to a page of the list's own, which leaves the stored ones unread."""
        if not self.pages or self.pages[-1] not in self._own or len(self.pages[-1].items) >= PAGE_ITEMS:
            self.pages.append(Page([]))
            self.ends.append(len(self))
            self._own.add(self.pages[-1])
        self.pages[-1].items.append(value)
        self.ends[-1] += 1

    def _to_change(self, page: int) -> list[Any]:
        if self.pages[page] not in self._own:
            self.pages[page] = Page(self.pages[page].items.copy())
            self._own.add(self.pages[page])
        return self.pages[page].items

    def _locate(self, index: int) -> tuple[int, int]:
        index = range(len(self))[index]
        page = bisect_right(self.ends, index)
        return page, index - self.ends[page - 1] if page else index


class Rows(Protocol):
    """Where the stored items of dicts are. `owner` is the number of a dict."""

    def item(self, owner: int, key: Any) -> Any:
        """Raises KeyError."""

    def items(self, owner: int, backwards: bool) -> Iterator[tuple[Any, Any]]:
        """In the order of their adding."""


class PagedDict(MutableMapping[Any, Any]):
    """It keeps its order as a dict does. `used` has the stored items that were read or replaced.

    A copy reads the same rows, and may not write to them.
    """

    def __init__(self, rows: Rows, number: int, stored_size: int) -> None:
        self.number = number
        self.used: dict[Any, Any] = {}
        self.removed: set[Any] = set()
        self.added: dict[Any, Any] = {}
        self.is_copy = False
        self._rows, self._stored_size = rows, stored_size

    def __copy__(self) -> "PagedDict":
        twin = PagedDict(self._rows, self.number, self._stored_size)
        twin.used, twin.removed, twin.added = self.used.copy(), self.removed.copy(), self.added.copy()
        twin.is_copy = True
        return twin

    def __len__(self) -> int:
        return self._stored_size - len(self.removed) + len(self.added)

    def __getitem__(self, key: Any) -> Any:
        if key in self.added:
            return self.added[key]
        if key in self.used:
            return self.used[key]
        if key in self.removed:
            raise KeyError(key)
        return self.used.setdefault(key, self._rows.item(self.number, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        is_stored = key not in self.added and key in self
        (self.used if is_stored else self.added)[key] = value

    def __delitem__(self, key: Any) -> None:
        if key in self.added:
            del self.added[key]
        elif key in self:
            del self.used[key]
            self.removed.add(key)
        else:
            raise KeyError(key)

    def __iter__(self) -> Iterator[Any]:
        yield from self._stored_keys(backwards=False)
        yield from self.added

    def __reversed__(self) -> Iterator[Any]:
        yield from reversed(self.added)
        yield from self._stored_keys(backwards=True)

    def __or__(self, other: Mapping[Any, Any]) -> dict[Any, Any]:
        return {**self, **other}

    def __ror__(self, other: Mapping[Any, Any]) -> dict[Any, Any]:
        return {**other, **self}

    def __ior__(self, other: Mapping[Any, Any]) -> "PagedDict":
        self.update(other)
        return self

    def values(self) -> ValuesView[Any]:
        return _Values(self)

    def items(self) -> ItemsView[Any, Any]:
        return _Items(self)

    def _stored_keys(self, backwards: bool) -> Iterator[Any]:
        for key, value in self._rows.items(self.number, backwards):
            if key not in self.removed:
                self.used.setdefault(key, value)
                yield key


class _Values(ValuesView[Any]):
    _mapping: PagedDict

    def __reversed__(self) -> Iterator[Any]:
        return (self._mapping[key] for key in reversed(self._mapping))


class _Items(ItemsView[Any, Any]):
    _mapping: PagedDict

    def __reversed__(self) -> Iterator[tuple[Any, Any]]:
        return ((key, self._mapping[key]) for key in reversed(self._mapping))
