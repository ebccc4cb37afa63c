"""The self-contained HTML report."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dafw.metrics.divergence import Gap
from dafw.reporting import charts, details
from dafw.reporting.record import Row, RunRecord, TrialRecord
from dafw.reporting.table import (
    METRIC_NAMES,
    class_table,
    gap_table,
    label_free_table,
    main_metric,
    metric_name,
    results_table,
)
from dafw.reporting.terminal import duration

PAGE = "report.html"
# Pictures make a page large, so only this many variants have them.
ILLUSTRATED_VARIANTS = 24
SECOND_METRICS = {"ap50": "ap", "accuracy": "mean_class_accuracy"}


def render_page(folders: Sequence[Path], record: RunRecord, rows: Sequence[Row]) -> str:
    """Each picture comes from the first of the `folders` that has it."""

    def embed(picture: str) -> str:
        places = ((folder.resolve(), (folder / picture).resolve()) for folder in folders)
        inside = (f for root, f in places if f.is_relative_to(root) and f.suffix == ".jpg")
        content = next((file.read_bytes() for file in inside if file.is_file()), b"")
        return "data:image/jpeg;base64," + b64encode(content).decode()

    first_seeds: dict[str, TrialRecord] = {}
    for trial in record.trials:
        if any(stage.picture for stage in trial.stages):
            first_seeds.setdefault(trial.variant, trial)
    bests = {best.variant for best in record.bests}
    shown = sorted(first_seeds.values(), key=lambda t: t.variant not in bests)[
        :ILLUSTRATED_VARIANTS
    ]
    domains = dict.fromkeys(row["domain"] for row in rows)
    metric = main_metric(rows)
    second = SECOND_METRICS[metric]
    return _render(
        "page",
        title=record.title,
        record=record,
        seeds=sorted({trial.seed for trial in record.trials}),
        metric=metric_name(rows),
        results=results_table(rows, metric, record.published),
        second_metric=METRIC_NAMES[second],
        second_results=results_table(rows, second),
        label_free=label_free_table(record.trials),
        by_class={domain: class_table(rows, domain) for domain in domains},
        trials=shown,
        details=details,
        duration=duration,
        embed=embed,
    )


def render_gap(gap: Gap) -> str:
    return _render("gap", title="Domain gap", gap=gap)


def _render(kind: str, **values: object) -> str:
    return _environment().get_template(f"{kind}.html").render(**values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(charts=charts, gap_table=gap_table)
    return environment
