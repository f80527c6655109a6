"""TOML files checked in full against a model, with errors that name the key and the fix."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from earling.core.errors import EarlingError
from earling.core.text import read_text


class Settings(pydantic.BaseModel):
    """A table of a settings file. Unknown keys fail."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if isinstance(table, Mapping):
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            if unknown := [_unknown_key(key, keys) for key in table if key not in keys]:
                raise ValueError(f"{'; '.join(unknown)}. The keys are: {', '.join(keys)}")
        return table


Model = TypeVar("Model", bound=pydantic.BaseModel)


def read_settings(path: Path, model: type[Model], encoding: str | None = None) -> Model:
    try:
        table = tomllib.loads(read_text(path, encoding))
    except tomllib.TOMLDecodeError as error:
        raise EarlingError(f"{path} is not valid TOML: {error}") from error
    return check_settings(table, model, str(path))


def check_settings(table: Mapping[str, Any], model: type[Model], source: str) -> Model:
    try:
        return model.model_validate(table)
    except pydantic.ValidationError as error:
        problems = "\n".join(f"  {_describe(problem)}" for problem in error.errors())
        raise EarlingError(f"{source} is not valid:\n{problems}") from error


def _unknown_key(key: str, keys: list[str]) -> str:
    close = difflib.get_close_matches(str(key).lower(), keys, n=1)
    return f"unknown key {key!r}" + (f" (did you mean {close[0]!r}?)" if close else "")


def _describe(problem: Mapping[str, Any]) -> str:
    key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] not in ("missing", "value_error"):
        message += f", not {problem['input']!r}"
    return f"{key.lstrip('.')}: {message}" if key else message
