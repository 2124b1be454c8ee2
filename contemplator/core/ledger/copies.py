"""Copies of a branch's parts. Lines, nodes and events never change, so a copy shares them."""

from collections.abc import MutableMapping, MutableSequence, MutableSet
from copy import copy
from typing import TypeVar

Part = TypeVar("Part")


def with_own_containers(part: Part) -> Part:
    """A copy that has lists, dicts and sets of its own, with the same items in them."""
    twin = object.__new__(part.__class__)
    for name, value in vars(part).items():
        is_container = isinstance(value, MutableMapping | MutableSequence | MutableSet)
        setattr(twin, name, copy(value) if is_container else value)
    return twin
