"""Commands about the installation: plugins, schema, shipped experiments and the cache."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import dafw
from dafw.cli.options import Commands, Json, print_json
from dafw.reporting.terminal import duration, print_table, say

if TYPE_CHECKING:
    from dafw.cache import Entry

app = typer.Typer()
cache_app = typer.Typer(cls=Commands, invoke_without_command=True, rich_markup_mode=None)
app.add_typer(cache_app, name="cache")


@app.command()
def plugins(
    name: Annotated[str | None, Argument(help="Show this method's settings.")] = None,
    json: Json = False,
) -> None:
    """List the installed methods."""
    found = dafw.plugins(name)
    if json:
        print_json(found)
    elif name:
        method = found["methods"][0]
        rows = [(key, s["default"], s["description"]) for key, s in method["settings"].items()]
        print(method["description"])
        print_table(("setting", "default", "meaning"), rows, text=3)
    else:
        header = ("kind", "type", "plugin", "description")
        print_table(
            header, [[method[key] for key in header] for method in found["methods"]], text=4
        )
    for problem in found["problems"]:
        say(f"Warning: {problem}", style="yellow")


@app.command()
def schema() -> None:
    """Print the JSON Schema of experiment files, for completion in an editor."""
    print_json(dafw.schema())


@app.command()
def experiments(
    copy: Annotated[Path | None, Option(metavar="DIR", help="Copy them here to edit.")] = None,
) -> None:
    """List the shipped experiments and overlays."""
    from dafw.config.experiment import shipped_files

    for name, file in shipped_files().items():
        print(f"{name:28}{file.read_text('utf-8').partition(chr(10))[0].lstrip('# ')}")
        if copy and not (target := copy / f"{name}.yaml").exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(file.read_bytes())


@cache_app.callback()
def cache(context: typer.Context, json: Json = False) -> None:
    """Show what the cache holds, or prune it."""
    from dafw.cache import Cache

    if context.invoked_subcommand:
        return
    entries = list(Cache().entries())
    if json:
        print_json([vars(entry) | {"folder": str(entry.folder)} for entry in entries])
        return
    rows = [
        (e.key, "yes" if e.finished else "no", _megabytes([e]), duration(time.time() - e.last_used))
        for e in sorted(entries, key=lambda entry: entry.last_used)
    ]
    print_table(("entry", "finished", "size", "unused for"), rows, text=2)
    print(f"{len(entries)} entries, {_megabytes(entries)}, in {Cache().root}")


@cache_app.command()
def prune(
    days: Annotated[float, Option(min=0, help="Keep what was used since; 0 keeps nothing.")] = 30,
) -> None:
    """Delete the entries that have not been used for a while."""
    from dafw.cache import Cache

    removed = Cache().prune(days)
    print(f"Deleted {len(removed)} entries, {_megabytes(removed)}, unused for {days:g} days.")


def _megabytes(entries: Sequence[Entry]) -> str:
    return f"{sum(entry.size for entry in entries) / 1e6:.1f} MB"
