"""Events as JSON: written without their defaults, and upcast on read."""

import json
from functools import cache, reduce
from operator import or_
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from contemplator_events.errors import UnreadableEvent
from contemplator_events.types import conversation, opinion, project, results, work
from contemplator_events.types.records import Event
from contemplator_events.upcasters import UPCASTERS

TYPES: dict[str, type[Event]] = {
    member.model_fields["type"].default: member
    for module in (conversation, opinion, project, results, work)
    for member in vars(module).values()
    if isinstance(member, type)
    and issubclass(member, Event)
    and not member.model_fields["type"].is_required()
}


@cache
def adapter() -> TypeAdapter[Event]:
    union: Any = reduce(or_, TYPES.values())
    return TypeAdapter(Annotated[union, Field(discriminator="type")])


def encode(event: Event) -> bytes:
    body = event.__pydantic_serializer__.to_json(event, exclude_defaults=True)
    head = b'{"type":"%b","v":%d' % (event.type.encode(), event.v)
    return head + (b"}" if body == b"{}" else b"," + body[1:])


def decode(data: bytes | str) -> Event:
    """The message of an UnreadableEvent continues a sentence that names the event."""
    try:
        return adapter().validate_json(data)
    except ValidationError:
        return _upcast(data)


def _upcast(data: bytes | str) -> Event:
    try:
        fields = stored = json.loads(data)
        name, version = fields["type"], fields["v"]
        if name not in TYPES or version > (current := TYPES[name].model_fields["v"].default):
            raise UnreadableEvent(
                f"({name!r}, version {version}) was written by a newer release: "
                "upgrade contemplator to read it"
            )
        while version < current and (version >= 1 or (name, version) in UPCASTERS):
            fields = UPCASTERS.get((name, version), dict)(fields) | {"v": version + 1}
            version += 1
        event = adapter().validate_json(json.dumps(fields))
        return event.known_as(stored) if isinstance(event, results.Anchored) else event
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"][1:]))
        novel = first["type"] in ("extra_forbidden", "literal_error")
        doubt = "; if a newer release wrote it, upgrade contemplator" if novel else ""
        raise UnreadableEvent(f"is damaged: {field}: {first['msg']}{doubt}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UnreadableEvent("is damaged: it is not a JSON object with a type and a version") from None
