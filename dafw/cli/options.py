"""Options that several commands share."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperGroup, TyperOption

from dafw.errors import UserError

ExperimentFile = Annotated[
    Path, Argument(metavar="FILE", help="An experiment file, or the name of a shipped one.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model.safetensors file.")]
DataPath = Annotated[
    Path,
    Argument(metavar="DATA", help="An annotation file, a data set's folder, images, or a video."),
]
Overlays = Annotated[
    list[Path] | None, Option("--with", metavar="OVERLAY", help="Lay this file over the settings.")
]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one setting.")
]
Only = Annotated[list[str] | None, Option("--only", metavar="VARIANT", help="Skip the others.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="By default runs/<experiment>.")]
DryRun = Annotated[bool, Option("--dry-run", help="List the stages, and which are cached.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Split = Annotated[str | None, Option(metavar="NAME", help="One part of a data set's folder.")]
Classes = Annotated[
    list[str] | None,
    Option("--class", metavar="OLD=NEW", help="Rename or merge a class; OLD= drops it."),
]


class Commands(TyperGroup):
    """Refuses a second value for an option that takes one. The parser would keep the last."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            own = command.context_class(command, ctx, name)
            *_, given = command.make_parser(own).parse_args([*rest])
            for option, count in Counter(given).items():
                single = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
                if single and count > 1:
                    raise UserError(
                        f"{option.opts[0]}: is given {count} times, but takes one value."
                    )
        return name, command, rest


def pairs(texts: Sequence[str] | None, option: str) -> dict[str, str]:
    """`NAME=VALUE` texts as a mapping."""
    found: dict[str, str] = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not (name and equals) or name in found:
            raise UserError(f"{option} {text}: expected NAME=VALUE, with each name given once.")
        found[name] = value
    return found


def class_map(texts: Sequence[str] | None) -> dict[str, str | None]:
    return {old: new or None for old, new in pairs(texts, "--class").items()}


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))
