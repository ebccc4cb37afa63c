"""The results table, for the terminal and the page alike."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import mean, stdev

from dafw.config.comparison import Published
from dafw.metrics.divergence import Gap
from dafw.reporting import marks
from dafw.reporting.record import Row, TrialRecord

METRIC_NAMES = {
    "ap50": "AP50",
    "ap": "AP over IoU 0.5 to 0.95",
    "accuracy": "Accuracy",
    "mean_class_accuracy": "Mean of the classes' accuracies",
}


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)


def results_table(rows: Sequence[Row], metric: str, published: Published | None = None) -> Table:
    """Percentages by variant and domain: the mean over seeds, ± the standard deviation."""
    roles: dict[str, str] = {}
    for row in rows:  # a domain may be one variant's source and another's target
        if roles.setdefault(row["domain"], row["role"]) != row["role"]:
            roles[row["domain"]] = "both"
    groups = {
        f"{name} (source)" if role == "source" else name: [name] for name, role in roles.items()
    }
    if len(targets := [name for name, role in roles.items() if role == "target"]) > 1:
        groups["target mean"] = targets
    figures = getattr(published, metric) if published else {}
    theirs = list(dict.fromkeys(d for name in _by_variant(rows) for d in figures.get(name, ())))
    body = []
    for variant, own in _by_variant(rows).items():
        measured = [
            _spread(_seed_means(own, domains, metric)) + _seen(own, domains)
            for domains in groups.values()
        ]
        quoted = [
            f"{figures[variant][d]:.2f}" if d in figures.get(variant, {}) else "" for d in theirs
        ]
        body.append([marks.row_title(own[0]), *measured, *quoted])
    header = ["variant", *groups, *(f"{domain} (published)" for domain in theirs)]
    return Table(header, body, marks.notes(rows))


def class_table(rows: Sequence[Row], domain: str) -> Table:
    variants = _by_variant([row for row in rows if row["domain"] == domain])
    names = dict.fromkeys(name for own in variants.values() for name in own[0]["classes"])

    def cell(own: list[Row], name: str) -> str:
        return _spread(
            [row["classes"][name][main_metric(own)] for row in own if name in row["classes"]]
        )

    body = [[name, *(cell(own, name) for own in variants.values())] for name in names]
    titles = [marks.row_title(own[0]) + _seen(own, [domain]) for own in variants.values()]
    return Table(["class", *titles], body)


def label_free_table(trials: Sequence[TrialRecord]) -> Table:
    scores = defaultdict(list)
    for trial in trials:
        if trial.label_free is not None:
            title = marks.marked(trial.variant, trial.oracle, trial.labelled_cameras)
            scores[title].append(trial.label_free)
    return Table(["variant", "score"], [[name, _spread(own)] for name, own in scores.items()])


def gap_table(gap: Gap) -> Table:
    rows = [[name, *(f"{j:.3g}" for j in row)] for name, row in zip(gap.domains, gap.divergence)]
    return Table(["", *gap.domains], rows)


def main_metric(rows: Sequence[Row]) -> str:
    return "accuracy" if rows and "accuracy" in rows[0] else "ap50"


def metric_name(rows: Sequence[Row]) -> str:
    voc = any(row.get("ap_method") == "voc07" for row in rows)
    return "AP50 (VOC 2007, 11 points)" if voc else METRIC_NAMES[main_metric(rows)]


def _seen(rows: Sequence[Row], domains: Sequence[str]) -> str:
    seen = any(row.get("test_seen") for row in rows if row["domain"] in domains)
    return marks.SEEN if seen else ""


def _by_variant(rows: Sequence[Row]) -> dict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["variant"]].append(row)
    return grouped


def _seed_means(rows: Sequence[Row], domains: Sequence[str], metric: str) -> list[float]:
    by_seed = defaultdict(list)
    for row in rows:
        if row["domain"] in domains:
            by_seed[row["seed"]].append(row[metric])
    return [mean(values) for values in by_seed.values()]


def _spread(values: Sequence[float]) -> str:
    if not values:
        return ""
    return f"{100 * mean(values):.1f}" + (f" ± {100 * stdev(values):.1f}" if values[1:] else "")
