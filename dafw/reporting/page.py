"""The self-contained HTML report."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dafw.metrics.divergence import Gap
from dafw.reporting import charts
from dafw.reporting.drawing import SHOWN_SCORE
from dafw.reporting.record import Row, RunRecord, StageRecord, TrialRecord
from dafw.reporting.table import (
    METRIC_NAMES,
    Table,
    class_table,
    gap_table,
    label_free_table,
    main_metric,
    results_table,
)
from dafw.reporting.terminal import duration

# Pictures make a page large, so only this many variants have them.
ILLUSTRATED_VARIANTS = 24
SECOND_METRICS = {"ap50": "ap", "accuracy": "mean_class_accuracy"}


def render_page(folder: Path, record: RunRecord, rows: Sequence[Row]) -> str:
    def embed(picture: str) -> str:
        file = (folder / picture).resolve()
        inside = file.is_relative_to(folder.resolve()) and file.suffix == ".jpg" and file.is_file()
        return "data:image/jpeg;base64," + b64encode(file.read_bytes() if inside else b"").decode()

    first_seeds: dict[str, TrialRecord] = {}
    for trial in record.trials:
        if any(stage.picture for stage in trial.stages):
            first_seeds.setdefault(trial.variant, trial)
    domains = dict.fromkeys(row["domain"] for row in rows)
    metric = main_metric(rows)
    second = SECOND_METRICS[metric]
    return _render(
        "page",
        title=record.title,
        record=record,
        seeds=sorted({trial.seed for trial in record.trials}),
        metric=METRIC_NAMES[metric],
        results=results_table(rows, metric, record.published),
        second_metric=METRIC_NAMES[second],
        second_results=results_table(rows, second),
        label_free=label_free_table(record.trials),
        by_class={domain: class_table(rows, domain) for domain in domains},
        trials=list(first_seeds.values())[:ILLUSTRATED_VARIANTS],
        shown_score=SHOWN_SCORE,
        counts_table=counts_table,
        duration=duration,
        embed=embed,
    )


def render_gap(gap: Gap) -> str:
    return _render("gap", title="Domain gap", gap=gap)


def _render(kind: str, **values: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(charts=charts, gap_table=gap_table)
    return environment.get_template(f"{kind}.html").render(**values)


def counts_table(stages: Sequence[StageRecord]) -> Table:
    """Boxes by class, with a column for each stage."""
    titles = [f"{s.title}, {s.domain}" if s.kind == "label" else str(s.domain) for s in stages]
    rows = [
        ["images with a box", *(f"{s.images_with_boxes} of {s.images}" for s in stages)],
        ["all boxes", *(str(sum(stage.counts.values())) for stage in stages)],
        *([name, *(str(stage.counts[name]) for stage in stages)] for name in stages[0].counts),
    ]
    return Table(["", *titles], rows)
