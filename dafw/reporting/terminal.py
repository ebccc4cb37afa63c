"""Progress and tables in the terminal. Progress goes to standard error, results to output."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)
from rich.table import Table

MAX_COLUMNS = 8  # a wider table is turned on its side, if that makes it narrower
# Names come from users' files, so nothing is read as markup.
stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(text: str, style: str | None = None) -> None:
    stderr.print(text, style=style, soft_wrap=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(
        *columns,
        TimeRemainingColumn(),
        TextColumn("left"),
        console=stderr,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=not stderr.is_terminal,
    ) as progress:
        task = progress.add_task(title, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None, text: int = 1
) -> None:
    """The first `text` columns are words, and the others are numbers."""
    cells = [list(map(str, row)) for row in (header, *rows)]
    if text == 1 and len(header) > max(len(cells), MAX_COLUMNS):
        cells = list(map(list, zip(*cells)))
    table = Table(title=title, box=box.SIMPLE_HEAD, title_justify="left")
    for number, name in enumerate(cells[0]):
        table.add_column(name, justify="left" if number < text else "right", overflow="fold")
    for row in cells[1:]:
        table.add_row(*row)
    # A number folded over lines is unreadable, so a table of them may overrun the terminal.
    needed = sum(3 + max(map(len, [*name.split(), *own, ""])) for name, *own in zip(*cells)) + 1
    width = max(stdout.width, needed if text == 1 else 0)
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
