"""The self-contained HTML report."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dafw.drawing import SHOWN_SCORE
from dafw.reporting import charts
from dafw.reporting.record import Row, RunRecord, StageRecord, TrialRecord
from dafw.reporting.table import Table, class_table, results_table
from dafw.terminal import duration

# Pictures make a page large, so only this many variants have them.
ILLUSTRATED_VARIANTS = 24


def render_page(folder: Path, record: RunRecord, rows: Sequence[Row]) -> str:
    def embed(picture: str) -> str:
        file = (folder / picture).resolve()
        inside = file.is_relative_to(folder.resolve()) and file.suffix == ".jpg" and file.is_file()
        return "data:image/jpeg;base64," + b64encode(file.read_bytes() if inside else b"").decode()

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    first_seeds: dict[str, TrialRecord] = {}
    for trial in record.trials:
        if not trial.error:
            first_seeds.setdefault(trial.variant, trial)
    domains = dict.fromkeys(row["domain"] for row in rows)
    return environment.get_template("page.html").render(
        record=record,
        seeds=sorted({trial.seed for trial in record.trials}),
        ap50=results_table(rows, "ap50", record.published),
        ap=results_table(rows, "ap"),
        by_class={domain: class_table(rows, domain) for domain in domains},
        trials=list(first_seeds.values())[:ILLUSTRATED_VARIANTS],
        shown_score=SHOWN_SCORE,
        charts=charts,
        counts_table=counts_table,
        duration=duration,
        embed=embed,
    )


def counts_table(stages: Sequence[StageRecord]) -> Table:
    """Boxes by class, with a column for each stage."""
    titles = [f"{s.title}, {s.domain}" if s.kind == "label" else str(s.domain) for s in stages]
    rows = [
        ["images with a box", *(f"{s.images_with_boxes} of {s.images}" for s in stages)],
        ["all boxes", *(str(sum(stage.counts.values())) for stage in stages)],
        *([name, *(str(stage.counts[name]) for stage in stages)] for name in stages[0].counts),
    ]
    return Table(["", *titles], rows)
