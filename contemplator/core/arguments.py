"""The arguments of a tool that a model calls. One pydantic model gives the schema, and parses leniently.

Models send keys in another case, lists as strings and nulls for what they leave out. Using such a call is
cheaper than refusing it, so the types here read a wrong value as an empty one wherever that is harmless.
"""

import json
import re
from typing import Annotated, Any, ClassVar, TypeVar, get_args

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, WithJsonSchema, model_validator

from contemplator.core.text.clean import clean, clean_json

T = TypeVar("T")

# Every provider takes these keywords, and none needs the others.
_PORTABLE_KEYWORDS = ("type", "description", "enum", "required", "properties", "items")


def as_text(value: Any) -> str:
    return clean(value).strip() if isinstance(value, str) else ""


def as_list(value: Any) -> list[Any]:
    """A list, a list written as JSON, or a single item."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            parsed = json.loads(value, strict=False)
            value = clean_json(parsed) if all(isinstance(item, str | dict) for item in parsed) else value
        except (ValueError, RecursionError):
            pass
    return value if isinstance(value, list) else [] if value is None else [value]


def as_optional_list(value: Any) -> list[Any] | None:
    """Like `as_list`, where a missing list means something other than an empty one."""
    return None if value is None else as_list(value)


def as_prose(value: Any) -> str:
    """A text, or a list of sentences joined into one."""
    return " ".join(map(str, as_list(value)))


def as_ids(value: Any) -> list[str]:
    """Ids in a list or in one string, with or without their brackets, each once."""
    words = (word for item in as_list(value) for word in re.split(r"[\s,\[\]]+", str(item)))
    return list(dict.fromkeys(filter(None, words)))


def as_count(value: Any) -> int | None:
    """A whole number that is not negative, however it is written; otherwise None."""
    return int(float(str(value))) if re.fullmatch(r"\d{1,15}(\.0*)?", str(value)) else None


def choices(literal: Any) -> WithJsonSchema:
    """Lists a Literal's values in the schema. It does not enforce them: the tool decides what to do."""
    return WithJsonSchema({"type": "string", "enum": list(get_args(literal))})


def plain_name(name: str) -> str:
    """Equal for `sourceIds` and `source_ids`."""
    return name.replace("_", "").lower()


Text = Annotated[str, BeforeValidator(as_text)]
Keyword = Annotated[str, BeforeValidator(lambda value: as_text(value).lower())]
Prose = Annotated[str, BeforeValidator(as_prose)]
Ids = Annotated[list[str], BeforeValidator(as_ids)]
Count = Annotated[int | None, BeforeValidator(as_count)]
Items = Annotated[list[T], BeforeValidator(as_list)]
OptionalItems = Annotated[list[T] | None, BeforeValidator(as_optional_list)]


class Arguments(BaseModel):
    """An object that a model wrote. A field's `AliasChoices` are its name in the schema, then other names."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _match_names(cls, value: Any) -> dict[str, Any]:
        """A required field that is missing is given None, so that its type decides what that means."""
        pairs = value.items() if isinstance(value, dict) else ()
        given = {plain_name(name): item for name, item in pairs if item is not None}
        matched = {}
        for name, field in cls.model_fields.items():
            alias = field.validation_alias
            names = list(map(str, alias.choices)) if isinstance(alias, AliasChoices) else [name]
            found = next((given[key] for key in map(plain_name, names) if key in given), None)
            if found is not None or field.is_required():
                matched[names[0]] = found
        return matched


class TextItem(Arguments):
    """A string in the schema, which models also send as an object. The string is read as its `text`."""

    text: Text = ""

    @model_validator(mode="before")
    @classmethod
    def _wrap_string(cls, value: Any) -> Any:
        return {"text": value} if isinstance(value, str) else value

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: Any) -> dict[str, Any]:
        return {"type": "string"}


class Tool(Arguments):
    """The arguments of the tool called `name`. A subclass's docstring is the description that models see."""

    name: ClassVar[str]

    @classmethod
    def definition(cls) -> dict[str, Any]:
        """The tool's name, description and JSON Schema."""
        schema = cls.model_json_schema()
        description = " ".join(schema.pop("description").split())
        parameters = _portable(schema, schema.get("$defs", {}))
        return {"name": cls.name, "description": description, "parameters": parameters}


def _portable(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """A schema with its references written out, and no null type."""
    schema = schema.get("anyOf", [{}])[0] | schema
    if "$ref" in schema:
        target = definitions[schema["$ref"].rpartition("/")[2]]
        schema = {key: value for key, value in target.items() if key != "description"} | schema
    portable = {key: schema[key] for key in _PORTABLE_KEYWORDS if key in schema}
    if "items" in portable:
        portable["items"] = _portable(portable["items"], definitions)
    if "properties" in portable:
        fields = portable["properties"].items()
        portable["properties"] = {name: _portable(field, definitions) for name, field in fields}
    return portable
