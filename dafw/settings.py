"""What all settings share: strictness, and paths that are relative to their file."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

from dafw.errors import suggest


class Settings(BaseModel):
    """Frozen settings that refuse unknown keys. A field's docstring is its description."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        validate_default=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise mistake(key, f"is not a known key. {suggest(key, cls.model_fields)}")
        return values


def mistake(key: str, message: str) -> PydanticCustomError:
    """A validation error that points at one key of the mapping being validated."""
    return PydanticCustomError("mistake", "{message}", {"message": message, "key": key})


def resolve_path(value: Any) -> Path:
    if isinstance(value, Path):
        return value.absolute()
    if not isinstance(value, str) or not value.strip():
        raise ValueError("expected a path")

    def expand(variable: re.Match[str]) -> str:
        name = variable[1]
        if not os.environ.get(name):
            raise ValueError(f"the environment variable {name} is not set. Set it: {name}=...")
        # A variable is typed in the shell, so a relative one starts from the shell's folder.
        if variable.start() == 0 and (start := Path(os.environ[name]).expanduser()).exists():
            return str(start.absolute())
        return os.environ[name]

    path = Path(re.sub(r"\$\{(\w+)\}", expand, value.replace("\\", "/"))).expanduser()
    return (getattr(value, "folder", Path.cwd()) / path).absolute()


#: A path in an experiment file: relative to the file that holds it, with `${VAR}` expanded.
UserPath = Annotated[Path, BeforeValidator(resolve_path)]
