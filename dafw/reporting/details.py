"""The tables of the page that say how a model goes wrong, and what it was made with."""

from collections.abc import Sequence

from dafw.metrics.findings import Findings
from dafw.metrics.scoring import SIZES
from dafw.reporting import charts
from dafw.reporting.drawing import SHOWN_SCORE
from dafw.reporting.marks import SEEN, marked
from dafw.reporting.record import RunRecord, StageRecord, TrialRecord
from dafw.reporting.table import Table

#: Variants that were scored on one domain, with their stage that did it.
Scored = Sequence[tuple[str, StageRecord, Findings]]


def title(trial: TrialRecord) -> str:
    return marked(trial.variant, trial.oracle, trial.labelled_cameras)


def threshold(stage: StageRecord) -> float:
    return SHOWN_SCORE if stage.threshold is None else stage.threshold


def scored_by_domain(trials: Sequence[TrialRecord]) -> dict[str, Scored]:
    domains: dict[str, list[tuple[str, StageRecord, Findings]]] = {}
    for trial in trials:
        for stage in trial.stages:
            if stage.findings:
                name = title(trial) + (SEEN if stage.domain in trial.seen_tests else "")
                domains.setdefault(str(stage.domain), []).append((name, stage, stage.findings))
    return {**domains}


def rates_table(scored: Scored) -> Table:
    sizes = [size for size in SIZES if any(size in findings.by_size for *_, findings in scored)]
    rows = [
        [
            name,
            f"{threshold(stage):.3g}",
            *(_percent(findings.rates[rate]) for rate in ("precision", "recall", "f1")),
            f"{findings.rates['false_alarms_per_frame']:.2f}",
            *(_percent(findings.by_size.get(size)) for size in sizes),
        ]
        for name, stage, findings in scored
    ]
    header = ["variant", "threshold", "precision", "recall", "F1", "false alarms a frame"]
    fallback = any(stage.threshold is None for _, stage, _ in scored)
    notes = [f"A model that stores no threshold is shown at {SHOWN_SCORE}."] if fallback else []
    return Table([*header, *(f"AP50 {size}" for size in sizes)], rows, notes)


def precision_chart(scored: Scored) -> charts.Chart:
    curves = {name: findings.precision for name, _, findings in scored}
    return charts.precision_chart(curves, {name: findings.rates for name, _, findings in scored})


def confusion_table(findings: Findings) -> Table:
    def describe(true: str | None, given: str | None) -> str:
        if true is None:
            return f"false alarm: {given}"
        return f"missed: {true}" if given is None else f"{true} taken for {given}"

    rows = [[describe(true, given), str(count)] for true, given, count in findings.confusions]
    return Table(["mistake", "count"], rows)


def counts_table(stages: Sequence[StageRecord]) -> Table:
    """Boxes by class, with a column for each stage."""
    titles = [f"{s.title}, {s.domain}" if s.kind == "label" else str(s.domain) for s in stages]
    rows = [
        ["images with a box", *(f"{s.images_with_boxes} of {s.images}" for s in stages)],
        ["all boxes", *(str(sum(stage.counts.values())) for stage in stages)],
        *([name, *(str(s.counts.get(name, 0)) for s in stages)] for name in stages[0].counts),
    ]
    return Table(["", *titles], rows)


def origin_table(record: RunRecord) -> Table:
    found = {name: {version: None} for name, version in record.versions.items()}
    for trial in record.trials:
        facts = [fact for stage in trial.stages for fact in stage.made_with.items()]
        facts += trial.data_digests.items()
        if trial.model_digest:
            facts.append(
                (f"{trial.variant}/seed{trial.seed}/model.safetensors", trial.model_digest)
            )
        for name, value in facts:
            found.setdefault(name, {})[value] = None
    return Table(["", "version or digest"], [[name, ", ".join(own)] for name, own in found.items()])


def _percent(value: float | None) -> str:
    return "" if value is None else f"{100 * value:.1f}"
