"""How a setting is declared: once, as a pydantic field with its type, range, help and other spellings."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar, cast

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler, ValidationError, ValidationInfo, field_validator
from pydantic.fields import FieldInfo
from pydantic_core import CoreSchema

from kcpp._errors import RequestError

INT32_MAX = (1 << 31) - 1

Marker = TypeVar("Marker")


class Aliases:
    """Other names that a request may use for the field. The field's own name wins, then these in order."""

    def __init__(self, *names: str) -> None:
        self.names = names


class Spelled:
    spellings: str

    @property
    def names(self) -> list[str]:
        return self.spellings.split()

    @property
    def key(self) -> str:
        return self.names[0].removeprefix("--")


@dataclass(frozen=True)
class Flag(Spelled):
    """How the field is set on the command line. Its first name, without the dashes, is its key in a config file.

    With `bare`, the flag's value may be left out and is then that. A `list` field takes one or more values.
    A `lasting` flag keeps its value from launch, whatever config is swapped in, as all the server's own flags do.
    One that `joins` holds items between commas, and may be given again to add more.
    """

    spellings: str
    group: str
    metavar: str = "N"
    bare: str | None = None
    lasting: bool = False
    joins: bool = False


@dataclass(frozen=True)
class InputFile:
    """The flag may name a file: a URL is downloaded first, and --ignoremissing drops a path that does not exist."""

    unless: Callable[[str], bool] = lambda _value: False


def marker_of(field: FieldInfo, kind: type[Marker]) -> Marker | None:
    return next((marker for marker in field.metadata if isinstance(marker, kind)), None)


def _stop_at_the_first_error(schema: Any) -> None:
    if isinstance(schema, dict):
        if schema.get("type") in ("list", "dict"):
            schema["fail_fast"] = True
        inner = [value for name, value in schema.items() if name not in ("default", "metadata")]
    else:
        inner = list(schema) if isinstance(schema, list | tuple) else []
    for each in inner:
        _stop_at_the_first_error(each)


class FailsFast:
    """For a model of outside input. Only one error is ever reported, and a list of bad entries would give millions."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: type[BaseModel], handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler(source)
        _stop_at_the_first_error(handler.resolve_ref_schema(schema))
        return schema


class Settings(FailsFast, BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def spellings(cls, name: str) -> tuple[str, ...]:
        aliases = marker_of(cls.model_fields[name], Aliases)
        return (name, *(aliases.names if aliases else ()))

    @classmethod
    def parse(cls, given: Mapping[str, Any], defaults: Self | None = None) -> Self:
        """Takes the fields under any of their names and ignores the rest. Null counts as not given."""
        values = {name: getattr(defaults, name) for name in defaults.model_fields_set} if defaults else {}
        spelled = {}
        for name in cls.model_fields:
            if present := [spelling for spelling in cls.spellings(name) if given.get(spelling) is not None]:
                spelled[name] = cls._choose_spelling(name, present, given)
                values[name] = given[spelled[name]]
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            name, *inner = map(str, first["loc"])
            message = first["msg"].removeprefix("Value error, ").replace("Input should", "should")
            if first["type"] == "model_type":
                message = "should be an object"
            raise RequestError(message, ".".join([spelled.get(name, name), *inner])) from None

    def check(self) -> None:
        """Called on a group of flags before a model loads. Raises RequestError for a file that is of no use."""

    @classmethod
    def _choose_spelling(cls, name: str, present: list[str], given: Mapping[str, Any]) -> str:  # noqa: ARG003
        return present[0]

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_a_boolean_for_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[info.field_name or ""].annotation in (int, float):
            raise ValueError("should be a number")
        return value


Group = TypeVar("Group", bound=Settings)


class Flags:
    """The value of every flag, by the class that declares it: `flags[LoadSettings].threads`."""

    def __init__(self, groups: Iterable[Settings]) -> None:
        self._groups = {type(group): group for group in groups}

    def __getitem__(self, kind: type[Group]) -> Group:
        return cast(Group, self._groups[kind])
