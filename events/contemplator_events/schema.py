"""Prints the JSON Schema of all events. `make schema` writes it to events/schema.json."""

import json

from contemplator_events.codec import adapter


def schema() -> str:
    return json.dumps(adapter().json_schema(), indent=1, sort_keys=True)


if __name__ == "__main__":
    print(schema())
