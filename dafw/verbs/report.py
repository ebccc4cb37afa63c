"""`dafw report`."""

from pathlib import Path

from dafw.reporting.output import OutputFolder
from dafw.reporting.page import PAGE, render_page
from dafw.reporting.record import read_record


def report(folder: str | Path) -> Path:
    """Write `report.html` again from a run's output folder, and return its path."""
    out = OutputFolder(folder)
    out.write_text(PAGE, render_page([out.root], *read_record(out.root)))
    return out.root / PAGE
